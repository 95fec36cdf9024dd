import type { Run, Status } from "../run/run.ts";
import { fullViewOf } from "../run/view.ts";
import { DAY_SECONDS } from "./documents.ts";
import { type DayUsage, dayOf } from "./spending.ts";
import type { Store } from "./store.ts";

// The reads that the API, the command line and the dashboard share.

export type Details = Awaited<ReturnType<typeof detailsOf>>;

export async function detailsOf(run: Run, { spending, diffs }: Store) {
  const [usage, diff] = await Promise.all([spending.ofRun(run.id), diffs.get(run.id)]);
  return { ...fullViewOf(run), usage, diff };
}

/** The last `count` days, newest first. */
export function lastDays(count: number, before = Date.now() + DAY_SECONDS * 1000): string[] {
  return Array.from({ length: count }, (_, index) => dayOf(before - (index + 1) * DAY_SECONDS * 1000));
}

export async function usageOn(days: string[], { spending }: Store): Promise<DayUsage[]> {
  return (await Promise.all(days.map((day) => spending.onDay(day)))).flat();
}

export type RunSearch = {
  repository?: string;
  familiar?: string;
  state?: Status;
  limit: number;
  cursor?: string;
};

/** One page of runs. With `among`, only those repositories' are looked at. */
export async function searchRuns({ repository, state, ...query }: RunSearch, store: Store, among?: number[]) {
  const named = repository ? await store.runs.repoIdsNamed(repository) : undefined;
  const repoIds = among ? among.filter((id) => named?.includes(id) ?? true) : named;
  return store.runs.page({ ...query, status: state, repoIds });
}

import { hasPassed } from "../run/outcome.ts";
import { type FinishedRun, type Run, type Status, statusOf } from "../run/run.ts";
import { DAY_SECONDS } from "./documents.ts";
import { type DayUsage, dayOf } from "./spending.ts";
import type { Store } from "./store.ts";

// Runs and usage as the API, the command line and the dashboard give them.

export type Summary = ReturnType<typeof summaryOf>;
export type Details = Awaited<ReturnType<typeof detailsOf>>;

const iso = (ms: number) => new Date(ms).toISOString();

export function summaryOf(run: Run) {
  const { id, familiar, actor, thread, task, timeline } = run;
  const ended = "outcome" in run ? run : undefined;
  return {
    id,
    state: statusOf(run),
    caveat: ended && statusOf(run) === "done" ? caveatOf(ended) : undefined,
    familiar,
    repository: `${thread.repo.owner}/${thread.repo.name}`,
    number: thread.number,
    title: thread.title,
    task: task.kind,
    actor,
    requestedAt: iso(timeline[0]?.at ?? run.moment.receivedAt),
    durationMs: ended?.outcome.durationMs,
    usage: ended?.outcome.usage,
    pullRequest: ended?.landing && "pullRequest" in ended.landing ? ended.landing.pullRequest : undefined,
  };
}

/** Why a run that is done may not be what was asked for. */
function caveatOf({ outcome, landing }: FinishedRun) {
  if (landing?.kind === "kept") return "not published";
  if (!(outcome.verification ?? []).every(hasPassed)) return "verify failed";
  return outcome.status === "partial" ? "partial" : undefined;
}

export async function detailsOf(run: Run, { spending, diffs }: Store) {
  const { access, harness, model, brief, sources, target, timeline } = run;
  const [usage, diff] = await Promise.all([spending.ofRun(run.id), diffs.get(run.id)]);
  const { outcome, landing } = "outcome" in run ? run : { outcome: undefined, landing: undefined };
  return {
    ...summaryOf(run),
    ...{
      trust: access.trust,
      harness,
      model,
      branch: target?.branch,
      usage,
      outcome,
      landing,
      diff,
      brief,
      sources,
    },
    timeline: timeline.map(({ status, at }) => ({ state: status, at: iso(at) })),
  };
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

// The reads that the API, the command line and the dashboard share.

import type { Run } from "../run/run.ts";
import { fullViewOf } from "../run/view.ts";
import { DamagedBlob } from "./blobs/blobs.ts";
import { readRepositoryName, readThreadReference } from "./references.ts";
import { type ListedState, statesOf } from "./run-index.ts";
import type { Store } from "./store.ts";

export type Details = Awaited<ReturnType<typeof detailsOf>>;

export async function detailsOf(run: Run, { spending, diffs, pullRequests }: Store) {
  const view = fullViewOf(run);
  const [usage, shown, pullRequestEnding] = await Promise.all([
    spending.ofRun(run.id),
    // The rest of a run can be shown while the blob store is down.
    diffs.get(run.id).then(
      (diff) => ({ diff, diffProblem: undefined }),
      (error) => ({
        diff: undefined,
        diffProblem: error instanceof DamagedBlob ? error.message : "The blob store does not answer.",
      }),
    ),
    view.pullRequest && pullRequests.endingOf(run.repository, view.pullRequest.number),
  ]);
  return { ...view, usage, ...shown, pullRequestEnding };
}

/** The one run that an id, or the start of an id, names. Otherwise, a sentence that says why there is none. */
export async function findRun(
  name: string,
  { runs }: Store,
  isVisible = (_: Run) => true,
): Promise<Run | string> {
  const [run, ...others] = (await runs.startingWith(name.toLowerCase())).filter(isVisible);
  if (!run) return `There is no run ${name}.`;
  return others.length === 0
    ? run
    : `Several runs start so: ${[run, ...others].map(({ id }) => id).join(", ")}.`;
}

export type RunSearch = {
  repository?: string;
  familiar?: string;
  state?: ListedState;
  /** Words of the title or the repository's name, a number, who asked, `acme/app#7`, an address, or the start of an id. */
  q?: string;
  limit: number;
  cursor?: string;
};

/** One page of runs. With `among`, only those repositories' are looked at. */
export async function searchRuns(
  { repository, state, q, ...query }: RunSearch,
  store: Store,
  among?: number[],
) {
  const thread = q ? readThreadReference(q) : undefined;
  let repoIds = among;
  for (const name of [repository, thread?.repository]) {
    const named = name && (await store.runs.repoIdsNamed(readRepositoryName(name)));
    if (named) repoIds = repoIds?.filter((id) => named.includes(id)) ?? named;
  }
  const words = q && readRepositoryName(q);
  const page = await store.runs.page({ ...query, status: state, words, number: thread?.number, repoIds });
  // Digits alone are an issue's number.
  if (page.items.length > 0 || query.cursor || !q || /^\d{0,7}$/.test(q)) return page;
  const isWanted = (run: Run) =>
    (repoIds?.includes(run.repository.id) ?? true) &&
    (query.familiar ?? run.familiar) === run.familiar &&
    (!state || statesOf(run).includes(state));
  return { ...page, items: (await store.runs.startingWith(q)).filter(isWanted).slice(0, query.limit) };
}

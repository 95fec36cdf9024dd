// Checks changes, some at once, until there are enough tasks. The tasks are the first usable ones, whichever check ends first.

import type { Drop, Dropped, Expectation, PastChange, Task } from "./task.ts";

/** Further back, old dependencies only get harder to install. */
export const MAX_FAILURES_IN_A_ROW = 10;

type Options = {
  limit: number;
  concurrency: number;
  /** Whether to give up after `MAX_FAILURES_IN_A_ROW` changes whose tests cannot run. */
  mayGiveUp: boolean;
  check(change: PastChange): Promise<Expectation | Drop>;
  onChecked(result: Task | Dropped, found: number): void;
};

export type Found = { tasks: Task[]; dropped: Dropped[]; hasGivenUp: boolean };

export async function findTasks(
  changes: AsyncIterator<PastChange | Dropped>,
  options: Options,
): Promise<Found> {
  const { limit, concurrency, mayGiveUp, check, onChecked } = options;
  const results: (Task | Dropped)[] = [];
  let [started, found, checking, failures] = [0, 0, 0, 0];
  const hasGivenUp = () => mayGiveUp && failures >= MAX_FAILURES_IN_A_ROW;

  const resultOf = async (change: PastChange): Promise<Task | Dropped> => {
    const checked = await check(change);
    return "reason" in checked ? { id: change.id, ...checked } : { ...change, ...checked };
  };
  const work = async () => {
    while (found + checking < limit && !hasGivenUp()) {
      checking += 1;
      const index = started++;
      const { done, value: change } = await changes.next();
      if (done) return;
      const result = "reason" in change ? change : await resultOf(change);
      checking -= 1;
      results[index] = result;
      if (!("reason" in result)) [found, failures] = [found + 1, 0];
      else if (result.reason === "cannot run") failures += 1;
      onChecked(result, found);
    }
  };
  const workers = Array.from({ length: concurrency }, work);
  // Every sandbox must have closed before the folder that holds them all is removed.
  await Promise.allSettled(workers);
  await Promise.all(workers);
  return {
    tasks: results.flatMap((result) => ("reason" in result ? [] : result)),
    dropped: results.flatMap((result) => ("reason" in result ? result : [])),
    hasGivenUp: hasGivenUp(),
  };
}

// Several runs on one thread can be attempts at the same request. Only one attempt's work should reach GitHub.

import { isPushed } from "./publish-result.ts";
import { isActive, type Run, type RunIn } from "./run.ts";

/** The other attempts among a thread's `runs`: retries, and further handovers of the same issue. */
export function otherAttempts(run: Run, runs: Run[]): Run[] {
  const firstOf = ({ id, retries }: Run): string => {
    const retried = runs.find((other) => other.id === retries);
    return retried ? firstOf(retried) : (retries ?? id);
  };
  const isSameHandover = ({ familiar, task, base }: Run) =>
    [task, run.task].every(({ kind }) => kind === "fix_issue") &&
    familiar === run.familiar &&
    base === run.base;
  return runs.filter(
    (other) => other.id !== run.id && (firstOf(other) === firstOf(run) || isSameHandover(other)),
  );
}

/** Whether `other` pushed its work after `held` began. Work that began later builds on that push, and does not repeat it. */
export function supersedes(other: Run, held: RunIn<"held">): boolean {
  const startedAt = held.timeline.find(({ state }) => state === "running")?.at ?? 0;
  return !isActive(other) && isPushed(other.result) && (other.timeline.at(-1)?.at ?? 0) > startedAt;
}

export function describeSuperseded(by: string): string {
  return `It is superseded by run ${by}, which tried the same request and published its work.`;
}

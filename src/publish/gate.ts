import type { Outcome } from "../store/outcome.ts";
import type { Target, Trust } from "../store/run.ts";

export type Facts = {
  outcome: Outcome;
  trust: Trust;
  target: Target;
  defaultBranch: string;
  descendsFromStart: boolean;
  changesFiles: boolean;
};

/** `keep` with no reason means that the run's own ending is the reason. */
export type Decision = { kind: "push" } | { kind: "drop" } | { kind: "keep"; reason?: string };

/** Decides whether a run's commits may be pushed. */
export function gate({
  outcome,
  trust,
  target,
  defaultBranch,
  descendsFromStart,
  changesFiles,
}: Facts): Decision {
  const keep = (reason?: string): Decision => ({ kind: "keep", reason });

  if (!changesFiles && target.kind !== "pull_request") return { kind: "drop" };
  if (outcome.status !== "done" && outcome.status !== "partial") return keep();
  if (outcome.withheld) return keep(outcome.withheld);
  if (trust !== "maintainer")
    return keep("Code is published only when someone with write access asks for it.");
  if (target.kind === "patch") return keep(target.reason);
  if (target.branch === defaultBranch)
    return keep("The pull request's branch is the default branch, to which a familiar never pushes.");
  if (!descendsFromStart)
    return keep(
      "The work does not build on the commit that the run started from, and a familiar never force-pushes.",
    );
  return { kind: "push" };
}

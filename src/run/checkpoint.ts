// How far a run's steps have come, and which step follows.
//
//   solve:   agent ─► verify ⇄ repair, restore ─► second opinion ─► address findings ─► verify ─► second opinion ─► prove
//   rebase:  apply ─► verify ─► prove
//   check:   verify ─► prove

import { SEVERITIES } from "../config/policy.ts";
import { hasLostTests } from "./evidence.ts";
import { type Finding, hasFailedVerify, type MemoryClaims, type Outcome } from "./outcome.ts";

/**
 * A run's commits: the key of their git bundle, and the commit that they build on. With `baseBranch`, the harness
 * built them on that branch, and not on its target's base.
 */
export type Candidate = { bundle: string; base: string; baseBranch?: string };

/**
 * - `moved`: the branch has moved under the candidate.
 * - `changed`: the candidate has commits that have not been verified.
 * - `verified`: the outcome has the result of `verify`, whatever that is.
 * - `repaired`: a repair gave no usable work, so no other is tried.
 * - `reviewed`: the reviewer has given its opinion, or has failed to.
 * - `addressed`: the reviewer's findings get no further repair.
 * - `finished`: nothing is left to do.
 */
type Stage = "moved" | "changed" | "verified" | "repaired" | "reviewed" | "addressed" | "finished";

/** All that a run has produced. It is saved after each step, and a later start goes on from it. */
export type Checkpoint = {
  /** A check has no candidate: it is of the commit that the run starts on. */
  flow: "solve" | "rebase" | "check";
  stage: Stage;
  outcome: Outcome;
  candidate: Candidate | null;
  claims: MemoryClaims;
  /** The work as it was before a reviewer's findings were addressed. */
  beforeFindings?: Pick<Checkpoint, "outcome" | "candidate">;
  /** Set if an error or a person has ended the job before its steps did. */
  isStopped?: true;
  /** Once a successor has taken over: how far each of the two has come. The other fields are then the better one's. */
  escalation?: { earlier: Checkpoint; later: Checkpoint };
};

export type Step =
  "apply" | "verify" | "repair" | "restore" | "second opinion" | "address findings" | "revert" | "prove";

export const NO_CLAIMS: MemoryClaims = { proposed: [], read: [] };

const MAX_REPAIRS = 2;

/** `prove` is the policy's setting. A solve that has no checkpoint yet starts with the agent. */
export function nextStep(checkpoint: Checkpoint, { prove }: { prove: boolean }): Step | undefined {
  const { flow, stage, outcome, beforeFindings } = checkpoint;
  const { verification, secondOpinion, repairs = 0 } = outcome;
  const hasFailed = hasFailedVerify(outcome);
  const asIf = (later: Stage) => nextStep({ ...checkpoint, stage: later }, { prove });

  switch (stage) {
    case "moved":
      return "apply";
    case "changed":
      return "verify";
    case "verified":
      if (flow !== "solve") return asIf("addressed");
      if (beforeFindings)
        return hasFailed && !hasFailedVerify(beforeFindings.outcome) ? "revert" : asIf("repaired");
      if (hasFailed) return repairs < MAX_REPAIRS ? "repair" : asIf("repaired");
      return hasLostTests(outcome.evidence) && !outcome.wasAskedToRestore ? "restore" : asIf("repaired");
    case "repaired":
      return secondOpinion?.status === "pending" ? "second opinion" : asIf("addressed");
    case "reviewed":
      return seriousFindings(outcome).length > 0 && !beforeFindings ? "address findings" : asIf("addressed");
    case "addressed":
      return prove && verification?.kind === "passed" ? "prove" : undefined;
    case "finished":
      return undefined;
  }
}

export function seriousFindings({ secondOpinion }: Outcome): Finding[] {
  const findings = secondOpinion?.status === "reviewed" ? secondOpinion.findings : [];
  return findings.filter(({ severity }) => SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf("medium"));
}

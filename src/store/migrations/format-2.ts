// What format 2 stored differently from today's.

import { DEFAULT_POLICY } from "../../config/policy.ts";
import { type Candidate, type Checkpoint, NO_CLAIMS } from "../../run/checkpoint.ts";
import { NO_EVIDENCE } from "../../run/evidence.ts";
import type { RunInputs } from "../../run/inputs.ts";
import { stateAfter } from "../../run/lifecycle.ts";
import {
  type CommandResult,
  hasPassed,
  isComplete,
  type OnBase,
  type Outcome,
  type Verdict,
  type Verification,
} from "../../run/outcome.ts";
import type { PublishResult } from "../../run/publish-result.ts";
import type { Request } from "../../run/request.ts";
import type { Bookkeeping, Run } from "../../run/run.ts";

/** Five fields said how work was verified. */
export type Outcome2 = Omit<Outcome, "verification"> & {
  verification?: CommandResult[];
  verifyCaveat?: string;
  verifySkipped?: string;
  unverified?: string;
  leftOut?: string[];
  onBase?: OnBase;
  weakened?: { deleted?: string[]; skipped?: string[] };
};

export type Run2 = Request &
  Omit<Bookkeeping, "timeline"> & {
    state: "queued" | "running" | "rebasing" | "publishing" | "held" | "awaiting_answer" | "finished";
    timeline: { status: Run["state"]; at: number }[];
    inputs: RunInputs | null;
    checkpoint?: (Pick<Checkpoint, "candidate" | "claims"> & { outcome: Outcome2 }) | null;
    outcome?: Outcome2;
    candidate?: Candidate | null;
    result?: PublishResult | null;
    rebaseFailure?: null;
    /** Only while it is rebasing. */
    hasWorker?: boolean;
  };

/** A run that is converted already is returned as it is. */
export function runFromFormat2(old: Run2 | Run): Run {
  if (!isOfFormat2(old)) return old;
  const { hasWorker, outcome: ended, candidate = null, checkpoint: saved, ...rest } = old;
  const common = {
    ...rest,
    timeline: old.timeline.map(({ status, at }) => ({ state: status, at })),
    inputs: old.inputs && { ...old.inputs, policy: { ...DEFAULT_POLICY, ...old.inputs.policy } },
  };
  if (!ended) return { ...common, checkpoint: saved ? convertCheckpoint(saved) : null } as Run;

  const outcome = convertOutcome(ended);
  if (old.state === "rebasing") {
    const checkpoint = { flow: "rebase", stage: "moved", outcome, candidate, claims: NO_CLAIMS };
    return { ...common, state: hasWorker ? "running" : "queued", checkpoint } as Run;
  }
  const state = old.state === "finished" || old.state === "awaiting_answer" ? stateAfter(outcome) : old.state;
  return { ...common, state, outcome, candidate } as Run;
}

function isOfFormat2(run: Run2 | Run): run is Run2 {
  return run.timeline.some((entry) => "status" in entry);
}

function convertCheckpoint(old: NonNullable<Run2["checkpoint"]>): Checkpoint {
  const outcome = convertOutcome(old.outcome);
  const later = outcome.verification && !outcome.proof ? "verified" : "finished";
  return { ...old, outcome, flow: "solve", stage: old.outcome.unverified ? "changed" : later };
}

function convertOutcome(old: Outcome2): Outcome {
  const { verification: results, verifyCaveat, verifySkipped, unverified, onBase, weakened, ...rest } = old;
  const outcome = rest as typeof rest & Verdict;
  const verificationOf = (): Verification | undefined => {
    if (unverified) return { kind: "interrupted", reason: unverified };
    if (verifySkipped) return { kind: "inconclusive", reason: verifySkipped };
    if (!results)
      return outcome.hasWork && !outcome.withheld && isComplete(outcome)
        ? { kind: "no commands" }
        : undefined;
    if (!results.every(hasPassed)) return { kind: "failed", results, onBase };
    // The commands ran on another commit's build.
    return verifyCaveat
      ? { kind: "inconclusive", reason: `${verifyCaveat}.`, results }
      : { kind: "passed", results };
  };
  const evidence = weakened && {
    ...NO_EVIDENCE,
    removed: [...(weakened.deleted ?? []), ...(weakened.skipped ?? [])],
  };
  return { ...outcome, verification: verificationOf(), ...(evidence && { evidence }) };
}

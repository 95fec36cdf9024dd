// When a familiar's pull request is a draft, and when it is ready for a person's review.

import type { Policy } from "../config/policy.ts";
import { hasLostTests } from "../run/evidence.ts";
import { hasFailedVerify, type Outcome, whyNotVerified } from "../run/outcome.ts";

export function opensAsDraft(outcome: Outcome, { draft }: Policy): boolean {
  return draft === "until_verified" ? !isVerified(outcome) : draft || isInDoubt(outcome);
}

/** Whether the whole task was done, and `verify` has passed on it with all of the old tests. */
export function isVerified(outcome: Outcome): boolean {
  return (
    outcome.status === "done" && outcome.verification?.kind === "passed" && !hasLostTests(outcome.evidence)
  );
}

function isInDoubt(outcome: Outcome): boolean {
  return outcome.status !== "done" || hasFailedVerify(outcome) || whyNotVerified(outcome) !== undefined;
}

// When a familiar's successor takes over, and whose work is published. `runner/escalate.ts` acts on this.

import type { Checkpoint } from "./checkpoint.ts";
import { lengthOf, NO_EVIDENCE } from "./evidence.ts";
import {
  type Author,
  hasFailedVerify,
  isComplete,
  isPublishable,
  type Outcome,
  wasVerifyCutShort,
} from "./outcome.ts";
import { TASKS, type TaskKind } from "./task.ts";

/** Whether a familiar has given up, or its work still fails. If something else has stopped the job, that would stop its successor too. */
export function needsEscalation({ outcome, isStopped }: Checkpoint, kind: TaskKind): boolean {
  if (isStopped || outcome.isReview) return false;
  if (!isComplete(outcome)) return outcome.status === "failed";
  if (outcome.hasWork) return hasFailedVerify(outcome);
  // Most harnesses have no other way to give up than to change nothing.
  return outcome.status === "partial" || TASKS[kind].expectsChange === true;
}

/** Whether the evidence speaks for the earlier familiar's work. In a tie it does not, since the later one knew what had failed. */
export function isEarlierBetter(earlier: Outcome, later: Outcome): boolean {
  const [first, second] = [scoreOf(earlier), scoreOf(later)];
  const differences = first.map((score, index) => score - (second[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) > 0;
}

/** An earlier number counts for more than all later ones. */
function scoreOf(outcome: Outcome): number[] {
  const { status, hasWork, isReview, verification, evidence = NO_EVIDENCE } = outcome;
  const isFinishedWork = isComplete(outcome) && hasWork && !isReview;
  // Work that was stopped at a limit can still be released.
  const isReleasable = status === "failed" && hasWork && isPublishable(outcome);
  if (!isFinishedWork)
    return [0, Number(isReleasable), Number(status !== "failed"), Number(status === "failed" && hasWork)];
  if (wasVerifyCutShort(outcome)) return [1];

  // Removing a test is worse than breaking it, since the work then passes.
  const lost = lengthOf(evidence, "broken") + lengthOf(evidence, "removed");
  const faults = Math.max(lost, Number(hasFailedVerify(outcome)));
  return [2, -faults, -lengthOf(evidence, "removed"), Number(verification?.kind === "passed")];
}

/**
 * The run's checkpoint once a successor has got to `later`. It is the better one's, so that it can be published as it is, and
 * has both inside it to go on from.
 */
export function combine(
  earlier: Checkpoint,
  later: Checkpoint,
  [first, second]: [Author, Author],
): Checkpoint {
  const isKept = isEarlierBetter(earlier.outcome, later.outcome);
  const better = isKept ? earlier : later;
  const { attempts = [{ ...second, ...endingOf(later.outcome) }], chosen = 0 } =
    later.outcome.escalation ?? {};
  const both = [earlier.outcome, later.outcome];
  return {
    ...better,
    claims: { ...better.claims, read: [...earlier.claims.read, ...later.claims.read] },
    escalation: { earlier, later },
    outcome: {
      ...better.outcome,
      escalation: {
        attempts: [{ ...first, ...endingOf(earlier.outcome) }, ...attempts],
        chosen: isKept ? 0 : chosen + 1,
      },
      // Once either has said so, the run's target is a new pull request.
      ...(both.some(({ separate }) => separate) && { separate: true }),
      // The successor's budget goes on from the first one's.
      usage: later.outcome.usage ?? earlier.outcome.usage,
      blockedHosts: both.flatMap(({ blockedHosts = [] }) => blockedHosts),
      durationMs: both.reduce((sum, { durationMs = 0 }) => sum + durationMs, 0),
    },
  };
}

type Attempt = NonNullable<Outcome["escalation"]>["attempts"][number];

function endingOf(outcome: Outcome): Pick<Attempt, "ending" | "cause"> {
  if ("cause" in outcome) return { ending: "failed", cause: outcome.cause };
  if (outcome.status === "question") return { ending: "question" };
  if (!outcome.hasWork) return { ending: "no change" };
  if (hasFailedVerify(outcome)) return { ending: "fails verify" };
  if (wasVerifyCutShort(outcome)) return { ending: "not checked" };
  return { ending: outcome.evidence?.removed.length ? "removes tests" : "done" };
}

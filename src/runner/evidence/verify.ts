// The two steps that gather evidence. Neither takes any of the harness's time.

import { Declarations } from "../../evidence/declarations.ts";
import { messageOf } from "../../host/errors.ts";
import type { Checkpoint } from "../../run/checkpoint.ts";
import { type Evidence, NO_EVIDENCE, withNames } from "../../run/evidence.ts";
import { type Outcome, withNotes } from "../../run/outcome.ts";
import type { Prepared } from "../scope.ts";
import { withDiskRoom } from "../work.ts";
import { findOwnProof, findProof } from "./proof.ts";
import { findUntested } from "./untested.ts";
import type { Tested, Verifier } from "./verifier.ts";

/** GitHub takes no more annotations at once. */
const MAX_DECLARED = 50;

export async function verify(
  attempt: Prepared,
  checkpoint: Checkpoint,
  verifier: Verifier,
): Promise<Checkpoint> {
  using _paused = pause(attempt);
  const { candidate, outcome } = checkpoint;
  const {
    verification,
    evidence,
    pictures = [],
    notes = [],
    tested,
  } = await withDiskRoom(attempt, () => verifier.check(candidate));
  const all = [...pictures, ...(outcome.pictures ?? []).filter(({ by }) => by === "harness")];
  const verified: Outcome = {
    ...outcome,
    verification,
    evidence: evidence && tested ? withDeclarations(evidence, tested) : NO_EVIDENCE,
    pictures: all.length > 0 ? all : undefined,
  };
  return {
    ...checkpoint,
    stage: "verified",
    outcome: notes.length > 0 ? withNotes(verified, ...notes) : verified,
  };
}

/** Finds out which tests of verified work fail without it, and which of its hunks no test notices. It never fails a run. */
export async function prove(
  attempt: Prepared,
  checkpoint: Checkpoint,
  verifier: Verifier,
): Promise<Checkpoint> {
  using _paused = pause(attempt);
  let outcome: Outcome = {
    ...checkpoint.outcome,
    proof: { verdict: "unknown", reason: "they could not be tried" },
  };
  try {
    // A later start of the run has to check the work again, to get sandboxes in which that is installed.
    const { verification, tested } = await verifier.check(checkpoint.candidate);
    if (verification.kind !== "passed" || !tested) throw new Error("The work did not pass a second time.");
    const { proof, ...lists } = await findProof(tested);
    outcome = { ...outcome, proof, evidence: withNames(outcome.evidence ?? NO_EVIDENCE, lists) };
    outcome.ownProof = await findOwnProof(tested);
    const evidence = outcome.evidence ?? NO_EVIDENCE;
    outcome.evidence = { ...evidence, ...(await findUntested(tested, evidence)) };
  } catch (error) {
    attempt.signal.throwIfAborted();
    attempt.host.emit({
      type: "stage",
      text: `Could not try the tests without the change: ${messageOf(error)}`,
    });
  }
  return { ...checkpoint, stage: "finished", outcome };
}

function pause({ clock }: Prepared): Disposable {
  const startedAt = Date.now();
  return {
    [Symbol.dispose]() {
      clock.deadline += Date.now() - startedAt;
    },
  };
}

function withDeclarations(evidence: Evidence, { subject, judgement }: Tested): Evidence {
  const { tests, testsOnBase, comparison } = judgement;
  const names = new Set(
    [...evidence.broken, ...evidence.weakened, ...evidence.removed].slice(0, MAX_DECLARED),
  );
  const declarations = new Declarations(subject.files, "after");
  const listed = new Map(
    [...testsOnBase, ...tests].flatMap((test) => (names.has(test.name) ? [[test.name, test]] : [])),
  );
  const declared = [...listed.values()].flatMap((test) => {
    const found = declarations.find(comparison.renamed.get(test) ?? test);
    return found ? { test: test.name, file: found.path, line: found.line } : [];
  });
  return declared.length > 0 ? { ...evidence, declared } : evidence;
}

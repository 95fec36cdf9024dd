// Turns what is in the checkout into a checkpoint: after a harness's turn, or after saved work was put on a branch that moved.

import { readPictures } from "../evidence/pictures.ts";
import { messageOf } from "../host/errors.ts";
import { DISK_IS_FULL, DiskStayedFull, retryOnFullDisk } from "../host/full-disk.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import { RunFailed } from "../run/errors.ts";
import { failure, isComplete, type Outcome, type Verification, withNotes } from "../run/outcome.ts";
import { TASKS, turnsOutAsReview } from "../run/task.ts";
import { cut } from "../text/markdown.ts";
import { sanitizePlain } from "../text/sanitize.ts";
import { newBundlePath } from "./host.ts";
import { storePictures } from "./pictures.ts";
import type { Prepared } from "./scope.ts";
import type { Turn } from "./turn-result.ts";

const SUBJECT_LENGTH = 200;

const ONLY_A_REVIEW = "It answered with a review, so the files that it changed were not committed.";

/** For a turn that is not the first: the subject of its commit, and the files that were left out before it. */
type Mending = { subject: string; leftOut?: string[] };

/** Whatever the harness says, its work is what git shows. */
export async function collect(attempt: Prepared, turn: Turn, mending?: Mending): Promise<Checkpoint> {
  const { job, host, workspace, signal } = attempt;
  const { verdict, report, notes, memory: claims } = turn;
  const steered = turn.steered.length > 0 ? turn.steered : undefined;
  const left = await storePictures(host, "harness", [await readPictures(attempt.sandbox.host.artifacts)]);
  const pictures = left.pictures.length > 0 ? left.pictures : undefined;
  const said = { ...verdict, ...report, steered, pictures, notes: [...notes, ...left.notes], hasWork: false };
  const withoutWork = { flow: "solve", stage: "finished", outcome: said, candidate: null, claims } as const;
  if (!job.task || !TASKS[job.task.assignment.kind].changesFiles) return withoutWork;

  const bundle = newBundlePath(host.dirs);
  const subject = mending?.subject ?? report.subject ?? report.title;
  const message =
    subject && sanitizePlain(cut(subject.replace(/\p{Cc}/gu, " "), SUBJECT_LENGTH), job.repository.owner);
  const write = () => workspace.collect(bundle, message);
  let outcome: Outcome;
  try {
    const work = await (verdict.status === "failed" ? write() : withDiskRoom(attempt, write));
    const leftOut = await workspace.leftOut(mending?.leftOut);
    outcome = withNotes(
      { ...said, hasWork: work.hasWork, ...(leftOut.length > 0 && { leftOut }) },
      ...(work.notes ?? []),
    );
  } catch (error) {
    signal.throwIfAborted();
    const detail = error instanceof RunFailed ? (error.failure.detail ?? error.message) : messageOf(error);
    const uncollected = {
      ...failure("The harness's work could not be collected.", detail),
      text: verdict.text,
    };
    return {
      ...withoutWork,
      outcome: { ...(verdict.status === "failed" ? verdict : uncollected), notes, hasWork: false },
    };
  }
  // The change is still shown, in case it was meant.
  if (!mending && isComplete(outcome) && turnsOutAsReview(job.task.assignment.kind, report))
    outcome = { ...said, isReview: true, ...(outcome.hasWork && { hasWork: true, withheld: ONLY_A_REVIEW }) };
  if (!outcome.hasWork) return { ...withoutWork, outcome };

  const withWork = { ...withoutWork, outcome, candidate: await host.storeBundle(bundle) };
  if (!isComplete(outcome) || outcome.isReview) return withWork;
  const by = job.reviewer?.familiar.displayName;
  const secondOpinion = by === undefined ? undefined : { by, status: "pending" as const, findings: [] };
  return awaitingVerify({ ...withWork, outcome: { ...outcome, secondOpinion } }, attempt);
}

/** Puts the saved commits on top of the checkout's start. If that cannot be done, they are never pushed. */
export async function apply(attempt: Prepared, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { host, workspace } = attempt;
  const { candidate, outcome } = checkpoint;
  const bundle = newBundlePath(host.dirs);
  const obstacle =
    (candidate && (await workspace.carry(await host.fetchBundle(candidate), candidate.base))) ??
    ((await workspace.collect(bundle)).hasWork ? undefined : "the branch has all of its changes already");
  if (obstacle)
    return {
      ...checkpoint,
      stage: "finished",
      outcome: { ...outcome, withheld: `The work cannot be put on top: ${obstacle}.` },
    };
  return awaitingVerify({ ...checkpoint, candidate: await host.storeBundle(bundle) }, attempt);
}

/** New commits, without what was known of the earlier ones. */
function awaitingVerify(checkpoint: Checkpoint, { plan }: Prepared): Checkpoint {
  const isDue = plan.verify.length > 0;
  // The reason may be among the notes already. It is shown only once, in place of the result.
  const notes = checkpoint.outcome.notes?.filter((note) => note !== plan.whyNoVerify);
  return {
    ...checkpoint,
    stage: isDue ? "changed" : "verified",
    outcome: {
      ...checkpoint.outcome,
      ...{ notes, evidence: undefined, proof: undefined, ownProof: undefined },
      verification: isDue ? { kind: "pending" } : verificationWithout(plan),
    },
  };
}

/** For a plan that has no `verify` commands. */
export function verificationWithout({ whyNoVerify: reason }: Prepared["plan"]): Verification {
  return reason ? { kind: "inconclusive", reason } : { kind: "no commands" };
}

/** Waits for room when a step fails on a full disk. That is for steps after the harness, which is costly to repeat. */
export async function withDiskRoom<T>({ host, signal }: Prepared, step: () => Promise<T>): Promise<T> {
  const onWait = () => host.emit({ type: "stage", text: `Waiting. ${DISK_IS_FULL}` });
  return retryOnFullDisk(step, { folder: host.dirs.root, signal, onWait }).catch((error) => {
    throw error instanceof DiskStayedFull ? new RunFailed(DISK_IS_FULL) : error;
  });
}

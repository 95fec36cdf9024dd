import { SEVERITIES } from "../config/policy.ts";
import { readBundleHeader } from "../git/quarantine.ts";
import { messageOf } from "../host/errors.ts";
import { DISK_IS_FULL, DiskStayedFull, isDiskFull, retryOnFullDisk } from "../host/full-disk.ts";
import { failureOf, RunFailed } from "../run/errors.ts";
import {
  type Finding,
  failure,
  hasFailedVerify,
  isComplete,
  type Outcome,
  type SecondOpinion,
  withNotes,
} from "../run/outcome.ts";
import { TASKS } from "../run/task.ts";
import { cut } from "../text/markdown.ts";
import { sanitizePlain } from "../text/sanitize.ts";
import { type Draft, newBundlePath, type Prepared, type RebaseJob, type SolveJob } from "./job.ts";
import { findingsRequest, repairRequest } from "./repair-requests.ts";
import { type Turn, takeTurn } from "./turn.ts";
import { verifyBundle } from "./verify.ts";

const MAX_HARNESS_STARTS = 3;
const MAX_REPAIRS = 2;
const SUBJECT_LENGTH = 200;

/** Saved work says this until `verify` replaces it with a result. So it is truthful wherever the run is cut short. */
const AWAITS_VERIFY = "The run ended before `verify` did.";

/** The harness failed for a reason outside its task. The job is tried again, in a new sandbox. */
export class HarnessCrashed extends Error {}

/** Has the harness work on the task, and collects what it left. */
export async function agent(attempt: Prepared<SolveJob>): Promise<Draft> {
  const { job, workspace, number } = attempt;
  const notes = [...attempt.notes];
  // After `setup`, so that what a harness wrote never runs with the network that `setup` has.
  const obstacle = job.earlier && (await workspace.carry(job.earlier));
  if (obstacle) notes.push(`The earlier work was left aside, because ${obstacle}.`);

  if (job.inspects) await workspace.resetTo(job.inspects);

  const turn = await takeTurn(attempt);
  const { verdict } = turn;
  if (turn.mayRetry && number < MAX_HARNESS_STARTS) throw new HarnessCrashed();
  if (verdict.status === "failed" && turn.mayRetry) verdict.cause += ` It was tried ${number} times.`;
  if (verdict.status === "failed" && (await isDiskFull(job.dirs.root))) notes.push(DISK_IS_FULL);
  return collect(attempt, { ...turn, notes: [...notes, ...turn.notes] }, turn.report.title);
}

/** Runs the `verify` commands on the draft's last commit, unless they have been run there. */
export async function verify(attempt: Prepared, draft: Draft): Promise<Draft> {
  const { bundle, outcome } = draft;
  if (!bundle || !outcome.unverified) return draft;
  const verified = {
    ...outcome,
    ...(await withDiskRoom(attempt, () => verifyBundle(attempt, bundle))),
    unverified: undefined,
  };
  const leftOut = hasFailedVerify(verified) ? await attempt.workspace.leftOut() : [];
  return { ...draft, outcome: { ...verified, leftOut: leftOut.length > 0 ? leftOut : undefined } };
}

export function needsRepair({ outcome }: Draft): boolean {
  const hasTimedOut = outcome.verification?.some(({ timedOut }) => timedOut);
  return hasFailedVerify(outcome) && !hasTimedOut && (outcome.repairs ?? 0) < MAX_REPAIRS;
}

/** `isAbandoned` means that the round gave no usable work, so the draft has the commits that it had before. */
type Repaired = Draft & { isAbandoned?: boolean };

/** Shows the harness what failed. */
export async function repair(attempt: Prepared<SolveJob>, draft: Draft): Promise<Repaired> {
  const repaired = await takeAnotherTurn(attempt, draft, {
    request: repairRequest(draft.outcome),
    subject: "Make the checks pass",
  });
  const repairs = (draft.outcome.repairs ?? 0) + 1;
  return repaired.isAbandoned ? repaired : { ...repaired, outcome: { ...repaired.outcome, repairs } };
}

/** Whether a reviewer's findings have yet to get their round of repair. A proof comes after that round. */
export function needsFindingsRepair(draft: Draft): boolean {
  const { secondOpinion, proof } = draft.outcome;
  return (
    secondOpinion?.status === "reviewed" &&
    !secondOpinion.sentBack &&
    !proof &&
    seriousFindings(draft).length > 0
  );
}

export function needsOpinion({ reviewer }: SolveJob, { outcome }: Draft): boolean {
  return (
    reviewer !== undefined &&
    isVerifiable(outcome) &&
    (outcome.secondOpinion?.status ?? "pending") === "pending"
  );
}

/** Has the job's reviewer look at the draft. If that fails, the draft only says so. */
export async function askOpinion(attempt: Prepared<SolveJob>, draft: Draft): Promise<Draft> {
  const { job, signal } = attempt;
  const { reviewer } = job;
  if (!reviewer || !draft.bundle) return draft;
  const withOpinion = (fields: Partial<SecondOpinion> & Pick<SecondOpinion, "status">): Draft => {
    const secondOpinion = { by: reviewer.name, findings: [], ...draft.outcome.secondOpinion, ...fields };
    return { ...draft, outcome: { ...draft.outcome, secondOpinion } };
  };

  await job.save(withOpinion({ status: "pending" }));
  job.emit({ type: "stage", text: `second opinion: ${reviewer.name}` });
  const result = await reviewer.review(draft.bundle, attempt).catch((error) => {
    signal.throwIfAborted();
    return { reason: failureOf(error).cause };
  });
  return withOpinion({ ...result, status: "findings" in result ? "reviewed" : "failed" });
}

function seriousFindings({ outcome: { secondOpinion } }: Draft): Finding[] {
  const findings = secondOpinion?.status === "reviewed" ? secondOpinion.findings : [];
  return findings.filter(({ severity }) => SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf("medium"));
}

/** Shows the harness what its reviewer found. If it then changes nothing, or asks a question, the findings stand. */
export async function repairFindings(attempt: Prepared<SolveJob>, draft: Draft): Promise<Repaired> {
  const { secondOpinion } = draft.outcome;
  const findings = seriousFindings(draft);
  const request = findingsRequest(findings, draft.outcome.text);
  const repaired = await takeAnotherTurn(attempt, draft, { request, subject: "Address the second opinion" });
  if (repaired.isAbandoned || !secondOpinion) return repaired;

  const [before, after] = await Promise.all(
    [draft, repaired].map(({ bundle }) => bundle && readBundleHeader(bundle)),
  );
  const isUnchanged = before && after && before.head === after.head;
  if (isUnchanged || !isComplete(repaired.outcome))
    return { ...draft, claims: repaired.claims, isAbandoned: true };
  const pending = { ...secondOpinion, status: "pending", sentBack: findings.length } as const;
  return { ...repaired, outcome: { ...repaired.outcome, secondOpinion: pending } };
}

/** If the harness leaves no usable work, the draft stays as it was, with a note. */
async function takeAnotherTurn(
  attempt: Prepared<SolveJob>,
  draft: Draft,
  { request, subject }: { request: string; subject: string },
): Promise<Repaired> {
  const { outcome, bundle } = draft;
  if (bundle) await withDiskRoom(attempt, () => attempt.workspace.resetTo(bundle));
  const turn = await takeTurn(attempt, { request, steered: outcome.steered ?? [] });
  const { outcome: next, ...repaired } = await collect(attempt, turn, subject);
  const claims = {
    // A harness is asked to write its report again, so what it says now of a key replaces what it said before.
    proposed: [
      ...draft.claims.proposed.filter(
        ({ key }) => !repaired.claims.proposed.some((later) => later.key === key),
      ),
      ...repaired.claims.proposed,
    ],
    read: [...draft.claims.read, ...repaired.claims.read],
  };

  const isUsable = isVerifiable(next) || (next.status === "question" && next.hasWork);
  if (!isUsable) {
    const why = "cause" in next ? next.cause : "It did not leave finished work.";
    return {
      ...draft,
      claims,
      outcome: withNotes(outcome, `A round of repair was left out. ${why}`),
      isAbandoned: true,
    };
  }
  const merged = {
    ...next,
    title: next.title ?? outcome.title,
    description: next.description ?? outcome.description,
    replies: [...(next.replies ?? []), ...(outcome.replies ?? [])],
    steered: [...(outcome.steered ?? []), ...turn.steered],
    repairs: outcome.repairs,
    secondOpinion: outcome.secondOpinion,
  };
  return { bundle: repaired.bundle, claims, outcome: withNotes(merged, ...(outcome.notes ?? [])) };
}

/** Puts the saved commits on top of the checkout's start. */
export async function apply(attempt: Prepared<RebaseJob>): Promise<Draft | { obstacle: string }> {
  const { job, workspace } = attempt;
  const obstacle = await workspace.carry({ bundle: job.saved.bundle, base: job.base });
  if (obstacle) return { obstacle };

  const bundle = newBundlePath(job.dirs);
  const { hasWork } = await workspace.collect(bundle);
  if (!hasWork) return { obstacle: "the branch has all of its changes already" };
  return { ...job.saved, bundle, outcome: awaitingVerify(job.saved.outcome, attempt) };
}

/** Whatever the harness says, its work is what git shows. `subject` is for a commit of what it left uncommitted. */
async function collect(attempt: Prepared<SolveJob>, turn: Turn, subject?: string): Promise<Draft> {
  const { job, workspace, signal } = attempt;
  const { verdict, report, notes, memory: claims } = turn;
  const steered = turn.steered.length > 0 ? turn.steered : undefined;
  const said = { ...verdict, ...report, steered, notes, hasWork: false };
  if (!TASKS[job.assignment.kind].changesFiles) return { outcome: said, claims, bundle: null };

  const bundle = newBundlePath(job.dirs);
  const message =
    subject && sanitizePlain(cut(subject.replace(/\p{Cc}/gu, " "), SUBJECT_LENGTH), job.repository.owner);
  const write = () => workspace.collect(bundle, message);
  try {
    const work = await (verdict.status === "failed" ? write() : withDiskRoom(attempt, write));
    const outcome = withNotes({ ...said, ...work, notes }, ...(work.notes ?? []));
    return { outcome: awaitingVerify(outcome, attempt), claims, bundle: work.hasWork ? bundle : null };
  } catch (error) {
    signal.throwIfAborted();
    const detail = error instanceof RunFailed ? (error.failure.detail ?? error.message) : messageOf(error);
    const uncollected = {
      ...failure("The harness's work could not be collected.", detail),
      text: verdict.text,
    };
    const outcome = { ...(verdict.status === "failed" ? verdict : uncollected), notes, hasWork: false };
    return { outcome, claims, bundle: null };
  }
}

/** The outcome of new commits, without what was known about the earlier ones. */
function awaitingVerify(outcome: Outcome, { plan }: Prepared): Outcome {
  const { verification: _, verifyCaveat: __, leftOut: ___, onBase: ____, ...rest } = outcome;
  const isDue = plan.verify.length > 0 && isVerifiable(outcome);
  const verifySkipped = isVerifiable(outcome) ? plan.verifySkipped : undefined;
  // The reason for skipping `verify` may be among the notes already. It is shown only once, in place of the result.
  const notes = rest.notes?.filter((note) => note !== verifySkipped);
  return { ...rest, notes, verifySkipped, unverified: isDue ? AWAITS_VERIFY : undefined };
}

function isVerifiable(outcome: Outcome): boolean {
  return outcome.hasWork && !outcome.withheld && isComplete(outcome);
}

/** Waits for room when a step fails on a full disk. That is for steps after the harness, which is costly to repeat. */
async function withDiskRoom<T>({ job, signal }: Prepared, step: () => Promise<T>): Promise<T> {
  const onWait = () => job.emit({ type: "stage", text: `Waiting. ${DISK_IS_FULL}` });
  return retryOnFullDisk(step, { folder: job.dirs.root, signal, onWait }).catch((error) => {
    throw error instanceof DiskStayedFull ? new RunFailed(DISK_IS_FULL) : error;
  });
}

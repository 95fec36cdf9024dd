// The steps in which a harness works: its first turn, and the turns in which it mends what it made.

import { inertVariables } from "../environment/fork-variables.ts";
import { runWithServices, type ShellEnvironment } from "../environment/shell.ts";
import { kindOf } from "../evidence/file-kinds.ts";
import { modelVariables } from "../gateway/apis.ts";
import { LimitReached } from "../gateway/budget.ts";
import { readBundleHeader } from "../git/quarantine.ts";
import { namesIn } from "../git/trees.ts";
import type { Launch } from "../harness/driver.ts";
import type { Harness } from "../harness/harness.ts";
import { HarnessInput } from "../harness/input.ts";
import { Printout } from "../harness/printout.ts";
import { Transcript } from "../harness/transcript.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { type Candidate, type Checkpoint, seriousFindings } from "../run/checkpoint.ts";
import { isComplete, withNotes } from "../run/outcome.ts";
import type { GatewayAddress } from "../sandbox/backend.ts";
import type { Exit } from "../sandbox/process.ts";
import { DamagedBlob } from "../store/blobs/blobs.ts";
import { gitEnvironment } from "../workspace/workspace.ts";
import { openChange } from "./change.ts";
import { shellEnvironmentOf } from "./commands.ts";
import { startInterjections } from "./interjections.ts";
import { findingsRequest, repairRequest, restoreRequest } from "./repair-requests.ts";
import { type Prepared, withCommits } from "./scope.ts";
import { openSession } from "./session.ts";
import { readTurn, type Turn } from "./turn-result.ts";
import { collect, withDiskRoom } from "./work.ts";

const MAX_HARNESS_STARTS = 3;

/** The harness failed for a reason outside its task. The job is tried again, in a new sandbox. */
export class HarnessCrashed extends Error {}

/** Has the harness work on the task, and collects what it left. */
export async function agent(attempt: Prepared): Promise<Checkpoint> {
  const { job, host, workspace, number } = attempt;
  const { earlier, inspects } = job.task ?? {};
  const notes = [...attempt.notes];
  // After `setup`, so that what a harness wrote never runs with the network that `setup` has.
  const obstacle = earlier && (await carryEarlierWork(earlier, attempt));
  if (obstacle) notes.push(`The earlier work was left aside, because ${obstacle}.`);
  if (inspects) await workspace.resetTo(await host.fetchBundle(inspects));

  const turn = await takeTurn(attempt);
  const { verdict } = turn;
  if (turn.mayRetry && number < MAX_HARNESS_STARTS) throw new HarnessCrashed();
  if (verdict.status === "failed" && turn.mayRetry) verdict.cause += ` It was tried ${number} times.`;
  if (verdict.status === "failed" && (await isDiskFull(host.dirs.root))) notes.push(DISK_IS_FULL);
  return collect(attempt, { ...turn, notes: [...notes, ...turn.notes] });
}

/** Returns what kept the work from being put in the checkout, if anything did. */
function carryEarlierWork(earlier: Candidate, { host, workspace }: Prepared): Promise<string | undefined> {
  return host.fetchBundle(earlier).then(
    (bundle) => workspace.carry(bundle, earlier.base),
    (error) => {
      if (error instanceof DamagedBlob) return "it is damaged, or missing from the blob store";
      throw error;
    },
  );
}

/** Shows the harness what failed. */
export async function repair(attempt: Prepared, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { outcome } = checkpoint;
  const { isUsable, ...repaired } = await mend(
    attempt,
    checkpoint,
    repairRequest(outcome),
    "Make the checks pass",
  );
  if (!isUsable) return { ...repaired, stage: "repaired" };
  return { ...repaired, outcome: { ...repaired.outcome, repairs: (outcome.repairs ?? 0) + 1 } };
}

/** Gives the harness one chance to restore the tests that it has removed or weakened, or to say why that is right. */
export async function restore(attempt: Prepared, given: Checkpoint): Promise<Checkpoint> {
  const checkpoint: Checkpoint = { ...given, outcome: { ...given.outcome, wasAskedToRestore: true } };
  // On a pull request, that may have been done by its earlier commits.
  await using own = await openChange(
    withCommits(attempt, { pullRequestBase: undefined }),
    checkpoint.candidate,
  );
  const isOnTop = attempt.job.commits.pullRequestBase !== undefined;
  if (isOnTop && !own.paths.some((path) => ["test", "configuration"].includes(kindOf(path))))
    return checkpoint;
  const { isUsable, ...mended } = await mend(
    attempt,
    checkpoint,
    restoreRequest(checkpoint.outcome),
    "Restore the tests",
  );
  return mended;
}

/** Shows the harness what its reviewer found. If it then changes nothing, or asks a question, the findings stand. */
export async function addressFindings(attempt: Prepared, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { outcome, candidate } = checkpoint;
  const findings = seriousFindings(outcome);
  const request = findingsRequest(findings, outcome.text);
  const { isUsable, ...mended } = await mend(attempt, checkpoint, request, "Address the second opinion");
  if (!isUsable) return { ...mended, stage: "addressed" };

  const headOf = async ({ candidate }: Checkpoint) =>
    candidate && (await readBundleHeader(await attempt.host.fetchBundle(candidate))).head;
  if (
    !outcome.secondOpinion ||
    !isComplete(mended.outcome) ||
    (await headOf(mended)) === (await headOf(checkpoint))
  )
    return { ...checkpoint, stage: "addressed", claims: mended.claims };
  // A second review, and not the author's word, decides which of them remain.
  const secondOpinion = { ...outcome.secondOpinion, status: "pending", sentBack: findings.length } as const;
  return { ...mended, outcome: { ...mended.outcome, secondOpinion }, beforeFindings: { outcome, candidate } };
}

/** A further turn. If it leaves no usable work, the work stays as it was, with a note. */
async function mend(attempt: Prepared, checkpoint: Checkpoint, request: string, subject: string) {
  const { job, host, workspace } = attempt;
  const { outcome, candidate } = checkpoint;
  if (candidate)
    await withDiskRoom(attempt, async () => workspace.resetTo(await host.fetchBundle(candidate)));
  const turn = await takeTurn(attempt, { request, steered: outcome.steered ?? [] });
  const { outcome: next, ...mended } = await collect(attempt, turn, { subject, leftOut: outcome.leftOut });
  const { proposed, read } = checkpoint.claims;
  const claims = {
    // A harness is asked to write its report again, so what it says now of a key replaces what it said before.
    proposed: [
      ...proposed.filter(({ key }) => !mended.claims.proposed.some((later) => later.key === key)),
      ...mended.claims.proposed,
    ],
    read: [...read, ...mended.claims.read],
  };

  if (!next.hasWork || "cause" in next) {
    const note = `A round of repair was left out. ${"cause" in next ? next.cause : "It did not leave finished work."}`;
    return { ...checkpoint, claims, outcome: withNotes(outcome, note), isUsable: false };
  }
  const merged = {
    ...next,
    title: job.task?.hasPullRequest ? outcome.title : (next.title ?? outcome.title),
    subject: outcome.subject,
    separate: outcome.separate,
    description: next.description ?? outcome.description,
    closes: next.closes ?? outcome.closes,
    keepOpen: outcome.keepOpen,
    findings: outcome.findings,
    // A repair's turn speaks of the repair, so work that was only a part stays so.
    ...(outcome.status === "partial" && next.status === "done" && { status: "partial" as const }),
    replies: [...(next.replies ?? []), ...(outcome.replies ?? [])],
    steered: [...(outcome.steered ?? []), ...turn.steered],
    repairs: outcome.repairs,
    wasAskedToRestore: outcome.wasAskedToRestore,
  };
  return { ...mended, claims, outcome: withNotes(merged, ...(outcome.notes ?? [])), isUsable: true };
}

/** `request` says what to fix. `steered` has the ids of the steering messages that the work so far has dealt with. */
type Mending = { request: string; steered: string[] };

/** Starts the harness once, and reads what it says. It goes on with the harness's conversation, if there is one that can be resumed. */
async function takeTurn(
  attempt: Prepared,
  mending?: Mending,
  resume = attempt.conversation.id,
): Promise<Turn> {
  const { host, harness, sandbox, gateway } = attempt;
  const requestsBefore = gateway.budget.usage.requests;
  let turn: Turn;
  {
    await using exposed = await sandbox.expose(gateway.serverFor("harness"));
    const launch = await openSession(attempt, { gatewayUrl: exposed.url, request: mending?.request, resume });
    host.emit({ type: "stage", text: `${mending ? "repair" : "harness"}: ${harness.driver}` });
    turn = await runProcess(attempt, launch, exposed, mending?.steered ?? []);
  }

  const { verdict } = turn;
  const hasFailedAtOnce =
    verdict.status === "failed" && !verdict.isAtLimit && gateway.budget.usage.requests === requestsBefore;
  if (!resume || !hasFailedAtOnce) return turn;
  attempt.conversation.id = undefined;
  return takeTurn(attempt, mending);
}

/** Runs the harness's program, in its sandbox, to its end. */
async function runProcess(
  attempt: Prepared,
  launch: Launch,
  exposed: GatewayAddress,
  steered: string[],
): Promise<Turn> {
  const { job, host, harness, sandbox, gateway, clock, signal } = attempt;
  using input = new HarnessInput();
  const dialogue = launch.converse?.(input);
  const read = dialogue?.read ?? launch.read;
  const transcript = read && new Transcript(read, host.emit);
  const printout = new Printout(host.emit);
  await using interjections = dialogue?.steer && (await startInterjections(attempt, dialogue.steer, steered));

  const api = harness.model?.provider.api;
  const ended = await runWithServices(sandbox, await harnessEnvironment(attempt), {
    command: commandOf(harness, launch),
    env: {
      ...gitEnvironment(job.commits, sandbox.inside),
      ...(api && modelVariables(exposed.url, api)),
      ...launch.env,
    },
    ...{ mounts: harness.mounts, isHarness: true, gateway: exposed, deadline: clock.deadline },
    stdin: dialogue ? input.stream : launch.stdin,
    stdout: (line, isWhole) => (transcript ?? printout).addLine(line, isWhole),
    signal: AbortSignal.any([signal, gateway.budget.signal, input.overdue]),
  })
    .catch((error): Exit | LimitReached => {
      if (error instanceof LimitReached) return error;
      if (error === input.overdue.reason) return { code: 0, timedOut: false, output: "" };
      throw error;
    })
    .finally(() => printout.flush());

  attempt.conversation.id = transcript?.conversation ?? attempt.conversation.id;
  const exit = ended instanceof LimitReached ? ended : { ...ended, output: printout.end + ended.output };
  return await readTurn(exit, { launch, transcript, heard: interjections?.heard ?? [] }, attempt);
}

/** A harness runs on the sandbox's own Node, also when the repository's comes first on `PATH`. */
function commandOf({ command: [program, ...args], runsOnNode }: Harness, launch: Launch): string[] {
  const isOnNode = runsOnNode || program === "node";
  const command = [...(program === "node" ? [] : [program]), ...args, ...launch.args];
  if (!isOnNode && !launch.before) return command;
  return [
    "/bin/sh",
    "-c",
    `${launch.before ?? ":"}; exec ${isOnNode ? '"$OWN_NODE" ' : ""}"$@"`,
    "sh",
    ...command,
  ];
}

/** On a fork's commit, a service, an export or a variable could start the fork's code before the harness chooses to. */
async function harnessEnvironment(attempt: Prepared): Promise<ShellEnvironment> {
  const { job, host, sandbox, exports } = attempt;
  const all = shellEnvironmentOf(attempt, exports);
  if (!job.commits.isFork) return all;
  const names = await namesIn(host.source, job.commits.start);
  return {
    ...all,
    variables: inertVariables(job.policy.env, sandbox.inside.workspace, names),
    services: {},
    isPathPlain: true,
  };
}

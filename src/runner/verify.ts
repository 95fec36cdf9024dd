// Verifies a candidate as CI would: in a sandbox of its own, which has the commit and nothing else that the harness left.

import { findMovedSubmodule } from "../environment/git/moved-submodules.ts";
import { isManifest, setupInputTest } from "../environment/setup-inputs.ts";
import { tryGit } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import { Quarantine } from "../git/quarantine.ts";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import { RunFailed } from "../run/errors.ts";
import { type CommandResult, hasPassed, type Verification, verificationOf } from "../run/outcome.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { verifyJobs, type Work } from "./auto/verify.ts";
import { runSetupLines, runVerifyLines } from "./commands.ts";
import { openCheckout, type Prepared, type StartingPoint, startClock, withCommits } from "./scope.ts";
import { verificationWithout, withDiskRoom } from "./work.ts";

type RefusedSetup = { failed: CommandResult; refusedHosts: string[] };

export async function verify(attempt: Prepared, checkpoint: Checkpoint): Promise<Checkpoint> {
  const { candidate, outcome } = checkpoint;
  if (!candidate) return { ...checkpoint, stage: "finished" };
  const bundle = await attempt.host.fetchBundle(candidate);
  const found = await withDiskRoom(attempt, () => verifyBundle(attempt, bundle));
  const leftOut = found.kind === "failed" ? await attempt.workspace.leftOut() : [];
  const verification = leftOut.length > 0 ? { ...found, leftOut } : found;
  return { ...checkpoint, stage: "verified", outcome: { ...outcome, verification } };
}

/** One check of a bundle's last commit. It has its own time limit, and takes none of the harness's. For a proof,
 * `proves` are the paths of the change, by which the jobs are chosen. */
export async function verifyBundle(
  attempt: Prepared,
  bundle: string,
  proves?: string[],
): Promise<Verification> {
  const startedAt = Date.now();
  try {
    return await check(
      { ...attempt, clock: startClock(attempt.job.policy["limits.verify_timeout"]) },
      bundle,
      proves,
    );
  } finally {
    attempt.clock.deadline += Date.now() - startedAt;
  }
}

async function check(prepared: Prepared, bundle: string, proves?: string[]): Promise<Verification> {
  const { job, host, plan, start, auto } = prepared;
  // The policy may have changed since the work was saved.
  if (plan.verify.length === 0) return verificationWithout(plan);
  const moved = await findMovedSubmodule(bundle, { ...job.commits, ...host }, host.dirs.folder);
  if (moved !== undefined)
    return {
      kind: "inconclusive",
      reason: `The work moves the submodule ${inlineCode(cut(moved, 200))}, and familiard fetches no commit that a harness chose.`,
    };

  if (auto) return verifyJobs(prepared, auto, await describeWork(bundle, auto.recordedAt, prepared, proves));

  const changed =
    start && plan.setup.length > 0 ? await changedSince(start.snapshot.info.commit, bundle, prepared) : [];
  const changedInput = changed.find(isManifest) ?? changed.find(setupInputTest(plan));
  const isSetupKnown =
    job.policy.setup_inputs.length > 0 && host.dirs.backend.hasFixedPaths && changedInput === undefined;
  const isReusable =
    start?.isPristine && !start.snapshot.info.hasUndoneEdits && (plan.setup.length === 0 || isSetupKnown);
  const reused = isReusable ? await onCopy(start, bundle, prepared) : undefined;
  if (reused) return reused;

  const fresh = await onFreshCheckout(bundle, prepared);
  return "refusedHosts" in fresh ? afterRefusal(fresh, changedInput, prepared) : fresh;
}

/** `setup` has failed, and was refused a host. If that is why, it is not the harness's fault, and no repair starts. */
async function afterRefusal(
  { failed, refusedHosts }: RefusedSetup,
  changedInput: string | undefined,
  prepared: Prepared,
): Promise<Verification> {
  const { job, start } = prepared;
  const mayNeedNewPackages = changedInput !== undefined && isManifest(changedInput);
  // The refused host may be harmless: many programs send telemetry, and go on when they cannot.
  if (start && !mayNeedNewPackages && (await passesWithoutTheWork(start, prepared)))
    return { kind: "failed", results: [failed] };

  const hosts = refusedHosts.map(inlineCode).join(", ");
  const cause =
    changedInput === undefined ? "" : ` after the change to ${inlineCode(cut(changedInput, 200))}`;
  const remedy = job.policy["network.packages"]
    ? "`network.packages` covers only the hosts that it reached on the default branch. The operator can add others to `registries`."
    : "The operator can turn on `network.packages`.";
  const otherRemedy =
    changedInput === undefined
      ? " If `setup` builds nothing from the sources, declare `setup_inputs` instead."
      : "";
  return {
    kind: "inconclusive",
    reason: `\`setup\` needs ${hosts}${cause}, and may not reach that once a harness has run. ${remedy}${otherRemedy}`,
  };
}

/** Whether `setup` passes on the snapshot's own commit, with no more network than `verify` has. */
async function passesWithoutTheWork({ snapshot }: StartingPoint, prepared: Prepared): Promise<boolean> {
  const { plan } = prepared;
  await using opened = await openCheckout(withCommits(prepared, { start: snapshot.info.commit }));
  await addCaches(opened.sandbox, prepared);
  const isCheckedOut = await opened.workspace.checkOut().then(
    () => true,
    () => false,
  );
  return isCheckedOut && !(await runSetupLines(prepared, opened.sandbox, plan.setup, "verify")).failed;
}

/** Checks the commit out anew, and runs `setup` with the snapshot's download caches. */
async function onFreshCheckout(bundle: string, prepared: Prepared): Promise<Verification | RefusedSetup> {
  const { plan } = prepared;
  await using opened = await openCheckout(prepared);
  const { sandbox, workspace } = opened;
  if (plan.setup.length > 0) await addCaches(sandbox, prepared);
  await workspace.checkOut(bundle);

  const setup =
    plan.setup.length > 0 ? await runSetupLines(prepared, sandbox, plan.setup, "verify") : undefined;
  if (setup?.failed && setup.refusedHosts.length > 0 && !setup.failed.timedOut)
    return { failed: setup.failed, refusedHosts: setup.refusedHosts };
  const results = setup?.failed
    ? [setup.failed]
    : await runVerifyLines(prepared, sandbox, plan.verify, setup?.exports ?? {});
  return await conclude(results, prepared);
}

async function addCaches(sandbox: Sandbox, { start }: Prepared): Promise<void> {
  await start?.snapshot.copyCachesTo(sandbox.host).catch(() => sandbox.resetWorkFolders());
}

/** Moves a new copy of the snapshot to the commit. Returns nothing if that has gone, or is damaged. */
async function onCopy(
  { snapshot }: StartingPoint,
  bundle: string,
  prepared: Prepared,
): Promise<Verification | undefined> {
  const { plan, signal } = prepared;
  await using opened = await openCheckout(prepared);
  const { sandbox, workspace } = opened;
  try {
    await snapshot.copyTo(sandbox.host);
    await workspace.moveToStart(snapshot.info.made, bundle);
  } catch {
    signal.throwIfAborted();
    return undefined;
  }
  return await conclude(
    await runVerifyLines(prepared, sandbox, plan.verify, snapshot.info.exports),
    prepared,
  );
}

/** A command that fails on a full disk says nothing about the work. Call this before its sandbox's files are removed. */
async function conclude(results: CommandResult[], { job, host }: Prepared): Promise<Verification> {
  if (!results.every(hasPassed) && (await isDiskFull(host.dirs.folder))) throw new Error(DISK_IS_FULL);
  return verificationOf(results, job.policy["limits.verify_timeout"]);
}

/** The paths that the work changes from a commit. */
function changedSince(commit: string, bundle: string, prepared: Prepared): Promise<string[]> {
  return withWork(bundle, prepared, ({ cwd, head }) => changedPaths(cwd, commit, head));
}

function describeWork(
  bundle: string,
  recordedAt: string,
  prepared: Prepared,
  proves?: string[],
): Promise<Work> {
  const { mainline } = prepared.job.commits;
  return withWork(bundle, prepared, async ({ cwd, head }) => {
    const base = (await tryGit(["merge-base", mainline, head], { cwd })).stdout || mainline;
    const changed = proves ?? (await changedPaths(cwd, base, head));
    const sinceRecording = await changedPaths(cwd, recordedAt, head);
    return { bundle, base, changed, sinceRecording, isForProof: proves !== undefined };
  });
}

/** What is found out here decides what is run, so the sandbox's git is not asked. */
async function withWork<T>(
  bundle: string,
  { host }: Prepared,
  inspect: (work: Quarantine) => Promise<T>,
): Promise<T> {
  await using folder = await scratchFolder(host.dirs.folder);
  try {
    return await inspect(await Quarantine.receive({ bundle, mirror: host.source, folder: folder.path }));
  } catch (error) {
    throw new RunFailed("The work could not be compared with what `setup` was run on.", messageOf(error));
  }
}

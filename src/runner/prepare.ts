// The first step of a flow: gets the harness's checkout ready, from a snapshot where there is one.

import { linkedContentOf } from "../environment/git/dependencies.ts";
import { type EnvironmentPlan, planEnvironment, readProject } from "../environment/plan.ts";
import type { Snapshot } from "../environment/snapshot.ts";
import type { Pinned, SnapshotCache } from "../environment/snapshot-cache.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { RunFailed, TransientError } from "../run/errors.ts";
import type { CommandResult } from "../run/outcome.ts";
import { inlineCode } from "../text/markdown.ts";
import { describeCommand, runSetupLines, SetupFailed } from "./commands.ts";
import { type Attempt, openCheckout, type Prepared } from "./scope.ts";
import { buildSnapshot, haveInputsChanged, keepWarm, privateCache, snapshotIdOf } from "./snapshots.ts";

/** With `isOnlyForVerify`, no harness will run, so `setup` is needed only if there is something to verify. */
type Options = { isOnlyForVerify?: boolean; willVerify?: boolean };

export async function prepare(
  attempt: Attempt,
  { isOnlyForVerify = false, willVerify = true }: Options = {},
): Promise<Prepared & AsyncDisposable> {
  const { job, host, workspace } = attempt;
  const { commits } = job;
  await using pins = new AsyncDisposableStack();
  const plan = await planFor(attempt);
  const notes = [...(plan.choice ? [plan.choice] : []), ...job.notes, ...host.dependencies.notes];
  const prepared: Prepared = { ...attempt, plan, exports: {}, notes, conversation: {} };
  if (isOnlyForVerify && plan.verify.length === 0) {
    await workspace.checkOut();
    return transferResources(pins, prepared);
  }

  const needsBaseline = willVerify && plan.verify.length > 0;
  const started = await startFromSnapshot(attempt, plan, pins);
  if (started instanceof SetupFailed) {
    const isMainline = commits.start === commits.mainline;
    if (started.result.timedOut || (isMainline && !plan.isAutoSetup)) throw started;
    await workspace.checkOut();
    if (commits.isFork) return transferResources(pins, withoutForkSetup(prepared, started.result));
    if (isMainline) return transferResources(pins, withoutGuessedSetup(prepared, started.result));
  } else if (!started) {
    keepWarm(attempt, plan);
    await workspace.checkOut();
    return transferResources(pins, prepared);
  } else {
    keepWarm(attempt, plan);
    const { exports, notes } = started.info;
    attempt.gateway.keepReadable(started.info.hosts);
    prepared.baseline = { snapshot: started, isPristine: true };
    const isUpToDate =
      plan.setup.length === 0 ||
      (host.dirs.backend.hasFixedPaths &&
        !(await haveInputsChanged(attempt, plan, started.info.commit, commits.start)));
    const asOnMainline = { ...prepared, exports, notes: [...prepared.notes, ...notes] };
    if (isUpToDate || (commits.isFork && !needsBaseline)) return transferResources(pins, asOnMainline);
    if (commits.isFork) return transferResources(pins, await setUpFork(asOnMainline, started, pins));
  }
  return transferResources(pins, await setUpOwnCommit(prepared, needsBaseline, pins));
}

async function planFor({
  job,
  host,
  sandbox,
  clock: { deadline },
  signal,
}: Attempt): Promise<EnvironmentPlan> {
  const findMissing = async (programs: string[]) => {
    const found = new Set<string>();
    const script = 'for name; do if command -v "$name" >/dev/null; then echo "$name"; fi; done';
    await sandbox.run({
      command: ["/bin/sh", "-c", script, "sh", ...programs],
      stdout: (name) => found.add(name),
      deadline,
      signal,
    });
    return programs.filter((name) => !found.has(name));
  };
  const plan = await planEnvironment(
    job.policy,
    () => readProject(host.source, job.commits.mainline),
    findMissing,
  );
  // A submodule may hold manifests, which a comparison of two commits does not show.
  const submodules = linkedContentOf({ ...job.commits, ...host }).flatMap(({ declared }) =>
    declared.map(({ path }) => `/${path}`),
  );
  return { ...plan, inputs: [...plan.inputs, ...submodules] };
}

/**
 * Fills the attempt's sandbox from the mainline's snapshot, which is built first if need be, and moves it to the
 * run's start. Without `setup`, a missing snapshot is not worth waiting for. A damaged one is made again.
 */
async function startFromSnapshot(
  attempt: Attempt,
  plan: EnvironmentPlan,
  pins: AsyncDisposableStack,
): Promise<Snapshot | SetupFailed | undefined> {
  const { job, host, sandbox, workspace, signal } = attempt;
  const cache = host.snapshots ?? privateCache(host);
  for (let isSecondTry = false; ; isSecondTry = true) {
    const pinned = await findOrBuild(attempt, plan, cache).catch((error) =>
      error instanceof SetupFailed ? error : Promise.reject(error),
    );
    if (!pinned || pinned instanceof SetupFailed) return pinned;
    const { snapshot } = pins.use(pinned);
    try {
      await snapshot.copyTo(sandbox.host);
      if (job.commits.isFork) await workspace.removeHooks();
      await workspace.moveToStart(snapshot.info.made);
      return snapshot;
    } catch (error) {
      signal.throwIfAborted();
      if (await isDiskFull(host.dirs.folder)) throw new TransientError(DISK_IS_FULL);
      await cache.discard(snapshot, messageOf(error));
      if (isSecondTry) throw new RunFailed("What `setup` made cannot be copied.", messageOf(error));
      host.emit({ type: "stage", text: `Threw away a damaged snapshot: ${messageOf(error)}` });
      await sandbox.resetWorkFolders();
    }
  }
}

async function findOrBuild(
  attempt: Attempt,
  plan: EnvironmentPlan,
  cache: SnapshotCache,
): Promise<Pinned | undefined> {
  const id = snapshotIdOf(attempt, plan);
  const found = await cache.find(id);
  if (plan.setup.length === 0) return found;
  if (found)
    attempt.host.emit({
      type: "stage",
      text: `setup: reused from ${found.snapshot.info.commit.slice(0, 7)}`,
    });
  return (
    found ??
    cache.exclusively(
      id,
      async () => (await cache.find(id)) ?? buildSnapshot(attempt, plan, cache),
      attempt.signal,
    )
  );
}

/** `auto` only guessed these commands, so their failure should not keep a harness from working. */
function withoutGuessedSetup(prepared: Prepared, result: CommandResult) {
  const why = `The \`setup\` that \`auto\` chose fails without any change: ${describeCommand(result)}. Its output is in the run's log. Write \`setup\` in \`.github/familiars.yml\`.`;
  return withoutSetup(prepared, result, why);
}

/** The cause may be what is withheld from a fork. A question or a review needs no `setup`. */
function withoutForkSetup(prepared: Prepared, result: CommandResult) {
  const why = `\`setup\` fails on the default branch, with what a fork's pull request is given: ${describeCommand(result)}. Its output is in the run's log.`;
  return withoutSetup(prepared, result, why);
}

function withoutSetup(prepared: Prepared, setupFailure: CommandResult, whyNoVerify: string): Prepared {
  return {
    ...prepared,
    plan: { ...prepared.plan, setup: [], verify: [], whyNoVerify },
    notes: [...prepared.notes, whyNoVerify],
    setupFailure,
  };
}

/** A fork's `setup` runs in a sandbox of its own, and serves only `verify`. The harness keeps what the mainline's made. */
async function setUpFork(
  prepared: Prepared,
  snapshot: Snapshot,
  pins: AsyncDisposableStack,
): Promise<Prepared> {
  const { sandbox, workspace, exports } = prepared;
  await using apart = await openCheckout(prepared);
  await snapshot.copyTo(apart.sandbox.host);
  await apart.workspace.moveToStart(snapshot.info.made);
  const ready = await setUpOwnCommit(
    { ...prepared, sandbox: apart.sandbox, workspace: apart.workspace },
    true,
    pins,
  );
  return { ...ready, sandbox, workspace, exports };
}

/** Runs `setup` on the run's own start, which may be a pull request's. The result is kept for this run's `verify` alone. */
async function setUpOwnCommit(
  prepared: Prepared,
  willVerify: boolean,
  pins: AsyncDisposableStack,
): Promise<Prepared> {
  const { job, sandbox, workspace, plan, baseline } = prepared;
  const runSetup = () =>
    runSetupLines(prepared, sandbox, plan.setup, job.commits.isFork ? "fork setup" : "setup");
  let { exports, hosts, failed, refusedHosts } = await runSetup();
  if (failed && !failed.timedOut && baseline) {
    // A line such as `mkdir build` fails only because of what the snapshot has.
    await sandbox.resetWorkFolders();
    await workspace.checkOut();
    ({ exports, hosts, failed, refusedHosts } = await runSetup());
  }
  // A harness can repair what a pull request broke, but not what fails on the mainline too.
  const { start, mainline } = job.commits;
  const isMainline = start === mainline;
  // The snapshot may be older than a commit that broke the mainline.
  const isAsOnMainline =
    isMainline ||
    (plan.isAutoSetup && plan.hasKnownInputs && !(await haveInputsChanged(prepared, plan, mainline, start)));
  const isFaultOfChange = baseline !== undefined && !isAsOnMainline;
  if (failed && (failed.timedOut || !(isFaultOfChange || plan.isAutoSetup))) throw new SetupFailed(failed);

  // A pull request's `setup` could name any host, to which the harness could then send what it has read.
  const trustedHosts = [...new Set([...(baseline?.snapshot.info.hosts ?? []), ...(isMainline ? hosts : [])])];
  prepared.gateway.keepReadable(trustedHosts);

  const setAside = await workspace.setAsideSetup();
  const ready = { ...prepared, exports, notes: [...prepared.notes, ...setAside.notes] };
  if (failed && !isFaultOfChange) return withoutGuessedSetup(ready, failed);
  if (failed)
    return {
      ...ready,
      setupFailure: failed,
      notes: [
        ...ready.notes,
        `\`setup\` failed on the commit that the run started from: ${describeCommand(failed)}.`,
        ...(refusedHosts.length > 0
          ? [
              `A fork's \`setup\` can only download from the hosts that the default branch's reached, and not from ${refusedHosts.map(inlineCode).join(", ")}.`,
            ]
          : []),
      ],
    };
  if (!willVerify) return ready;

  const record = { commit: start, exports, ...setAside, hosts: trustedHosts };
  const { snapshot } = pins.use(
    await privateCache(prepared.host).add(
      { ...snapshotIdOf(prepared, plan), key: "own" },
      sandbox.host,
      "copy",
      record,
    ),
  );
  return { ...ready, baseline: { snapshot, isPristine: false } };
}

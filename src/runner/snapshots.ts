// Makes a job's snapshots, and keeps them fresh. Only `setup` on the mainline ever goes into the shared cache.
// That is the policy's `base`, or else the default branch.

import { createHash } from "node:crypto";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { millisecondsOf } from "../config/policy.ts";
import type { EnvironmentPlan } from "../environment/plan.ts";
import { setupInputTest } from "../environment/setup-inputs.ts";
import type { SetupRecord, Snapshot, WorkFolders } from "../environment/snapshot.ts";
import { type Pinned, SnapshotCache, type SnapshotId } from "../environment/snapshot-cache.ts";
import { Gateway } from "../gateway/gateway.ts";
import { changedPaths } from "../git/inspection.ts";
import { scratchFolder } from "../host/folders.ts";
import { repoName } from "../run/thread.ts";
import { runSetupLines, SetupFailed } from "./commands.ts";
import { dirsIn, type Job, type JobScope } from "./job.ts";
import { openSeparate, toolchainOf } from "./sandboxes.ts";

/** A snapshot is made anew after this long if the mainline has moved, so that its build cache stays useful. */
const REFRESH_MOVED_MS = 60 * 60_000;
/** And after this long in any case, so that a repository which is in use never finds it expired. */
const REFRESH_ALWAYS_MS = 12 * 60 * 60_000;

/** The branch that a snapshot's `setup` runs on. */
const BRANCH = "familiard-setup";

/** A cache in the job's own folder, which goes with it. */
export function privateCache({ dirs }: Job): SnapshotCache {
  return new SnapshotCache({ folder: join(dirs.folder, "snapshots"), limitMb: Number.POSITIVE_INFINITY });
}

/** The key has all that decides what `setup` can do or fetch, so that a run never inherits what it could not make itself. */
export function snapshotIdOf(job: Job, { setup }: EnvironmentPlan): SnapshotId {
  const { repository, policy, operatorHosts, dirs } = job;
  const { id, installationId, isPrivate } = repository;
  const parts = [
    id,
    installationId,
    isPrivate,
    setup,
    policy.env,
    policy.base,
    policy["network.setup"],
    operatorHosts,
    job.registries.map(({ url, authorization }) => [url.href, authorization]),
    job.checkout.supplies.key,
    toolchainOf(job),
    dirs.backend.identity,
    process.version,
  ];
  const key = createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
  return { repoId: id, repository: repoName(repository), key };
}

/** Runs `setup` on the mainline, in a sandbox of its own, and adds the result to `cache`. */
export async function buildSnapshot(
  scope: JobScope,
  plan: EnvironmentPlan,
  cache: SnapshotCache,
): Promise<Pinned> {
  const { checkout } = scope.job;
  const commit = checkout.mainline;
  // Not the run's branch or author, since other runs will get this checkout.
  const author = { name: "familiard", email: "setup@familiard.invalid" };
  const job = { ...scope.job, checkout: { ...checkout, start: commit, branch: BRANCH, author } };
  await using opened = await openSeparate(job, scope.signal);
  const { sandbox, workspace } = opened;
  await workspace.checkOut();

  let record: SetupRecord = { commit, exports: {}, made: [], hasUndoneEdits: false, notes: [], hosts: [] };
  if (plan.setup.length > 0) {
    const { exports, hosts, failed } = await runSetupLines({ ...scope, job }, sandbox, plan.setup, "setup");
    if (failed) throw new SetupFailed(failed);
    record = { ...record, exports, hosts, ...(await workspace.setAsideSetup()) };
  }
  return await cache.add(snapshotIdOf(job, plan), sandbox.host, "move", record);
}

/** Whether `setup` depends on a path that differs between two commits of the mirror. */
export async function haveInputsChanged(
  { checkout }: Job,
  plan: EnvironmentPlan,
  from: string,
  to: string,
): Promise<boolean> {
  if (plan.setup.length === 0 || from === to) return false;
  // A snapshot's commit may be gone from a mirror that was fetched anew.
  const changed = await changedPaths(checkout.source, from, to).catch(() => undefined);
  return changed?.some(setupInputTest(plan)) ?? true;
}

/** In the background: builds the job's snapshot if it is missing or stale, and copies it for the next run. */
export function keepWarm(job: Job, plan: EnvironmentPlan): void {
  const cache = job.snapshots;
  const id = snapshotIdOf(job, plan);
  cache?.inBackground(id.key, async (signal) => {
    // The run, and its folder, may be gone by now.
    await using folder = await scratchFolder(join(job.dirs.folder, ".."));
    const own = {
      ...job,
      dirs: dirsIn(folder.path, job.dirs.backend),
      emit: () => {},
      spent: undefined,
      record: undefined,
    };
    const deadline = Date.now() + millisecondsOf(job.policy["limits.timeout"]);
    const scope = { job: own, gateway: new Gateway({ ...own, deadline }), deadline, signal };

    try {
      await using found = await cache.find(id);
      const isFresh = found !== undefined && !(await isStale(job, plan, found.snapshot));
      // Runs go on with the stale one meanwhile, and wait only if there is none.
      await using built = isFresh
        ? undefined
        : await cache.exclusively(id, () => buildSnapshot(scope, plan, cache), signal);
      const { snapshot } = built ?? found ?? {};
      const wanted = plan.verify.length > 0 ? 2 : 1;
      await snapshot?.addSpares(
        cache.sparesFor(snapshot, wanted),
        (copy) => warmUp(own, copy, signal),
        signal,
      );
    } finally {
      if (!signal.aborted) await cache.tidy();
    }
  });
}

async function isStale(job: Job, plan: EnvironmentPlan, snapshot: Snapshot): Promise<boolean> {
  const { mainline } = job.checkout;
  const { commit, createdAt } = snapshot.info;
  const maxAge = commit === mainline ? REFRESH_ALWAYS_MS : REFRESH_MOVED_MS;
  return Date.now() - createdAt > maxAge || haveInputsChanged(job, plan, commit, mainline);
}

/** Git can run programs that a checkout names, so even this happens in a sandbox. */
async function warmUp(job: Job, copy: WorkFolders, signal: AbortSignal): Promise<void> {
  await using opened = await openSeparate(job, signal);
  const inSandbox = opened.sandbox.host.workspace;
  await rename(copy.workspace, inSandbox);
  await opened.workspace.warmUp();
  await rename(inSandbox, copy.workspace);
}

// Makes a job's snapshots, and keeps them fresh. Only `setup` on the mainline ever goes into the shared cache.
// That is the policy's `base`, or else the default branch.

import { createHash } from "node:crypto";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import type { EnvironmentPlan } from "../environment/plan.ts";
import { setupInputTest } from "../environment/setup-inputs.ts";
import type { SetupRecord, Snapshot, WorkFolders } from "../environment/snapshot.ts";
import { type Pinned, SnapshotCache, type SnapshotId } from "../environment/snapshot-cache.ts";
import { changedPaths } from "../git/inspection.ts";
import { scratchFolder } from "../host/folders.ts";
import { repoName } from "../run/thread.ts";
import { runSetupLines, SetupFailed } from "./commands.ts";
import { dirsIn, type Host } from "./host.ts";
import { createGateway, openCheckout, type Scope, startClock, toolchainOf, withCommits } from "./scope.ts";

/** A snapshot is made anew after this long if the mainline has moved, so that its build cache stays useful. */
const REFRESH_MOVED_MS = 60 * 60_000;
/** And after this long in any case, so that a repository which is in use never finds it expired. */
const REFRESH_ALWAYS_MS = 12 * 60 * 60_000;

/** The branch that a snapshot's `setup` runs on. */
const BRANCH = "familiard-setup";

/** A cache in the job's own folder, which goes with it. */
export function privateCache({ dirs }: Host): SnapshotCache {
  return new SnapshotCache({ folder: join(dirs.folder, "snapshots"), limitMb: Number.POSITIVE_INFINITY });
}

/** The key has all that decides what `setup` can do or fetch, so that a run never inherits what it could not make itself. */
export function snapshotIdOf({ job, host }: Scope, { setup }: EnvironmentPlan): SnapshotId {
  const { repository, policy, operatorHosts } = job;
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
    job.registries.map(({ url, username, token_env = "" }) => [url, username, host.tokens[token_env]]),
    host.dependencies.key,
    toolchainOf(job, host),
    host.dirs.backend.identity,
    process.version,
  ];
  const key = createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
  return { repoId: id, repository: repoName(repository), key };
}

/** Runs `setup` on the mainline, in a sandbox of its own, and adds the result to `cache`. */
export async function buildSnapshot(
  given: Scope,
  plan: EnvironmentPlan,
  cache: SnapshotCache,
): Promise<Pinned> {
  const commit = given.job.commits.mainline;
  // Not the run's branch or author, since other runs will get this checkout.
  const author = { name: "familiard", email: "setup@familiard.invalid" };
  const scope = withCommits(given, { start: commit, branch: BRANCH, author });
  await using opened = await openCheckout(scope);
  const { sandbox, workspace } = opened;
  await workspace.checkOut();

  let record: SetupRecord = { commit, exports: {}, made: [], hasUndoneEdits: false, notes: [], hosts: [] };
  if (plan.setup.length > 0) {
    const { exports, hosts, failed } = await runSetupLines(scope, sandbox, plan.setup, "setup");
    if (failed) throw new SetupFailed(failed);
    record = { ...record, exports, hosts, ...(await workspace.setAsideSetup()) };
  }
  return await cache.add(snapshotIdOf(scope, plan), sandbox.host, "move", record);
}

/** Whether `setup` depends on a path that differs between two commits of the mirror. */
export async function haveInputsChanged(
  { host }: Scope,
  plan: EnvironmentPlan,
  from: string,
  to: string,
): Promise<boolean> {
  if (plan.setup.length === 0 || from === to) return false;
  // A snapshot's commit may be gone from a mirror that was fetched anew.
  const changed = await changedPaths(host.source, from, to).catch(() => undefined);
  return changed?.some(setupInputTest(plan)) ?? true;
}

/** In the background: builds the job's snapshot if it is missing or stale, and copies it for the next run. */
export function keepWarm(ofRun: Scope, plan: EnvironmentPlan): void {
  const { job } = ofRun;
  const { snapshots: cache, dirs } = ofRun.host;
  const id = snapshotIdOf(ofRun, plan);
  cache?.inBackground(id.key, async (signal) => {
    // The run, and its folder, may be gone by now.
    await using folder = await scratchFolder(join(dirs.folder, ".."));
    const host = { ...ofRun.host, dirs: dirsIn(folder.path, dirs.backend), emit: () => {} };
    const clock = startClock(job.policy["limits.timeout"]);
    const scope = { job, host, clock, signal, gateway: createGateway(job, host, clock) };

    try {
      await using found = await cache.find(id);
      const isFresh = found !== undefined && !(await isStale(scope, plan, found.snapshot));
      // Runs go on with the stale one meanwhile, and wait only if there is none.
      await using built = isFresh
        ? undefined
        : await cache.exclusively(id, () => buildSnapshot(scope, plan, cache), signal);
      const { snapshot } = built ?? found ?? {};
      const wanted = plan.verify.length > 0 ? 2 : 1;
      await snapshot?.addSpares(cache.sparesFor(snapshot, wanted), (copy) => warmUp(scope, copy), signal);
    } finally {
      if (!signal.aborted) await cache.tidy();
    }
  });
}

async function isStale(scope: Scope, plan: EnvironmentPlan, snapshot: Snapshot): Promise<boolean> {
  const { mainline } = scope.job.commits;
  const { commit, createdAt } = snapshot.info;
  const maxAge = commit === mainline ? REFRESH_ALWAYS_MS : REFRESH_MOVED_MS;
  return Date.now() - createdAt > maxAge || haveInputsChanged(scope, plan, commit, mainline);
}

/** Git can run programs that a checkout names, so even this happens in a sandbox. */
async function warmUp(scope: Scope, copy: WorkFolders): Promise<void> {
  await using opened = await openCheckout(scope);
  const inSandbox = opened.sandbox.host.workspace;
  await rename(copy.workspace, inSandbox);
  await opened.workspace.warmUp();
  await rename(inSandbox, copy.workspace);
}

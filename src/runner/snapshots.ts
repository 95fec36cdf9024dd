// Makes a job's snapshots, and keeps them fresh. Only `setup` on the mainline ever goes into the shared cache.
// That is the policy's `base`, or else the default branch.

import { createHash } from "node:crypto";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import type { AddedFolders, SetupRecord, Snapshot, WorkFolders } from "../environment/snapshot.ts";
import { type Pinned, SnapshotCache, type SnapshotId } from "../environment/snapshot-cache.ts";
import { changedPaths } from "../git/inspection.ts";
import type { AsyncDisposableStack } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { RunFailed, TransientError } from "../run/errors.ts";
import { repoName } from "../run/thread.ts";
import { dirsIn, type Host } from "./host.ts";
import {
  type Attempt,
  createGateway,
  openCheckout,
  type SandboxedCheckout,
  type Scope,
  startClock,
  toolchainOf,
  withCommits,
} from "./scope.ts";

/** A snapshot is made anew after this long if the mainline has moved, so that its build cache stays useful, or if something failed in it. */
const REFRESH_MOVED_MS = 60 * 60_000;
/** And after this long in any case, so that a repository which is in use never finds it expired. */
const REFRESH_ALWAYS_MS = 12 * 60 * 60_000;

/** The branch that a snapshot's `setup` runs on. */
const BRANCH = "familiard-setup";

/** How one kind of snapshot is made, and when it is out of date. */
export type Recipe = {
  /** What shapes it, besides the job's settings. */
  key: unknown;
  /** How many copies are made ahead of time. */
  spares: number;
  /** Whether a change to a path calls for a new one. */
  isInput(path: string): boolean;
  /** Works on a fresh checkout. Without it, the snapshot is only that checkout, and no run waits for one. */
  make?(scope: Scope, checkout: SandboxedCheckout): Promise<Omit<SetupRecord, "commit"> & AddedFolders>;
  isUsable?(scope: Scope, snapshot: Snapshot): Promise<boolean>;
  hasFailures?(snapshot: Snapshot): boolean;
};

/** A cache in the job's own folder, which goes with it. */
export function privateCache({ dirs }: Host): SnapshotCache {
  return new SnapshotCache({ folder: join(dirs.folder, "snapshots"), limitMb: Number.POSITIVE_INFINITY });
}

/** The key has all that decides what `setup` can do or fetch, so that a run never inherits what it could not make itself. */
export function snapshotIdOf({ job, host }: Scope, recipe: Pick<Recipe, "key">): SnapshotId {
  const { repository, policy, operatorHosts } = job;
  const { id, installationId, isPrivate } = repository;
  const parts = [
    id,
    installationId,
    isPrivate,
    recipe.key,
    policy.services,
    policy["limits.verify_timeout"],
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

/** Follows a recipe on `commit`, in a sandbox of its own, and adds the result to `cache`. */
async function buildSnapshot(
  given: Scope,
  recipe: Recipe,
  cache: SnapshotCache,
  commit = given.job.commits.mainline,
): Promise<Pinned> {
  // Not the run's branch or author, since other runs will get this checkout.
  const author = { name: "familiard", email: "setup@familiard.invalid" };
  const scope = withCommits(given, { start: commit, branch: BRANCH, author });
  await using opened = await openCheckout(scope);
  await opened.workspace.checkOut();

  const nothing = { exports: {}, made: [], hasUndoneEdits: false, notes: [], hosts: [] };
  const { downloads, results, ...record }: Omit<SetupRecord, "commit"> & AddedFolders =
    (await recipe.make?.(scope, opened)) ?? nothing;
  return await cache.add(
    snapshotIdOf(scope, recipe),
    { ...opened.sandbox.host, downloads, results },
    "move",
    { ...record, commit },
  );
}

export async function findUsable(
  scope: Scope,
  recipe: Recipe,
  cache: SnapshotCache,
): Promise<Pinned | undefined> {
  const found = await cache.find(snapshotIdOf(scope, recipe));
  if (!found || (await recipe.isUsable?.(scope, found.snapshot)) !== false) return found;
  await found[Symbol.asyncDispose]();
  return undefined;
}

/** With `commit`, the snapshot is of that and not of the mainline, so `cache` must be the job's own. */
export async function findOrBuild(
  scope: Scope,
  recipe: Recipe,
  cache: SnapshotCache,
  commit?: string,
): Promise<Pinned | undefined> {
  if (commit) return buildSnapshot(scope, { ...recipe, key: commit }, cache, commit);
  const found = await findUsable(scope, recipe, cache);
  if (!recipe.make) return found;
  if (found)
    scope.host.emit({ type: "stage", text: `setup: reused from ${found.snapshot.info.commit.slice(0, 7)}` });
  const build = async () => (await findUsable(scope, recipe, cache)) ?? buildSnapshot(scope, recipe, cache);
  return found ?? cache.exclusively(snapshotIdOf(scope, recipe), build, scope.signal);
}

/**
 * Fills the attempt's sandbox from a snapshot, which is built first if need be, and moves it to the run's start. A damaged one
 * is made again. The snapshot stays for as long as `pins` does.
 */
export async function startFromSnapshot(
  attempt: Attempt,
  recipe: Recipe,
  cache: SnapshotCache,
  pins: AsyncDisposableStack,
  commit?: string,
): Promise<Snapshot | undefined> {
  const { job, host, sandbox, workspace, signal } = attempt;
  for (let isSecondTry = false; ; isSecondTry = true) {
    const { snapshot } = pins.use(await findOrBuild(attempt, recipe, cache, commit)) ?? {};
    if (!snapshot) return undefined;
    // A replay's tests have sandboxes of their own, so without a harness nothing would use this one.
    if (
      !job.task &&
      job.pastReleases &&
      snapshot.info.commit === job.commits.start &&
      host.dirs.backend.hasFixedPaths
    )
      return snapshot;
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

/** Whether an input differs between two commits of the mirror. */
export async function haveInputsChanged(
  { host }: Scope,
  isInput: Recipe["isInput"],
  from: string,
  to: string,
): Promise<boolean> {
  if (from === to) return false;
  // A snapshot's commit may be gone from a mirror that was fetched anew.
  const changed = await changedPaths(host.source, from, to).catch(() => undefined);
  return changed?.some(isInput) ?? true;
}

/** In the background: builds the job's snapshot if it is missing or stale, and copies it for the next run. */
export function keepWarm(ofRun: Scope, recipe: Recipe): void {
  const { job } = ofRun;
  const { snapshots: cache, dirs } = ofRun.host;
  const id = snapshotIdOf(ofRun, recipe);
  cache?.inBackground(id.key, async (signal) => {
    // The run, and its folder, may be gone by now.
    await using folder = await scratchFolder(join(dirs.folder, ".."));
    const host = { ...ofRun.host, dirs: dirsIn(folder.path, dirs.backend), emit: () => {} };
    const clock = startClock(job.policy["limits.timeout"]);
    const scope = { job, host, clock, signal, gateway: createGateway(job, host, clock) };

    try {
      await using found = await cache.find(id);
      const isFresh = found !== undefined && !(await isStale(scope, recipe, found.snapshot));
      // Runs go on with the stale one meanwhile, and wait only if there is none.
      await using built = isFresh
        ? undefined
        : await cache.exclusively(id, () => buildSnapshot(scope, recipe, cache), signal);
      const { snapshot } = built ?? found ?? {};
      await snapshot?.addSpares(
        cache.sparesFor(snapshot, recipe.spares),
        (copy) => warmUp(scope, copy),
        signal,
      );
    } finally {
      if (!signal.aborted) await cache.tidy();
    }
  });
}

async function isStale(scope: Scope, recipe: Recipe, snapshot: Snapshot): Promise<boolean> {
  const { mainline } = scope.job.commits;
  const { commit, createdAt } = snapshot.info;
  const maxAge =
    commit === mainline && !recipe.hasFailures?.(snapshot) ? REFRESH_ALWAYS_MS : REFRESH_MOVED_MS;
  return Date.now() - createdAt > maxAge || haveInputsChanged(scope, recipe.isInput, commit, mainline);
}

/** Git can run programs that a checkout names, so even this happens in a sandbox. */
async function warmUp(scope: Scope, copy: WorkFolders): Promise<void> {
  await using opened = await openCheckout(scope);
  const inSandbox = opened.sandbox.host.workspace;
  await rename(copy.workspace, inSandbox);
  await opened.workspace.warmUp();
  await rename(inSandbox, copy.workspace);
}

import type { Deps } from "../deps.ts";
import { lookUpRepository } from "../github/repositories.ts";
import { isServed } from "../policy/layers.ts";
import { isPolicyRepository } from "../policy/policy-file.ts";
import { inboxKeyOf } from "../run/origin.ts";
import type { InstallationTrigger } from "../run/trigger.ts";
import { installationOf, type Namespace, type Stamp, systemStamp } from "../store/memory-records.ts";
import { syncInstallation, syncSchedules } from "./schedules.ts";

const SWEEP_MS = 24 * 60 * 60_000;

/** Keeps what we store in step with an installation and its repositories. Safe to repeat. */
export async function followInstallation(
  { installationId, actor, event }: InstallationTrigger,
  deps: Deps,
): Promise<void> {
  const { config, store, github } = deps;
  if (event.kind === "policy pushed") {
    if (!isServed(config, event.repo.owner)) return;
    return isPolicyRepository(event.repo.name)
      ? syncInstallation(installationId, deps)
      : void (await syncSchedules(event.repo, deps));
  }
  const stamp: Stamp = { by: { kind: "person", name: actor }, at: new Date().toISOString() };

  if (event.kind === "renamed") {
    // It may have been renamed again since.
    await store.memories.namespaceOf(await lookUpRepository(github, event.repo), event.formerName);
    const subject = `repo/${event.formerName}/ to repo/${event.repo.owner}/${event.repo.name}/`;
    return store.audit.record({ ...stamp, action: "memory.moved", installationId, subject });
  }

  await purge({ installationId, repoId: event.kind === "deleted" ? event.repo.id : undefined, stamp }, deps);
  if (event.kind === "uninstalled") await store.installations.remove(installationId);
}

/**
 * Purges the repositories that have been out of their installation for a while. They may have been taken out by mistake, so
 * that waits. It asks GitHub, since no delivery names them when an installation goes from all repositories to selected ones.
 */
export async function purgeRemovedRepositories(
  deps: Deps<"store" | "github" | "mirrors" | "snapshots" | "timings">,
): Promise<void> {
  const { store, github, timings } = deps;
  const { absences } = store;
  await using _lease = await store.lease("absences");
  const lastSweep = (await absences.get("swept")) ?? 0;
  if (Date.now() - lastSweep < Math.min(SWEEP_MS, timings.removedRepositoryMs)) return;

  const repos = (await store.memories.namespaces()).filter((namespace) => namespace.scope === "repo");
  for (const installationId of new Set(repos.map(installationOf))) {
    // Nothing is concluded from an installation that does not answer, such as a suspended one.
    const present = installationId && (await github.repositoriesOf(installationId).catch(() => undefined));
    if (!present) continue;
    const presentIds = new Set(present.map(({ id }) => id));
    for (const { repoId } of repos.filter((namespace) => namespace.installationId === installationId)) {
      const key = `${installationId}:${repoId}`;
      const since = await absences.get(key);
      const isAbsent = !presentIds.has(repoId);
      const isDue = isAbsent && since !== undefined && Date.now() - since >= timings.removedRepositoryMs;
      if (isDue) await purge({ installationId, repoId, stamp: systemStamp() }, deps);
      if (isAbsent && since === undefined) await absences.set(key, Date.now());
      if (since !== undefined && (isDue || !isAbsent)) await absences.remove(key);
    }
  }
  await absences.set("swept", Date.now());
}

/** Removes all that is kept for one repository or, without `repoId`, for the whole installation. */
async function purge(
  { installationId, repoId, stamp }: { installationId: number; repoId?: number; stamp: Stamp },
  { store, mirrors, snapshots }: Deps<"store" | "github" | "mirrors" | "snapshots">,
): Promise<void> {
  // Runs first: a worker stops one that is gone, and stores nothing that it proposed.
  for (const id of await store.installations.runIds(installationId)) {
    const run = await store.runs.get(id);
    if (!run || (repoId ?? run.repository.id) !== run.repository.id) continue;
    await store.inboxes.remove(inboxKeyOf(run));
    await store.logs.remove(id);
    await store.diffs.keys.remove(id);
    await store.changes.keys.remove(id);
    await store.runs.remove(run);
    await store.blobs.prune(id);
    // Its job may be waiting for a slot.
    await store.queues.promoteRun(run);
  }

  const isPurged = (namespace: Namespace) =>
    installationOf(namespace) === installationId &&
    (repoId === undefined || (namespace.scope === "repo" && namespace.repoId === repoId));
  for (const namespace of (await store.memories.namespaces()).filter(isPurged)) {
    if (namespace.scope === "repo")
      await Promise.all([
        mirrors.remove(namespace.repoId),
        snapshots.removeRepository(namespace.repoId),
        store.planReports.remove(String(namespace.repoId)),
      ]);
    await store.memories.purge(namespace, stamp);
  }
}

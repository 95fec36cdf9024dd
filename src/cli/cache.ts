// `familiard cache`. Each worker has its own snapshots, so these work on the data folder of the machine that they run on.

import { readVariables, secretPathsOf } from "../config/environment.ts";
import { removeAtOnce, SnapshotCache, snapshotFolderOf } from "../environment/snapshot-cache.ts";
import { count } from "../text/plain.ts";
import { filesForServer } from "./operator-files.ts";
import { print, table } from "./output.ts";

type Options = { config?: string; json?: boolean };

export async function list(options: Options): Promise<void> {
  const { folder, found } = await findSnapshots(options);
  const iso = (ms: number) => new Date(ms).toISOString().replace(/\.\d+/, "");
  const snapshots = found.map(({ snapshot: { info }, usedAt, diskMb }) => ({
    repository: info.repository,
    commit: info.commit,
    diskMb: Math.ceil(diskMb),
    createdAt: iso(info.createdAt),
    usedAt: iso(usedAt),
  }));
  const rows = snapshots.map((each) => [
    each.repository,
    each.commit.slice(0, 7),
    `${each.diskMb} MB`,
    each.createdAt,
    each.usedAt,
  ]);
  print(options, snapshots, () =>
    rows.length > 0
      ? table([["REPOSITORY", "COMMIT", "DISK", "MADE", "LAST USED"], ...rows])
      : `There is no snapshot in ${folder}.`,
  );
}

export async function clear(repository: string | undefined, options: Options): Promise<void> {
  if (repository !== undefined && !/^[\w.-]+\/[\w.-]+$/.test(repository))
    throw new Error(`Expected OWNER/REPO, not "${repository}". Without it, every snapshot is removed.`);
  const { found } = await findSnapshots(options);
  const chosen = found.filter(
    ({ snapshot }) => !repository || snapshot.info.repository.toLowerCase() === repository.toLowerCase(),
  );
  for (const { snapshot } of chosen) await removeAtOnce(snapshot.folder);
  print(options, { removed: chosen.length }, () => `Removed ${count(chosen.length, "snapshot")}.`);
}

async function findSnapshots(options: Options) {
  const { envFile } = await filesForServer(options.config);
  const [dataDir = ""] = secretPathsOf(await readVariables(envFile));
  const folder = snapshotFolderOf({ FAMILIARD_DATA_DIR: dataDir });
  return { folder, found: await new SnapshotCache({ folder, limitMb: Number.POSITIVE_INFINITY }).list() };
}

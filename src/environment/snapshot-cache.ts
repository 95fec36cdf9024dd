import { setMaxListeners } from "node:events";
import { readdir, rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KeyedMutex } from "../host/concurrency.ts";
import { removeTree } from "../host/folders.ts";
import type { Log } from "../host/log.ts";
import { type AddedFolders, type SetupRecord, Snapshot, type WorkFolders } from "./snapshot.ts";

const MAX_AGE_MS = 24 * 60 * 60_000;

/** `key` is a hash of all that shapes a snapshot. `repository` is the name, for people. */
export type SnapshotId = { repoId: number; repository: string; key: string };

/** A snapshot that is not removed until this is disposed of. */
export type Pinned = { snapshot: Snapshot } & AsyncDisposable;

type BackgroundTask = (signal: AbortSignal) => Promise<void>;

type Options = {
  folder: string;
  limitMb: number;
  /** How long background work waits. Without it, there is none: the cache lasts only as long as one run. */
  delayMs?: number;
  log?: Pick<Log, "info" | "warn">;
};

export function snapshotFolderOf({ FAMILIARD_DATA_DIR }: { FAMILIARD_DATA_DIR: string }): string {
  return join(FAMILIARD_DATA_DIR, "snapshots");
}

/** One worker's snapshots, as `REPO_ID/KEY-TIME`. It keeps the newest of each key, and evicts the least recently used. */
export class SnapshotCache implements AsyncDisposable {
  readonly #options: Options;
  readonly #pins = new Map<string, number>();
  readonly #building = new KeyedMutex<string>();
  /** The folders that `tidy` would have removed, had they not been in use. */
  readonly #overdue = new Set<string>();
  readonly #waiting = new Map<string, BackgroundTask>();
  readonly #background = new Map<string, Promise<void>>();
  readonly #stop = new AbortController();

  constructor(options: Options) {
    this.#options = options;
    setMaxListeners(0, this.#stop.signal);
  }

  /** The newest snapshot for `id`, unless it is more than a day old. */
  async find({ repoId, key }: SnapshotId): Promise<Pinned | undefined> {
    const parent = join(this.#options.folder, String(repoId));
    const names = (await readdir(parent).catch(() => [])).filter((name) => name.startsWith(`${key}-`));
    for (const name of names.sort().reverse()) {
      const folder = join(parent, name);
      const unpin = this.#pin(folder);
      const snapshot = await Snapshot.open(folder);
      if (snapshot && !isExpired(snapshot)) {
        await snapshot.markUsed().catch(() => {});
        return { snapshot, [Symbol.asyncDispose]: unpin };
      }
      await unpin();
    }
    return undefined;
  }

  async add(
    id: SnapshotId,
    from: WorkFolders & AddedFolders,
    how: "move" | "copy",
    record: SetupRecord,
  ): Promise<Pinned> {
    const folder = join(this.#options.folder, String(id.repoId), `${id.key}-${Date.now()}`);
    const unpin = this.#pin(folder);
    try {
      const snapshot = await Snapshot.create(folder, from, how, { ...record, repository: id.repository });
      return { snapshot, [Symbol.asyncDispose]: unpin };
    } catch (error) {
      await unpin();
      await removeTree(folder);
      throw error;
    }
  }

  /** Runs that all find a snapshot missing take turns, so that the first builds it for the rest. */
  exclusively<T>({ key }: SnapshotId, task: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.#building.run(key, task, signal);
  }

  /** Does some work off any run's critical path. Tasks of one name take turns, and of those that wait only the last is done. */
  inBackground(name: string, task: BackgroundTask): void {
    const { delayMs, log } = this.#options;
    const { signal } = this.#stop;
    if (delayMs === undefined || signal.aborted) return;
    this.#waiting.set(name, task);
    if (this.#background.has(name)) return;

    const runLatest = async () => {
      await sleep(delayMs, undefined, { signal });
      const latest = this.#waiting.get(name);
      this.#waiting.delete(name);
      await latest?.(signal);
    };
    const done = runLatest()
      .catch((err) => void (signal.aborted || log?.warn({ err }, "Could not prepare a snapshot")))
      .finally(() => {
        this.#background.delete(name);
        const next = this.#waiting.get(name);
        if (next) this.inBackground(name, next);
      });
    this.#background.set(name, done);
  }

  /** How many of `wanted` spare copies fit beside a snapshot. */
  sparesFor({ info }: Snapshot, wanted: number): number {
    return Math.min(wanted, Math.floor((this.#options.limitMb - info.downloadsMb) / info.sizeMb) - 1);
  }

  async discard(snapshot: Snapshot, why: string): Promise<void> {
    this.#options.log?.warn({ repository: snapshot.info.repository, why }, "Threw away a damaged snapshot");
    await removeAtOnce(snapshot.folder);
  }

  /** Most recently used first. */
  async list() {
    const snapshots = (await Promise.all((await this.#folders()).map(Snapshot.open))).filter(
      (each) => each !== undefined,
    );
    const listed = await Promise.all(
      snapshots.map(async (snapshot) => ({ snapshot, ...(await snapshot.usage()) })),
    );
    return listed.sort((a, b) => b.usedAt - a.usedAt);
  }

  async removeRepository(repoId: number): Promise<void> {
    await removeAtOnce(join(this.#options.folder, String(repoId)));
  }

  /** For the start of a process: removes what the last one left unfinished. */
  async recover(): Promise<void> {
    for (const folder of await this.#folders()) {
      const snapshot = await Snapshot.open(folder);
      if (!snapshot) this.#options.log?.warn({ folder }, "Threw away a snapshot that was half written");
      await (snapshot ? snapshot.removeCopies() : removeTree(folder));
    }
  }

  /** Removes the snapshots that are too old or have been replaced, and then those past the limit. None that is in use goes. */
  async tidy(): Promise<void> {
    const { limitMb, log } = this.#options;
    const all = await this.list();
    const keyOf = ({ folder }: Snapshot) => basename(folder).replace(/-\d+$/, "");
    const isReplaced = (snapshot: Snapshot) =>
      all.some(
        (other) =>
          keyOf(other.snapshot) === keyOf(snapshot) &&
          other.snapshot.info.createdAt > snapshot.info.createdAt,
      );

    let totalMb = 0;
    for (const { snapshot, diskMb } of all) {
      const isWanted = !isExpired(snapshot) && !isReplaced(snapshot);
      const stays = isWanted && totalMb + diskMb <= limitMb;
      if (stays || this.#pins.has(snapshot.folder)) {
        if (!stays) this.#overdue.add(snapshot.folder);
        if (isWanted) totalMb += diskMb;
        continue;
      }
      const fields = { repository: snapshot.info.repository, diskMb: Math.ceil(diskMb), limitMb };
      if (isWanted)
        log?.info(fields, "Evicted a snapshot, since the cache is full. Its size is cache.disk_mb");
      await removeAtOnce(snapshot.folder);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stop.abort();
    await Promise.all(this.#background.values());
  }

  #pin(folder: string): () => Promise<void> {
    this.#pins.set(folder, (this.#pins.get(folder) ?? 0) + 1);
    return async () => {
      const left = (this.#pins.get(folder) ?? 0) - 1;
      if (left > 0) return void this.#pins.set(folder, left);
      this.#pins.delete(folder);
      if (this.#overdue.delete(folder)) this.inBackground("tidy", () => this.tidy());
    };
  }

  async #folders(): Promise<string[]> {
    const { folder } = this.#options;
    const within = async (parent: string) =>
      (await readdir(parent).catch(() => [])).map((name) => join(parent, name));
    return (await Promise.all((await within(folder)).map(within))).flat();
  }
}

function isExpired({ info }: Snapshot): boolean {
  return Date.now() - info.createdAt > MAX_AGE_MS;
}

/** Removing many files takes a while. Under another name, nobody finds what is left of them meanwhile. */
export async function removeAtOnce(folder: string): Promise<void> {
  const aside = join(dirname(folder), `removed-${crypto.randomUUID()}`);
  await rename(folder, aside).then(
    () => removeTree(aside),
    () => {},
  );
}

// Large things that belong to a run: its bundles and diffs. Redis keeps only their keys, and where each one is.

import { createHash, randomUUID } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Redis } from "ioredis";
import type { S3Settings } from "../../config/environment.ts";
import { messageOf } from "../../host/errors.ts";
import { PermanentError, TransientError } from "../../run/errors.ts";
import { DAY_SECONDS } from "../documents.ts";
import type { BlobBackend } from "./backend.ts";
import { fileBackend } from "./files.ts";
import { redisBackend } from "./redis.ts";

/** The blob store is down or full. */
export class BlobStoreUnavailable extends TransientError {
  constructor(location: string | null, cause: unknown) {
    super(`The blob store failed (${location}): ${messageOf(cause)}`, { cause });
  }
}

export class DamagedBlob extends PermanentError {}

/** Where new blobs go. `location` is `redis`, `data folder`, or a `file:` or `s3:` URL. */
export type BlobSettings = { location: string; dataDir: string; s3?: S3Settings };

/** The keys that a run still names, or `all` while it is under way and may be about to name any. */
export type KeysInUse = (runId: string) => Promise<string[] | "all">;

/** The runs that have blobs, each with the time at which to look whether it still needs them. */
const OWNERS = "familiard:blob-owners";

/** Maps a run's keys to their locations. So a blob can still be read, and removed, after the operator has chosen another. */
const indexOf = (runId: string) => `familiard:blobs-of:${runId}`;

export class Blobs {
  readonly #redis: Redis;
  readonly #settings: BlobSettings;
  readonly #keysInUse: KeysInUse;
  readonly #backends = new Map<string, Promise<BlobBackend>>();

  constructor(redis: Redis, settings: BlobSettings, keysInUse: KeysInUse) {
    this.#redis = redis;
    this.#settings = settings;
    this.#keysInUse = keysInUse;
  }

  /** Returns the new blob's key, which ends with its checksum. */
  async put(runId: string, content: Blob): Promise<string> {
    const hash = createHash("sha256");
    for await (const chunk of content.stream()) hash.update(chunk);
    const key = `${runId}/${randomUUID().slice(0, 8)}-${hash.digest("hex")}`;
    await this.putAs(key, content);
    return key;
  }

  /** Stores a blob under a key that `put` once gave it. */
  async putAs(key: string, content: Blob): Promise<void> {
    const [runId = ""] = key.split("/");
    const { location } = this.#settings;
    // First, so that a blob which a dying process leaves half written is removed too.
    await this.#redis.multi().hset(indexOf(runId), key, location).zadd(OWNERS, Date.now(), runId).exec();
    try {
      await (await this.#backendAt(location)).put(key, content);
    } catch (error) {
      await this.#remove(runId, key, location).catch(() => {});
      throw error instanceof PermanentError ? error : new BlobStoreUnavailable(location, error);
    }
  }

  /** The runs that may have blobs. */
  owners(): Promise<string[]> {
    return this.#redis.zrange(OWNERS, "0", "-1");
  }

  keysOf(runId: string): Promise<string[]> {
    return this.#redis.hkeys(indexOf(runId));
  }

  /** Throws `DamagedBlob` at the end, if what was read is not what was stored. */
  async *read(key: string): AsyncGenerator<Uint8Array> {
    const [runId = ""] = key.split("/");
    const location = await this.#redis.hget(indexOf(runId), key);
    const hash = createHash("sha256");
    try {
      for await (const chunk of location ? (await this.#backendAt(location)).read(key) : []) {
        hash.update(chunk);
        yield chunk;
      }
    } catch (error) {
      throw new BlobStoreUnavailable(location, error);
    }
    if (!key.endsWith(hash.digest("hex")))
      throw new DamagedBlob(`What was stored for run ${runId} is damaged, or missing from the blob store.`);
  }

  /** Removes the blobs that a run no longer names. What cannot be removed now is left for `sweep`. */
  async prune(runId: string): Promise<void> {
    // Listed before the run is read: a blob that it stores after that is not among them.
    const stored = Object.entries(await this.#redis.hgetall(indexOf(runId)));
    const inUse = stored.length > 0 ? await this.#keysInUse(runId) : [];
    const unused = inUse === "all" ? [] : stored.filter(([key]) => !inUse.includes(key));
    const removals = await Promise.allSettled(
      unused.map(([key, location]) => this.#remove(runId, key, location)),
    );
    const waitMs = removals.some(({ status }) => status === "rejected") ? 0 : DAY_SECONDS * 1000;
    await this.#redis.eval(RESCHEDULE, 2, OWNERS, indexOf(runId), runId, Date.now() + waitMs);
  }

  /** Prunes each run that is due, and so removes the blobs of those that have expired. */
  async sweep(): Promise<void> {
    for (const runId of await this.#redis.zrangebyscore(OWNERS, 0, Date.now())) await this.prune(runId);
  }

  /** Writes, reads and removes a blob, and looks for it again. Returns where that was. */
  async probe(): Promise<string> {
    const { location } = this.#settings;
    const runId = `probe-${randomUUID()}`;
    try {
      const key = await this.put(runId, new Blob([runId]));
      for await (const _ of this.read(key));
      const backend = await this.#backendAt(location);
      try {
        await backend.remove(key);
        for await (const _ of backend.read(key)) throw new Error("A blob is still there after its removal");
      } catch (error) {
        throw new BlobStoreUnavailable(location, error);
      }
      return location;
    } finally {
      await this.prune(runId);
    }
  }

  async #remove(runId: string, key: string, location: string): Promise<void> {
    await (await this.#backendAt(location)).remove(key);
    await this.#redis.hdel(indexOf(runId), key);
  }

  #backendAt(location: string): Promise<BlobBackend> {
    const open = async () => {
      if (location === "redis") return redisBackend(this.#redis);
      if (location === "data folder") return fileBackend(join(this.#settings.dataDir, "blobs"));
      if (location.startsWith("file:")) return fileBackend(fileURLToPath(location));
      // AWS's client is large.
      const { s3Backend } = await import("./s3.ts");
      return s3Backend(new URL(location), this.#settings.s3 ?? {});
    };
    const backend = this.#backends.get(location) ?? open();
    this.#backends.set(location, backend);
    return backend;
  }
}

const RESCHEDULE = `
  if redis.call("EXISTS", KEYS[2]) == 0 then return redis.call("ZREM", KEYS[1], ARGV[1]) end
  return redis.call("ZADD", KEYS[1], ARGV[2], ARGV[1])`;

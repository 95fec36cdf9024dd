import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import type { Redis } from "ioredis";
import { TransientError } from "../run/errors.ts";
import { RETENTION_SECONDS } from "./documents.ts";

const CHUNK_BYTES = 1024 * 1024;

/** Redis rounds each chunk up by as much as a quarter. */
const OVERHEAD = 1.25;

/** What a bundle must leave free, so that deliveries can still be stored. */
const RESERVE_BYTES = 1024 * 1024;

/** A bundle does not fit under Redis's `maxmemory`. Unless `mayFitLater`, it would not fit in an empty one either. */
export class NoRoom extends TransientError {
  readonly mayFitLater: boolean;

  constructor(mayFitLater: boolean) {
    super("Redis has no room for the work.");
    this.mayFitLater = mayFitLater;
  }
}

const keyOf = (bundle: string) => `familiard:bundle:${bundle}`;

/** The set of a run's bundles, with those that a dying worker left unfinished. */
export const bundleListKey = (runId: string) => `familiard:bundles-of:${runId}`;

/** Runs' git bundles. They are stored in chunks, so that none is ever whole in this process's memory. */
export class Bundles {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Stores the file at `path` under a new id, which it returns. If that fails, no part of it stays. */
  async save(runId: string, path: string): Promise<string> {
    await this.#checkRoom((await stat(path)).size);
    const bundle = `${runId}:${randomUUID().slice(0, 8)}`;
    try {
      await this.#redis
        .multi()
        .sadd(bundleListKey(runId), bundle)
        .expire(bundleListKey(runId), RETENTION_SECONDS)
        .exec();
      let index = 0;
      for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
        // By index, because a command is sent again after a lost connection.
        await this.#redis.hset(keyOf(bundle), index, chunk);
        await this.#redis.expire(keyOf(bundle), RETENTION_SECONDS);
        index += 1;
      }
      return bundle;
    } catch (error) {
      await this.remove(bundle);
      throw error;
    }
  }

  async copyTo(bundle: string, path: string): Promise<void> {
    await writeFile(path, this.chunks(bundle));
  }

  async remove(bundle: string): Promise<void> {
    await this.#redis.unlink(keyOf(bundle));
  }

  async removeAll(runId: string): Promise<void> {
    const bundles = await this.#redis.smembers(bundleListKey(runId));
    if (bundles.length > 0) await this.#redis.unlink(...bundles.map(keyOf), bundleListKey(runId));
  }

  /** Filling Redis to find out would make it refuse everyone's deliveries meanwhile. */
  async #checkRoom(bytes: number): Promise<void> {
    const info = await this.#redis.info("memory");
    const figure = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(info)?.[1] ?? 0);
    const limit = figure("maxmemory");
    const needed = bytes * OVERHEAD + RESERVE_BYTES;
    if (limit > 0 && figure("used_memory") + needed > limit) throw new NoRoom(needed < limit);
  }

  async *chunks(bundle: string): AsyncGenerator<Buffer> {
    for (let index = 0; ; index += 1) {
      const chunk = await this.#redis.hgetBuffer(keyOf(bundle), String(index));
      if (chunk === null) return;
      yield chunk;
    }
  }
}

import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import type { Redis } from "ioredis";
import type { Run } from "../run/run.ts";
import { RETENTION_SECONDS } from "./documents.ts";

const CHUNK_BYTES = 1024 * 1024;

/** Runs' git bundles, in chunks so that none is ever whole in our memory. Each start of a run has its own. */
export class Bundles {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Returns the bundle's id. */
  async save(run: Run, path: string): Promise<string> {
    const bundle = `${run.id}:${run.starts}`;
    let index = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
      // By index, because a command is sent again after a lost connection.
      await this.#redis.hset(keyOf(bundle), index, chunk);
      await this.#redis.expire(keyOf(bundle), RETENTION_SECONDS);
      index += 1;
    }
    return bundle;
  }

  async copyTo(bundle: string, path: string): Promise<void> {
    await writeFile(path, this.#chunks(bundle));
  }

  /** Also those of its earlier starts. */
  async remove({ id, starts }: Run): Promise<void> {
    for (let start = 1; start <= starts; start += 1) await this.#redis.unlink(keyOf(`${id}:${start}`));
  }

  async *#chunks(bundle: string): AsyncGenerator<Buffer> {
    for (let index = 0; ; index += 1) {
      const chunk = await this.#redis.hgetBuffer(keyOf(bundle), String(index));
      if (chunk === null) return;
      yield chunk;
    }
  }
}

function keyOf(bundle: string): string {
  return `familiard:bundle:${bundle}`;
}

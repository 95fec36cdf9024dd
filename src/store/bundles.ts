import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import type { Redis } from "ioredis";
import { RETENTION_SECONDS } from "./documents.ts";
import type { Run } from "./run.ts";

const CHUNK_BYTES = 1024 * 1024;

/** Runs' git bundles, in chunks so that none is ever whole in our memory. Each start of a run has its own. */
export class Bundles {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async save(run: Run, path: string): Promise<void> {
    let index = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
      // By index, because a command is sent again after a lost connection.
      await this.#redis.hset(keyOf(run), index, chunk);
      await this.#redis.expire(keyOf(run), RETENTION_SECONDS);
      index += 1;
    }
  }

  async copyTo(run: Run, path: string): Promise<void> {
    await writeFile(path, this.#chunks(run));
  }

  /** Also those of its earlier starts. */
  async remove({ id, starts }: Run): Promise<void> {
    for (let start = 1; start <= starts; start += 1) await this.#redis.unlink(keyOf({ id, starts: start }));
  }

  async *#chunks(run: Run): AsyncGenerator<Buffer> {
    for (let index = 0; ; index += 1) {
      const chunk = await this.#redis.hgetBuffer(keyOf(run), String(index));
      if (chunk === null) return;
      yield chunk;
    }
  }
}

function keyOf({ id, starts }: Pick<Run, "id" | "starts">): string {
  return `familiard:bundle:${id}:${starts}`;
}

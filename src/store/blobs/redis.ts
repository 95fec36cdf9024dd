import type { Redis } from "ioredis";
import { PermanentError } from "../../run/errors.ts";
import type { BlobBackend } from "./backend.ts";

const CHUNK_BYTES = 1024 * 1024;

/** Redis rounds each chunk up by as much as a quarter. */
const OVERHEAD = 1.25;

/** What a blob must leave free, so that deliveries can still be stored. */
const RESERVE_BYTES = 1024 * 1024;

const REMEDY = "The operator can raise maxmemory, or set FAMILIARD_BLOB_URL.";

/** Keeps each blob in chunks, so that none is ever whole in this process's memory. */
export function redisBackend(redis: Redis): BlobBackend {
  const hashOf = (key: string) => `familiard:blob:${key}`;
  return {
    async put(key, content) {
      // Filling Redis to find out would make it refuse everyone's deliveries meanwhile.
      const info = await redis.info("memory");
      const figure = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(info)?.[1] ?? 0);
      const [limit, used] = [figure("maxmemory") || Number.POSITIVE_INFINITY, figure("used_memory")];
      const size = content.size * OVERHEAD;
      // To wait for room that cannot come would hold a worker for ever.
      if (size > Math.max(limit, used))
        throw new PermanentError(`The work is larger than all of Redis's maxmemory. ${REMEDY}`);
      if (used + size + RESERVE_BYTES > limit) throw new Error(`Redis has no room. ${REMEDY}`);

      // By index, because a command is sent again after a lost connection.
      for (let index = 0; index * CHUNK_BYTES < content.size; index += 1) {
        const chunk = content.slice(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
        await redis.hset(hashOf(key), index, Buffer.from(await chunk.arrayBuffer()));
      }
    },
    read: (key) => readChunks(redis, hashOf(key)),
    remove: async (key) => void (await redis.unlink(hashOf(key))),
  };
}

export async function* readChunks(redis: Redis, hash: string): AsyncGenerator<Buffer> {
  for (let index = 0; ; index += 1) {
    const chunk = await redis.hgetBuffer(hash, String(index));
    if (chunk === null) return;
    yield chunk;
  }
}

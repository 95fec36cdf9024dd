// Copies the store while it is in use. Redis has no snapshot that every host allows, so keys are read one after another. Each holds
// a whole thing, such as a run or a repository's memory. What must agree between keys is left out, and `restore` derives it again.

import { randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import type { Redis } from "ioredis";
import { type Blobs, DamagedBlob } from "../blobs/blobs.ts";
import { FORMAT } from "../migrations/migrate.ts";
import type { Queues } from "../queues.ts";
import { BACKUP_VERSION, type BackupRecord, type KeyType, keyType, RUN_PREFIX } from "./records.ts";

const LEFT_OUT = [
  /^familiard:(queue|schedules|runs|runs-with|runs-from|repositories-named|audit):/, // Derived
  /^familiard:installation:\d+:(queued|slot-)/, // Derived
  /^familiard:(blob:|blobs-of:|blob-owners$)/, // Copied with their run, wherever they are kept
  /^familiard:(lease:|session:|(format|workers|ready|restoring)$)/, // Of this server and this moment
];

const PAGE = 500;
const BLOB_PART_BYTES = 1024 * 1024;

export type Parts = { redis: Redis; blobs: Blobs; queues: Queues };

/** `onDamaged` is called for a run whose blob cannot be read. The rest is still copied. */
export async function* backUp(parts: Parts): AsyncGenerator<BackupRecord> {
  const { redis, blobs, queues } = parts;
  yield {
    kind: "start",
    version: BACKUP_VERSION,
    format: FORMAT,
    id: randomUUID(),
    at: new Date().toISOString(),
  };
  // First, since a trigger that is gone has become a run.
  for (const trigger of await queues.pendingTriggers()) yield { kind: "trigger", trigger };

  for await (const found of redis.scanStream({ match: "familiard:*", count: PAGE })) {
    const keys: string[] = found.filter((key: string) => !LEFT_OUT.some((pattern) => pattern.test(key)));
    for (const records of await Promise.all(keys.map((key) => openKey(redis, key)))) yield* records;
  }
  const damaged = new Set<string>();
  for (const runId of await blobs.owners()) yield* withBlobs(runId, parts, (id) => damaged.add(id));
  yield { kind: "end", damaged: damaged.size > 0 ? [...damaged] : undefined };
}

/** A run is read again with its blobs, since it may have published one and stored another meanwhile. */
async function* withBlobs(
  runId: string,
  parts: Parts,
  onDamaged: (runId: string) => void,
): AsyncGenerator<BackupRecord> {
  const { redis, blobs } = parts;
  const keys = [RUN_PREFIX, "familiard:diff:", "familiard:change:"].map((prefix) => prefix + runId);
  const documents = await redis.mget(keys);
  for (const key of keys) yield* await openKey(redis, key, documents[keys.indexOf(key)]);

  // Any other is still being written, or about to be removed.
  const named = new Set(documents.join().match(new RegExp(`${runId}/[\\da-f]{8}-[\\da-f]{64}`, "g")));
  for (const key of named) {
    const bytes = await buffer(blobs.read(key)).catch((error) =>
      error instanceof DamagedBlob ? undefined : Promise.reject(error),
    );
    if (bytes) yield* partsOf(key, bytes);
    else if ((await redis.mget(keys)).join() !== documents.join())
      return yield* withBlobs(runId, parts, onDamaged);
    // A run still names the bundle that it has pushed.
    else if ((await blobs.keysOf(runId)).includes(key)) onDamaged(runId);
  }
}

function* partsOf(key: string, bytes: Buffer): Generator<BackupRecord> {
  for (let start = 0, isLast = false; !isLast; start += BLOB_PART_BYTES) {
    isLast = start + BLOB_PART_BYTES >= bytes.length;
    yield { kind: "blob", key, bytes: bytes.toString("base64", start, start + BLOB_PART_BYTES), isLast };
  }
}

/** The records of a key, or none if it is gone. `text` is a string's value, if that has been read already. */
async function openKey(
  redis: Redis,
  key: string,
  text?: string | null,
): Promise<AsyncGenerator<BackupRecord>> {
  const [found, ttl] = await Promise.all([redis.type(key), redis.pttl(key)]);
  const { data: type } = keyType.safeParse(found);
  const expiresAt = ttl > 0 ? Date.now() + ttl : undefined;
  const known = type === "string" && text === undefined ? await redis.get(key) : text;

  return (async function* () {
    if (!type) return;
    let isFirst = true;
    for await (const values of type === "string" ? [known ? [known] : []] : valuesOf(redis, key, type)) {
      if (values.length > 0) yield { kind: "key", key, type, values, isFirst, expiresAt };
      isFirst &&= values.length === 0;
    }
  })();
}

async function* valuesOf(redis: Redis, key: string, type: KeyType): AsyncGenerator<string[]> {
  if (type === "hash") yield Object.entries(await redis.hgetall(key)).flat();
  if (type === "list") yield await redis.lrange(key, 0, -1);
  if (type === "set") yield* redis.sscanStream(key, { count: PAGE });
  // ZSCAN gives each member before its score, and ZADD wants it after.
  if (type === "zset")
    for await (const pairs of redis.zscanStream(key, { count: PAGE })) yield pairs.toReversed();
  if (type !== "stream") return;
  for (let from = "-"; ; ) {
    const entries = await redis.xrange(key, from, "+", "COUNT", PAGE);
    for (const [id, fields] of entries) yield [id, ...fields];
    if (entries.length < PAGE) return;
    from = `(${entries.at(-1)?.[0]}`;
  }
}

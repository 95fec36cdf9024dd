// Brings a store of an older format up to date, at start-up. Only this folder knows those formats.
// Each step is safe to repeat, so the next start finishes a migration that was killed.

import { blob } from "node:stream/consumers";
import type { Redis } from "ioredis";
import type { Log } from "../../host/log.ts";
import { candidateOf, isSettled, type Run } from "../../run/run.ts";
import type { Blobs } from "../blobs/blobs.ts";
import { readChunks } from "../blobs/redis.ts";
import { transact } from "../documents.ts";
import type { Inboxes } from "../inboxes.ts";
import type { TakeLease } from "../lease.ts";
import { indexCommands } from "../run-index.ts";
import { inboxFromFormat1, runFromFormat1, sumUsageByMonth } from "./format-1.ts";
import { runFromFormat2 } from "./format-2.ts";

const FORMAT_KEY = "familiard:format";
export const FORMAT = "3";

/** While a migration is under way the key says so, and no older familiard starts. */
const OLDER_FORMAT = /^([12])(-to-[23])?$/;

/** Marks an empty store with our format, and refuses one that is newer. Returns the older format that it has, if any. */
export async function checkFormat(redis: Redis): Promise<string | undefined> {
  await redis.set(FORMAT_KEY, FORMAT, "NX");
  const found = (await redis.get(FORMAT_KEY)) ?? "";
  const older = OLDER_FORMAT.exec(found)?.[1];
  if (older || found === FORMAT) return older;
  throw new Error(
    `The store has format version ${found}, and this familiard reads version ${FORMAT}. Upgrade familiard, or give it an empty Redis database.`,
  );
}

type Options = { inboxes: Inboxes; blobs: Blobs; lease: TakeLease; log: Log };

export async function migrate(redis: Redis, { inboxes, blobs, lease, log }: Options): Promise<void> {
  await using _lease = await lease("upgrade");
  const from = await checkFormat(redis);
  if (!from) return;
  // While the operator can still go back to the older version.
  await blobs.probe();
  await redis.set(FORMAT_KEY, `${from}-to-${FORMAT}`);
  log.info(`Migrating the store from format ${from} to ${FORMAT}`);

  // A store of format 2 can still hold records of format 1, which it converted as it read them.
  for await (const { value, replace } of documents(redis, "inbox")) await replace(inboxFromFormat1(value));
  for await (const { value, replace } of documents(redis, "write"))
    if (value === "attempted") await replace(0);
  const released: Run[] = [];
  for await (const { value, replace } of documents(redis, "run")) {
    const run = runFromFormat2(runFromFormat1(value));
    const candidate = candidateOf(run);
    // Formats 1 and 2 kept each bundle in a hash. That of work which was pushed is gone.
    const hash = `familiard:bundle:${candidate?.bundle}`;
    if (candidate && (await redis.exists(hash)))
      candidate.bundle = await blobs.put(run.id, await blob(readChunks(redis, hash)));
    await transact(redis, indexCommands(undefined, run));
    await replace(run);
    // At once, so that Redis needs room for a second copy of only one bundle.
    await redis.del(hash);
    if (run.releasedBy && !isSettled(run)) released.push(run);
  }
  for (const kind of ["diff", "change"])
    for await (const { id, value, replace } of documents(redis, kind))
      if (typeof value !== "string") await replace(await blobs.put(id, new Blob([JSON.stringify(value)])));
  for await (const keys of redis.scanStream({ match: "familiard:bundle*" }))
    if (keys.length > 0) await redis.unlink(keys);

  // Format 1 could leave a release half done.
  for (const run of released) await inboxes.resume(run);
  if (from === "1") await sumUsageByMonth(redis);
  await redis.set(FORMAT_KEY, FORMAT);
  log.info(`The store has format ${FORMAT}`);
}

/** Each document of a kind. One that is replaced keeps its time to live. */
async function* documents(redis: Redis, kind: string) {
  const prefix = `familiard:${kind}:`;
  for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 500 }))
    for (const key of keys) {
      const json = await redis.get(key);
      const replace = (value: unknown) => redis.set(key, JSON.stringify(value), "KEEPTTL", "XX");
      if (json) yield { id: key.slice(prefix.length), value: JSON.parse(json), replace };
    }
}

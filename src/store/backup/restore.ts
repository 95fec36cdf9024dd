// Puts a backup into a store that holds nothing yet, and derives what `backup` left out.

import { type RedisCommand, transact } from "../documents.ts";
import type { Inboxes } from "../inboxes.ts";
import { FORMAT } from "../migrations/migrate.ts";
import { indexCommands } from "../run-index.ts";
import type { Runs } from "../runs.ts";
import type { Parts } from "./backup.ts";
import { BACKUP_VERSION, type BackupRecord, Tally } from "./records.ts";

/** Has the id of a backup whose restore has begun, so that one which was cut off is repeated before the store is used. */
const RESTORING = "familiard:restoring";

const ADD = { string: "SET", hash: "HSET", list: "RPUSH", set: "SADD", zset: "ZADD", stream: "XADD" };
const COMMANDS_AT_ONCE = 200;
/** An even number, since the arguments for a hash come in pairs. */
const ARGUMENTS_AT_ONCE = 1000;

type Store = Parts & { runs: Runs; inboxes: Inboxes };

/** `read` gives the backup's records, each time that it is called. Nothing is written unless all of them can be read. */
export async function restore(read: () => AsyncIterable<BackupRecord>, store: Store) {
  const { redis, runs, queues, blobs } = store;
  const { start, tally, damaged } = await check(read());
  const hasData =
    (await runs.page({ limit: 1 })).items.length > 0 || (await redis.xlen("familiard:audit")) > 0;
  if (hasData && (await redis.get(RESTORING)) !== start.id)
    throw new Error(
      "This store already has runs or memory, and nothing was changed. Restore into an empty Redis database, or a new data folder.",
    );

  await blobs.probe();
  await redis.set(RESTORING, start.id);
  const triggers = await write(read(), store);
  for (const id of tally.runIds) await resume(id, store);
  for (const trigger of triggers) await queues.addTrigger(trigger, 0);
  await redis.del(RESTORING);
  return { at: start.at, damaged, ...tally.toJSON() };
}

export async function checkNotHalfRestored(redis: Parts["redis"]): Promise<void> {
  if (await redis.exists(RESTORING))
    throw new Error(
      "A restore into this store has not finished. Run familiard restore again, with the same backup.",
    );
}

async function check(records: AsyncIterable<BackupRecord>) {
  const tally = new Tally();
  let start: Extract<BackupRecord, { kind: "start" }> | undefined;
  let damaged: string[] | undefined;
  for await (const record of records) {
    if (record.kind === "start") start = record;
    if (start && (start.version !== BACKUP_VERSION || start.format !== FORMAT))
      throw new Error("A newer familiard made this backup. Upgrade, and restore it again.");
    damaged = record.kind === "end" ? (record.damaged ?? []) : undefined;
    tally.add(record);
  }
  if (!start || !damaged) throw new Error("The backup is not whole, so nothing was restored.");
  return { start, tally, damaged };
}

/** Returns the triggers, which must wait until all else is there. */
async function write(records: AsyncIterable<BackupRecord>, { redis, blobs }: Store) {
  const triggers = [];
  const commands: RedisCommand[] = [];
  const parts: Buffer<ArrayBuffer>[] = [];
  const flush = async () => {
    const error = (await transact(redis, commands.splice(0)))?.find(([error]) => error)?.[0];
    if (error) throw error;
  };

  for await (const record of records) {
    if (record.kind === "trigger") triggers.push(record.trigger);
    if (record.kind === "key") commands.push(...commandsFor(record));
    // A blob whose run is not there yet would be swept away.
    if (commands.length >= (record.kind === "key" ? COMMANDS_AT_ONCE : 1)) await flush();
    if (record.kind !== "blob") continue;
    parts.push(Buffer.from(record.bytes, "base64"));
    if (record.isLast) await blobs.putAs(record.key, new Blob(parts.splice(0)));
  }
  return triggers;
}

function commandsFor({ key, type, values, isFirst, expiresAt }: Extract<BackupRecord, { kind: "key" }>) {
  const commands: RedisCommand[] = isFirst ? [["DEL", key]] : [];
  for (let start = 0; start < values.length; start += ARGUMENTS_AT_ONCE)
    commands.push([ADD[type], key, ...values.slice(start, start + ARGUMENTS_AT_ONCE)]);
  return expiresAt ? [...commands, ["PEXPIREAT", key, expiresAt]] : commands;
}

/** Indexes a run, and queues it if it was unfinished. */
async function resume(id: string, { redis, runs, inboxes, queues }: Store): Promise<void> {
  const run = await runs.get(id);
  if (!run) return;
  await transact(redis, indexCommands(undefined, run));
  await inboxes.restore(run);
  // As if its worker had died.
  if (run.state === "running") await queues.addRun(run, 0);
}

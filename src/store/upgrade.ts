import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Timings } from "../config/timings.ts";
import { messageOf } from "../host/errors.ts";
import type { Log } from "../host/log.ts";
import { candidateOf, isActive, isSettled, type Run } from "../run/run.ts";
import { bundleListKey } from "./bundles.ts";
import { RETENTION_SECONDS, transact } from "./documents.ts";
import { bundleIdsOf, convertInbox, convertRun } from "./format-1.ts";
import type { Inboxes } from "./inboxes.ts";
import type { TakeLease } from "./lease.ts";
import { QUEUE_PREFIX } from "./queues.ts";
import { indexCommands } from "./run-index.ts";
import { Spending } from "./spending.ts";

const FORMAT_KEY = "familiard:format";
const FORMAT = "2";
const OLD_FORMAT = "1";

/** While the key says this, no older familiard starts, and a newer one goes on with the upgrade. */
const UPGRADING = "1-to-2";

const POLL_MS = 500;
const REMINDER_MS = 60_000;
const SCAN_COUNT = 500;

const REPLACE_IF_UNCHANGED = `
  if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("SET", KEYS[1], ARGV[2], "KEEPTTL") end`;

/** Marks an empty store with our format, and refuses one that is newer. Returns whether it needs `upgrade`. */
export async function checkFormat(redis: Redis): Promise<boolean> {
  await redis.set(FORMAT_KEY, FORMAT, "NX");
  const found = await redis.get(FORMAT_KEY);
  if (found === OLD_FORMAT || found === UPGRADING) return true;
  if (found === FORMAT) return false;
  throw new Error(
    `The store has format version ${found}, and this familiard reads version ${FORMAT}. Upgrade familiard, or give it an empty Redis database.`,
  );
}

type Options = { inboxes: Inboxes; lease: TakeLease; timings: Timings; log: Log };

/** Converts a store of format 1, once no older familiard uses it. If this is killed, the next start finishes it. */
export async function upgrade(redis: Redis, { inboxes, lease, timings, log }: Options): Promise<void> {
  const isDone = async () => (await redis.get(FORMAT_KEY)) === FORMAT;
  await waitForOlderProcesses(redis, { isDone, timings, log });
  await using _lease = await lease("upgrade");
  if (await isDone()) return;

  await redis.set(FORMAT_KEY, UPGRADING);
  // One may have started just before the key was changed.
  await waitForOlderProcesses(redis, { isDone, timings: { upgradeGraceMs: 0 }, log });
  log.info(`Upgrading the store to format ${FORMAT}`);
  // An older `web` process that is still up can write a record meanwhile, so this goes on until it finds none.
  while ((await convertAll(redis, "inbox", convertInbox)) + (await convertAll(redis, "run", convertRun)) > 0);

  for await (const records of scan(redis, "run"))
    for (const { json } of records) await completeRun(redis, JSON.parse(json), inboxes);
  await new Spending(redis).addMonthsOfFormat1();
  await redis.set(FORMAT_KEY, FORMAT);
  log.info(`The store has format ${FORMAT}`);
}

type Waiting = { isDone(): Promise<boolean>; timings: Pick<Timings, "upgradeGraceMs">; log: Log };

/**
 * A familiard of format 1 checks the format only when it starts, and would misread converted runs. Its workers are
 * known by their connections' names. Its other processes have none, like any other program that shares the database,
 * so those are waited for only a while after the last worker. What they still write is converted when it is read.
 */
async function waitForOlderProcesses(redis: Redis, { isDone, timings, log }: Waiting): Promise<void> {
  let graceEnd = Date.now() + timings.upgradeGraceMs;
  for (let remindAt = 0; !(await isDone()); await sleep(POLL_MS)) {
    const clients = await listClients(redis);
    const workers = clients.filter(
      ({ name }) => name.startsWith(`${QUEUE_PREFIX}:`) && !name.includes(":w:"),
    );
    if (workers.length > 0) graceEnd = Date.now() + timings.upgradeGraceMs;
    const unnamed = Date.now() < graceEnd ? clients.filter(({ name }) => name === "") : [];
    const older = workers.length > 0 ? workers : unnamed;
    if (older.length === 0) return;
    if (Date.now() < remindAt) continue;
    remindAt = Date.now() + REMINDER_MS;
    log.warn(
      { clients: older.map(({ address }) => address) },
      `Waiting for the older familiard processes on this Redis to stop. The store must then be upgraded to format ${FORMAT}, which they cannot read`,
    );
  }
}

/** The connections to our database. */
async function listClients(redis: Redis): Promise<{ name: string; address: string }[]> {
  const listing = await redis.client("LIST").catch(async (error) => {
    if ((await redis.get(FORMAT_KEY)) === UPGRADING) return "";
    throw new Error(
      `The store must be upgraded, but Redis does not say who else uses it: ${messageOf(error)}. Stop every older familiard, run SET ${FORMAT_KEY} ${UPGRADING} in Redis, and start this one again.`,
    );
  });
  return String(listing)
    .split("\n")
    .map((line) => new URLSearchParams(line.trim().replaceAll(" ", "&")))
    .filter((fields) => fields.get("db") === String(redis.options.db ?? 0))
    .map((fields) => ({ name: fields.get("name") ?? "", address: fields.get("addr") ?? "" }));
}

/** Returns how many records were of the old format. Each keeps its time to live. */
async function convertAll<Old>(
  redis: Redis,
  kind: string,
  convert: (old: Old) => object | undefined,
): Promise<number> {
  let count = 0;
  for await (const records of scan(redis, kind)) {
    const writes = records.flatMap(({ key, json }) => {
      const converted = convert(JSON.parse(json));
      return converted ? [redis.eval(REPLACE_IF_UNCHANGED, 1, key, json, JSON.stringify(converted))] : [];
    });
    count += (await Promise.all(writes)).length;
  }
  return count;
}

/** Makes the run searchable, lists its bundles so that they go with it, and takes up a release that format 1 left half done. */
async function completeRun(redis: Redis, run: Run, inboxes: Inboxes): Promise<void> {
  await transact(redis, indexCommands(undefined, run));
  const isPushed = isSettled(run) && "head" in run.result;
  if (run.starts > 0 && !isPushed && (isActive(run) || candidateOf(run))) {
    const key = bundleListKey(run.id);
    await redis.multi().sadd(key, bundleIdsOf(run)).expire(key, RETENTION_SECONDS).exec();
  }
  if (run.releasedBy && !isSettled(run)) await inboxes.resume(run);
}

async function* scan(redis: Redis, kind: string): AsyncGenerator<{ key: string; json: string }[]> {
  for await (const found of redis.scanStream({ match: `familiard:${kind}:*`, count: SCAN_COUNT })) {
    const keys: string[] = found;
    const values = keys.length > 0 ? await redis.mget(keys) : [];
    yield keys.flatMap((key, index) => (values[index] ? [{ key, json: values[index] }] : []));
  }
}

// An installation may have only `limits.concurrent_runs` runs at once. A run holds its slot for as long as its state
// says that it has a worker, so a slot needs no heartbeat. A run that gets none joins a line and costs nothing there,
// until `wake` finds room for it.

import type { Redis } from "ioredis";
import { RetryLater } from "../run/errors.ts";
import { isActive, type Run } from "../run/run.ts";
import { installationKey, RETENTION_SECONDS, type RedisCommand, transact } from "./documents.ts";
import type { Queues } from "./queues.ts";

/** A repository's limit is trusted for this long, so that its waiting runs need not each read the policy. */
const LIMIT_FRESH_MS = 60_000;

/** A waiting run tries again by itself after this long, in case the process that should have woken it died. */
const LONGEST_WAIT_MS = 60 * 60_000;

/** A set of run ids. */
const holdersKey = (installationId: number) => installationKey(installationId, "slot-holders");
/** A sorted set of `REPO_ID:RUN_ID:ROUND`, by the time at which each began to wait. */
const lineKey = (installationId: number) => installationKey(installationId, "slot-line");
/** A hash from a repository's id to `LIMIT:TIME_SEEN`. */
const limitsKey = (installationId: number) => installationKey(installationId, "slot-limits");

const lineEntryOf = ({ repository, id, round }: Run) => `${repository.id}:${id}:${round}`;

const TAKE = `
  local holders, line, limits = KEYS[1], KEYS[2], KEYS[3]
  local id, place, repo, now, given = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
  if given ~= "" then redis.call("HSET", limits, repo, given .. ":" .. now) end
  local limit, seenAt = string.match(redis.call("HGET", limits, repo) or "", "(%d+):(%d+)")
  local isKnown = limit and now - seenAt < ${LIMIT_FRESH_MS}
  local others = redis.call("SCARD", holders) - redis.call("SISMEMBER", holders, id)
  local hasRoom = not isKnown or others < tonumber(limit)
  if hasRoom then
    redis.call("SADD", holders, id)
    redis.call("ZREM", line, place)
  else
    redis.call("ZADD", line, "NX", now, place)
    redis.call("SREM", holders, id)
  end
  for _, key in ipairs(KEYS) do redis.call("EXPIRE", key, ${RETENTION_SECONDS}) end
  return hasRoom and 1 or 0`;

/** The run is in its installation's line. */
export class NoSlot extends RetryLater {
  constructor() {
    super(LONGEST_WAIT_MS, "The installation has no free slot.");
  }
}

export class Slots {
  readonly #redis: Redis;
  readonly #queues: Queues;

  constructor(redis: Redis, queues: Queues) {
    this.#redis = redis;
    this.#queues = queues;
  }

  /**
   * Gives a run a slot, or puts it in line and throws `NoSlot`. Without `limit`, it goes by the one last seen, if any.
   * So a worker calls this twice: before it claims a run, and again once it has read the policy.
   */
  async take(run: Run, limit?: number): Promise<void> {
    const { id: repoId, installationId } = run.repository;
    const keys = [holdersKey(installationId), lineKey(installationId), limitsKey(installationId)];
    const args = [run.id, lineEntryOf(run), repoId, Date.now(), limit ?? ""];
    if (!(await this.#redis.eval(TAKE, keys.length, ...keys, ...args))) throw new NoSlot();
  }

  /** For a run that was not claimed after all. Otherwise, the change of its state frees its slot. */
  async leave(run: Run): Promise<void> {
    await transact(this.#redis, leaveCommands(run));
  }

  /** Wakes the jobs of as many waiting runs as there is room for now. Safe to repeat. */
  async wake(installationId: number): Promise<void> {
    const line = await this.#redis.zrange(lineKey(installationId), "0", "-1");
    if (line.length === 0) return;
    let { taken, limitOf } = await this.#read(installationId);
    for (const place of line) {
      const [repoId = "", id = "", round] = place.split(":");
      if (taken >= limitOf(Number(repoId))) continue;
      if (await this.#queues.promoteRun({ id, round: Number(round) })) taken += 1;
      else await this.#redis.zrem(lineKey(installationId), place);
    }
  }

  /** The limit on runs at once, if that is what a run waits for. */
  async reachedLimit({ repository }: Run): Promise<number | undefined> {
    const { taken, limitOf } = await this.#read(repository.installationId);
    const limit = limitOf(repository.id);
    return taken >= limit ? limit : undefined;
  }

  async #read(installationId: number) {
    const [taken, limits] = await Promise.all([
      this.#redis.scard(holdersKey(installationId)),
      this.#redis.hgetall(limitsKey(installationId)),
    ]);
    return { taken, limitOf: (repoId: number) => Number.parseFloat(limits[repoId] ?? "Infinity") };
  }
}

/** The commands that keep the slots in step with a run that changes, or is removed. */
export function slotCommands(before: Run, after: Run | undefined): RedisCommand[] {
  if (!isActive(before)) return [];
  const losesWorker = after && before.state === "running" && !(after.state === "running");
  if (!after || !isActive(after)) return leaveCommands(before);
  // One that is requeued for lack of a slot has just joined the line.
  return losesWorker ? [["SREM", holdersKey(before.repository.installationId), before.id]] : [];
}

function leaveCommands(run: Run): RedisCommand[] {
  const { installationId } = run.repository;
  return [
    ["SREM", holdersKey(installationId), run.id],
    ["ZREM", lineKey(installationId), lineEntryOf(run)],
  ];
}

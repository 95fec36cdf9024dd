import type { Redis } from "ioredis";
import { poll } from "../host/timers.ts";
import type { Run } from "../run/run.ts";
import { DAY_SECONDS } from "./documents.ts";
import { dayOf } from "./spending.ts";

/** How long a slot outlives its worker. */
const SLOT_MS = 20_000;

/** A repository's limit is remembered this long, so that its waiting runs need not each read the policy. */
const LIMIT_MS = 60_000;

/** Workers' clocks can differ. */
const NOW = 'local time = redis.call("TIME"); local now = time[1] * 1000 + math.floor(time[2] / 1000)';

const KEEP_SLOT = `${NOW}
  redis.call("ZADD", KEYS[1], "XX", now + ${SLOT_MS}, ARGV[1])
  redis.call("PEXPIRE", KEYS[1], ${SLOT_MS})`;

const TAKE_SLOT = `${NOW}
  if ARGV[2] ~= "" then redis.call("SET", KEYS[2], ARGV[2], "PX", ${LIMIT_MS}) end
  local limit = tonumber(redis.call("GET", KEYS[2]))
  redis.call("ZREMRANGEBYSCORE", KEYS[1], 0, now)
  redis.call("ZREM", KEYS[1], ARGV[1])
  if limit and redis.call("ZCARD", KEYS[1]) >= limit then return 0 end
  redis.call("ZADD", KEYS[1], now + ${SLOT_MS}, ARGV[1])
  return redis.call("PEXPIRE", KEYS[1], ${SLOT_MS})`;

const COUNT_RUN = `
  if redis.call("SISMEMBER", KEYS[1], ARGV[1]) == 1 then return 1 end
  if redis.call("SCARD", KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
  redis.call("SADD", KEYS[1], ARGV[1])
  return redis.call("EXPIRE", KEYS[1], ${2 * DAY_SECONDS})`;

const keyOf = (installationId: number, what: string) => `familiard:installation:${installationId}:${what}`;
const slotsKey = ({ thread }: Run) => keyOf(thread.repo.installationId, "slots");
const limitKey = ({ thread }: Run) => `familiard:slot-limit:${thread.repo.id}`;

export type Slot = { confirm(limit: number): Promise<boolean> } & AsyncDisposable;

/** How much each installation may do now, across all workers. */
export class Quotas {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** One of the installation's slots, if one is free by the limit last seen. `confirm` checks it against the real one. */
  async takeSlot(run: Run): Promise<Slot | undefined> {
    // Of one start, so that a worker which lost the run does not free its successor's slot.
    const holder = `${run.id}:${run.starts}`;
    if (run.state === "running") await this.#redis.zrem(slotsKey(run), `${run.id}:${run.starts - 1}`);
    const take = async (limit: number | "") =>
      (await this.#redis.eval(TAKE_SLOT, 2, slotsKey(run), limitKey(run), holder, limit)) === 1;
    if (!(await take(""))) return undefined;

    const keeping = poll(SLOT_MS / 4, () => this.#redis.eval(KEEP_SLOT, 1, slotsKey(run), holder));
    return {
      confirm: take,
      [Symbol.asyncDispose]: async () => {
        keeping[Symbol.dispose]();
        await this.#redis.zrem(slotsKey(run), holder);
      },
    };
  }

  /** The limit on runs at once, if that is what a run waits for. */
  async reachedLimit(run: Run): Promise<number | undefined> {
    const [limit, taken] = await Promise.all([
      this.#redis.get(limitKey(run)),
      this.#redis.zcard(slotsKey(run)),
    ]);
    return limit !== null && taken >= Number(limit) ? Number(limit) : undefined;
  }

  /** Counts a run among today's, unless there are `limit` already. */
  async countToday({ id, thread }: Run, limit: number): Promise<boolean> {
    const key = keyOf(thread.repo.installationId, dayOf(Date.now()));
    return (await this.#redis.eval(COUNT_RUN, 1, key, id, limit)) === 1;
  }

  /** GitHub wants to hear nothing from an installation for `ms`. */
  async pause(installationId: number, ms: number): Promise<void> {
    await this.#redis.set(keyOf(installationId, "paused"), 1, "PX", Math.ceil(ms));
  }

  async pauseLeft(installationId: number): Promise<number> {
    return Math.max(await this.#redis.pttl(keyOf(installationId, "paused")), 0);
  }
}

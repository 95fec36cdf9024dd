import type { Redis } from "ioredis";
import type { Request } from "../run/request.ts";
import { DAY_SECONDS, installationKey } from "./documents.ts";
import { dayOf } from "./spending.ts";

const COUNT_RUN = `
  if redis.call("SISMEMBER", KEYS[1], ARGV[1]) == 1 then return 1 end
  if redis.call("SCARD", KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
  redis.call("SADD", KEYS[1], ARGV[1])
  return redis.call("EXPIRE", KEYS[1], ${2 * DAY_SECONDS})`;

/** Each installation's runs for the day, and the pauses that GitHub's rate limits ask for. They hold across all workers. */
export class Quotas {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Counts a run among today's, unless there are `limit` already. A run counts once, however often it starts. */
  async countToday({ id, repository }: Request, limit: number): Promise<boolean> {
    const key = installationKey(repository.installationId, dayOf(Date.now()));
    return (await this.#redis.eval(COUNT_RUN, 1, key, id, limit)) === 1;
  }

  /** Holds up an installation's jobs for `ms`. */
  async pause(installationId: number, ms: number): Promise<void> {
    await this.#redis.set(installationKey(installationId, "paused"), 1, "PX", Math.ceil(ms));
  }

  async pauseLeft(installationId: number): Promise<number> {
    return Math.max(await this.#redis.pttl(installationKey(installationId, "paused")), 0);
  }
}

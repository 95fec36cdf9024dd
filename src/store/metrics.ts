import type { Redis } from "ioredis";
import type { RedisCommand } from "./documents.ts";

// In Redis, so that any web process can answer for all workers.

const COUNTERS = "familiard:metrics";
const RATE_LIMITS = "familiard:rate-limits";
const RATE_LIMIT_SECONDS = 60 * 60;

/** `series` is a metric's name, and its labels. */
export function counterCommand(series: string, amount: number): RedisCommand {
  return ["HINCRBYFLOAT", COUNTERS, series, amount];
}

export class Metrics {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async noteRateLimit(installationId: number, remaining: number): Promise<void> {
    const field = JSON.stringify([remaining, Date.now()]);
    await this.#redis
      .multi()
      .hset(RATE_LIMITS, installationId, field)
      .expire(RATE_LIMITS, RATE_LIMIT_SECONDS)
      .exec();
  }

  /** Values by series. */
  async read(): Promise<[string, number][]> {
    const [counters, limits] = await Promise.all([
      this.#redis.hgetall(COUNTERS),
      this.#redis.hgetall(RATE_LIMITS),
    ]);
    const current = Object.entries(limits).flatMap(([id, field]): [string, number][] => {
      const [remaining, at] = JSON.parse(field);
      const series = `github_rate_limit_remaining{installation="${id}"}`;
      return Date.now() - at < RATE_LIMIT_SECONDS * 1000 ? [[series, remaining]] : [];
    });
    return [
      ...Object.entries(counters).map(([series, value]): [string, number] => [series, Number(value)]),
      ...current,
    ];
  }
}

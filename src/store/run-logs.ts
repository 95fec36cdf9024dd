import type { Redis } from "ioredis";
import type { LogEvent } from "../run/outcome.ts";

export const LOG_RETENTION_DAYS = 7;
export const LINES_KEPT = 2000;

/** `cursor` is what to read on from. */
export type LogLine = LogEvent & { at: string; cursor: string };

/** The latest events of each run. They are redacted before they come here. */
export class RunLogs {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async append(id: string, events: LogEvent[]): Promise<void> {
    const transaction = this.#redis.multi();
    for (const event of events)
      transaction.xadd(keyOf(id), "MAXLEN", LINES_KEPT, "*", "event", JSON.stringify(event));
    await transaction.expire(keyOf(id), LOG_RETENTION_DAYS * 24 * 60 * 60).exec();
  }

  async read(id: string, after?: string): Promise<LogLine[]> {
    const found = await this.#redis.xrange(keyOf(id), after ? `(${after}` : "-", "+");
    return found.map(([cursor, [, json = ""]]) => ({
      ...JSON.parse(json),
      cursor,
      at: new Date(Number.parseInt(cursor, 10)).toISOString(),
    }));
  }

  async remove(id: string): Promise<void> {
    await this.#redis.unlink(keyOf(id));
  }
}

const keyOf = (id: string) => `familiard:log:${id}`;

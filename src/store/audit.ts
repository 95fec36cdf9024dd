import type { ChainableCommander, Redis } from "ioredis";
import type { Stamp } from "./memory-records.ts";

/** One change. It names keys and ids, and never holds a memory's text. */
export type AuditEvent = Stamp & { action: string; installationId?: number; subject: string; id?: string };

const KEY = "familiard:audit";

/** The audit log. Nothing removes from it. */
export class Audit {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async record(event: AuditEvent): Promise<void> {
    await commit(this.#redis.multi(), [event]);
  }

  /** Oldest first. */
  async latest(count: number): Promise<AuditEvent[]> {
    const found = await this.#redis.xrevrange(KEY, "+", "-", "COUNT", count);
    return found.map(([, [, json = ""]]) => JSON.parse(json)).reverse();
  }
}

/** Makes a transaction's changes and records them, as one step. */
export async function commit(transaction: ChainableCommander, events: AuditEvent[]): Promise<void> {
  for (const event of events) transaction.xadd(KEY, "*", "event", JSON.stringify(event));
  const error = (await transaction.exec())?.find(([error]) => error)?.[0];
  if (error) throw error;
}

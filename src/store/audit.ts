import type { ChainableCommander, Redis } from "ioredis";
import { DAY_SECONDS, type RedisCommand } from "./documents.ts";
import type { Stamp } from "./memory-records.ts";

/** One change. It names keys and ids, and never holds a memory's text. */
export type AuditEvent = Stamp & {
  action: string;
  installationId?: number;
  repoId?: number;
  subject: string;
  id?: string;
};

const KEY = "familiard:audit";
const RETENTION_DAYS = 400;
const BATCH = 1000;
const MOST_SEARCHED = 50 * BATCH;

/** The audit log. Nothing changes it, and only age removes from it. */
export class Audit {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async record(event: AuditEvent): Promise<void> {
    await commit(this.#redis.multi(), [event]);
  }

  /** Newest first. `next` is the `cursor` of the following page. */
  async page({ limit, cursor, keep }: { limit: number; cursor?: string; keep?(event: AuditEvent): boolean }) {
    const items: AuditEvent[] = [];
    let next = cursor;
    for (let searched = 0; searched < MOST_SEARCHED + limit; searched += BATCH) {
      const batch = await this.#redis.xrevrange(KEY, next ? `(${next}` : "+", "-", "COUNT", BATCH);
      for (const [id, [, json = ""]] of batch) {
        if (items.length === limit) return { items, next };
        const event = JSON.parse(json);
        if (keep?.(event) ?? true) items.push(event);
        next = id;
      }
      if (batch.length < BATCH) return { items, next: undefined };
    }
    return { items, next };
  }

  async trim(): Promise<void> {
    await this.#redis.xtrim(KEY, "MINID", Date.now() - RETENTION_DAYS * DAY_SECONDS * 1000);
  }
}

export function auditCommand(event: AuditEvent): RedisCommand {
  return ["XADD", KEY, "*", "event", JSON.stringify(event)];
}

/** Makes a transaction's changes and records them, as one step. */
export async function commit(transaction: ChainableCommander, events: AuditEvent[]): Promise<void> {
  for (const event of events) transaction.xadd(KEY, "*", "event", JSON.stringify(event));
  const error = (await transaction.exec())?.find(([error]) => error)?.[0];
  if (error) throw error;
}

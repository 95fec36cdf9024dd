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

/** `action` may be a part of one, such as `memory`. */
type AuditFilter = {
  person?: string;
  action?: string;
  repository?: string;
  /** The present name of an event's repository, by which it is found too. */
  nameOf?(event: AuditEvent): string | undefined;
};

type AuditQuery = AuditFilter & { limit: number; cursor?: string; keep?(event: AuditEvent): boolean };

const KEY = "familiard:audit";
const RETENTION_DAYS = 400;
const BATCH = 1000;
/** A search looks at no more events than this for one page. */
const MOST_SEARCHED = 6 * BATCH;

/** The audit log. It is append-only, and events are removed only when they expire. */
export class Audit {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async record(event: AuditEvent): Promise<void> {
    await commit(this.#redis.multi(), [event]);
  }

  /** Newest first. `next` is the `cursor` of the following page. */
  async page(query: AuditQuery): Promise<{ items: AuditEvent[]; next?: string }> {
    const { items, next } = await this.#read(query, () => false);
    return { items: items.flat(), next };
  }

  /** Like `page`, but groups the events of one act, such as a `forget`. The first of each group names the act. */
  acts(query: AuditQuery): Promise<{ items: AuditEvent[][]; next?: string }> {
    return this.#read(query, isSameAct);
  }

  async #read({ limit, cursor, keep, ...filter }: AuditQuery, belongsTo: typeof isSameAct) {
    const isWanted = (event: AuditEvent) => matches(event, filter) && (keep?.(event) ?? true);
    const items: AuditEvent[][] = [];
    let act: AuditEvent[] = [];
    let next = cursor;
    for (let searched = 0; ; ) {
      // Most pages need no more than the first, small batch.
      const size = searched === 0 ? 2 * limit : BATCH;
      const batch = await this.#redis.xrevrange(KEY, next ? `(${next}` : "+", "-", "COUNT", size);
      for (const [id, [, json = ""]] of batch) {
        const event: AuditEvent = JSON.parse(json);
        if (!act[0] || !belongsTo(event, act[0])) {
          if (act.some(isWanted)) items.push(act);
          if (items.length === limit || searched >= MOST_SEARCHED + limit) return { items, next };
          act = [];
        }
        act.push(event);
        next = id;
        searched += 1;
      }
      if (batch.length < size) return { items: act.some(isWanted) ? [...items, act] : items };
    }
  }

  async trim(): Promise<void> {
    await this.#redis.xtrim(KEY, "MINID", Date.now() - RETENTION_DAYS * DAY_SECONDS * 1000);
  }
}

function matches(event: AuditEvent, { person, action, repository, nameOf }: AuditFilter): boolean {
  const isSame = (a: string | undefined, b: string) => a?.toLowerCase() === b.toLowerCase();
  const namesOf = () => [
    event.thread?.split("#")[0],
    /^repo\/([^/]+\/[^/]+)/.exec(event.subject)?.[1],
    nameOf?.(event),
  ];
  return (
    (!person || isSame(event.by.name, person.replace(/^@/, ""))) &&
    (!action || event.action.includes(action.toLowerCase())) &&
    (!repository || namesOf().some((name) => isSame(name, repository)))
  );
}

/** One change to memory can be several events, such as the entries that `forget` erases and the denial that it adds. */
function isSameAct(a: AuditEvent, b: AuditEvent): boolean {
  const keyOf = ({ at, by, installationId, repoId, action }: AuditEvent) =>
    [at, by.name, installationId, repoId, action.split(".")[0]].join();
  return a.action.startsWith("memory.") && keyOf(a) === keyOf(b);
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

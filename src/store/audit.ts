import type { ChainableCommander, Redis } from "ioredis";
import { AuditIndex, type EventOwner, type StreamEntry } from "./audit-index.ts";
import { DAY_SECONDS, type RedisCommand } from "./documents.ts";
import type { Stamp } from "./memory-records.ts";
import { namesRepository } from "./references.ts";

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

/** With `isVisible`, only the events of those owners are looked at. */
type AuditQuery = AuditFilter & { limit: number; cursor?: string; isVisible?(owner: EventOwner): boolean };

/** Programs know a `forget` by the denial that it leaves. People know it by the command. */
const FORGET = { stored: "memory.denied", shown: "memory.forgotten", command: "memory.forget" };

const KEY = "familiard:audit";
const RETENTION_DAYS = 400;
const BATCH = 1000;
/** A search looks at no more events than this for one page. */
const MOST_SEARCHED = 6 * BATCH;

/** The audit log. It is append-only, and events are removed only when they expire. */
export class Audit {
  readonly #redis: Redis;
  readonly #index: AuditIndex;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#index = new AuditIndex(redis, KEY);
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

  async #read({ limit, cursor, isVisible, ...filter }: AuditQuery, belongsTo: typeof isSameAct) {
    const isWanted = (event: AuditEvent) => matches(event, filter);
    const older = isVisible ? await this.#index.readerOf(isVisible) : this.#older;
    const items: AuditEvent[][] = [];
    let act: AuditEvent[] = [];
    let next = cursor;
    for (let searched = 0; ; ) {
      // Most pages need no more than the first, small batch.
      const size = searched === 0 ? 2 * limit : BATCH;
      const batch = await older(size, next);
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

  readonly #older = (count: number, cursor?: string): Promise<StreamEntry[]> =>
    this.#redis.xrevrange(KEY, cursor ? `(${cursor}` : "+", "-", "COUNT", count);

  /** Removes the events that have expired. It also updates the index, so that no page has much of that to do. */
  async trim(): Promise<void> {
    const oldest = Date.now() - RETENTION_DAYS * DAY_SECONDS * 1000;
    await this.#redis.xtrim(KEY, "MINID", oldest);
    await this.#index.trim(oldest);
    await this.#index.catchUp();
  }
}

/** An event's action, as people are shown it. */
export function actionLabel(action: string): string {
  return action === FORGET.stored ? FORGET.shown : action;
}

function matches(event: AuditEvent, { person, action, repository, nameOf }: AuditFilter): boolean {
  const actions = event.action === FORGET.stored ? Object.values(FORGET) : [event.action];
  const namesOf = () => [
    event.thread?.split("#")[0],
    /^repo\/([^/]+\/[^/]+)/.exec(event.subject)?.[1],
    nameOf?.(event),
  ];
  return (
    (!person || event.by.name.toLowerCase() === person.replace(/^@/, "").toLowerCase()) &&
    (!action || actions.some((each) => each.includes(action.toLowerCase()))) &&
    (!repository || namesOf().some((name) => name && namesRepository(repository, name)))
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

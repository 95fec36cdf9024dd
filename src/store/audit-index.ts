import type { Redis } from "ioredis";

/** What an event belongs to. One with no repository is its installation's, and one with neither is the operator's. */
export type EventOwner = { installationId?: number; repoId?: number };

/** An entry of the audit log's stream: its id, and its one field with the event as JSON. */
export type StreamEntry = [id: string, fields: string[]];

const OWNERS = "familiard:audit:owners";
const INDEXED_TO = "familiard:audit:indexed-to";
const BATCH = 1000;

const keyOf = (owner: string) => `familiard:audit:of:${owner}`;

/** A stream id, padded so that ids sort as text. */
const memberOf = (id: string) => id.replace(/\d+/g, (digits) => digits.padStart(15, "0"));
const idOf = (member: string) => member.split("-").map(Number).join("-");

/**
 * The ids of each owner's audit events, so that a person's page does not depend on how busy others are. Redis gives an
 * event its id in the transaction that stores it, too late to index it there. So the index follows the stream.
 */
export class AuditIndex {
  readonly #redis: Redis;
  readonly #stream: string;

  constructor(redis: Redis, stream: string) {
    this.#redis = redis;
    this.#stream = stream;
  }

  /** Indexes the events that are new. Several processes may do so at once. */
  async catchUp(): Promise<void> {
    let position = await this.#redis.get(INDEXED_TO);
    for (;;) {
      const batch = await this.#redis.xrange(
        this.#stream,
        position ? `(${position}` : "-",
        "+",
        "COUNT",
        BATCH,
      );
      const last = batch.at(-1);
      if (!last) return;
      const transaction = this.#redis.multi();
      for (const [id, [, json = ""]] of batch) {
        const { installationId, repoId }: EventOwner = JSON.parse(json);
        const owner = JSON.stringify({ installationId, repoId });
        transaction.sadd(OWNERS, owner).zadd(keyOf(owner), 0, memberOf(id));
      }
      [position] = last;
      await transaction.set(INDEXED_TO, position).exec();
    }
  }

  /** Returns a function that reads the events of some owners, newest first, from before the id `cursor`. */
  async readerOf(isWanted: (owner: EventOwner) => boolean) {
    await this.catchUp();
    const owners = (await this.#redis.smembers(OWNERS)).filter((owner) => isWanted(JSON.parse(owner)));
    return async (count: number, cursor?: string): Promise<StreamEntry[]> => {
      const from = cursor ? `(${memberOf(cursor)}` : "+";
      const members = await Promise.all(
        owners.map((owner) => this.#redis.zrevrangebylex(keyOf(owner), from, "-", "LIMIT", 0, count)),
      );
      const ids = members.flat().sort().reverse().slice(0, count).map(idOf);
      return (await Promise.all(ids.map((id) => this.#redis.xrange(this.#stream, id, id)))).flat();
    };
  }

  async trim(oldestMs: number): Promise<void> {
    for (const owner of await this.#redis.smembers(OWNERS))
      await this.#redis.zremrangebylex(keyOf(owner), "-", `(${memberOf(`${oldestMs}-0`)}`);
  }
}

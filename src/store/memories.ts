import type { ChainableCommander, Redis } from "ioredis";
import { Resources } from "../host/resources.ts";
import { type AuditEvent, commit } from "./audit.ts";
import { takeLease } from "./lease.ts";
import {
  type Contents,
  type Denial,
  type Entry,
  installationOf,
  type RepoSpace,
  repoSpace,
  type Space,
  type Stamp,
  spaceId,
} from "./memory-records.ts";
import type { Repo } from "./trigger.ts";

const SPACES = "familiard:memory:spaces";

export type Change<T> = { contents: Contents[]; events: AuditEvent[]; result: T };

/** Memory as it is stored: for each space, one hash of entries and one of denials. */
export class Memories {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  spaces(): Promise<Space[]> {
    return this.#values(SPACES);
  }

  /** A repository's space, which learns the repository's present name and keeps its former ones. */
  async spaceOf(repo: Repo, formerName?: string): Promise<RepoSpace> {
    const fresh = repoSpace(repo);
    const stored = await this.#redis.hget(SPACES, spaceId(fresh));
    const known: string[] = stored ? JSON.parse(stored).names : [];
    const [current] = fresh.names;
    const former = new Set([...known, formerName ?? current].filter((other) => other !== current));
    const space: RepoSpace = { ...fresh, names: [current, ...former] };
    if (JSON.stringify(space) !== stored)
      await this.#redis.hset(SPACES, spaceId(space), JSON.stringify(space));
    return space;
  }

  async read(space: Space): Promise<Contents> {
    // Denials last, so that they are never older than the entries.
    const [entries, denials] = await Promise.all([
      this.#values<Entry>(entriesKey(space)),
      this.denials(space),
    ]);
    return { space, entries, denials };
  }

  denials(space: Space): Promise<Denial[]> {
    return this.#values(denialsKey(space));
  }

  /** Changes spaces, one writer at a time. All of the change is stored, with its audit events, or none is. */
  async change<T>(spaces: Space[], decide: (before: Contents[]) => Change<T>): Promise<T> {
    await using _leases = await this.#lease(spaces);
    const before = await Promise.all(spaces.map((space) => this.read(space)));
    const { contents, events, result } = decide(before);

    const transaction = this.#redis.multi();
    for (const [index, { space, entries, denials }] of contents.entries()) {
      transaction.hsetnx(SPACES, spaceId(space), JSON.stringify(space));
      writeDifference(
        transaction,
        entriesKey(space),
        { before: before[index]?.entries, after: entries },
        ({ id }) => id,
      );
      writeDifference(
        transaction,
        denialsKey(space),
        { before: before[index]?.denials, after: denials },
        ({ key }) => key,
      );
    }
    await commit(transaction, events);
    if (events.some(({ action }) => action === "memory.erased")) await this.#scrubDisk();
    return result;
  }

  /** Removes a whole space, with its denials. */
  async purge(space: Space, stamp: Stamp): Promise<void> {
    await using _leases = await this.#lease([space]);
    const transaction = this.#redis
      .multi()
      .unlink(entriesKey(space), denialsKey(space))
      .hdel(SPACES, spaceId(space));
    const installationId = installationOf(space);
    const subject = space.scope === "repo" ? `repo/${space.names[0]}/` : `tenant/${installationId}/`;
    await commit(transaction, [{ ...stamp, action: "memory.purged", installationId, subject }]);
    await this.#scrubDisk();
  }

  /** Redis keeps what was deleted in its log until that is rewritten. A hosted one may refuse to be asked. */
  async #scrubDisk(): Promise<void> {
    await this.#redis.bgrewriteaof().catch(() => {});
  }

  /** In one order for everyone, so that two writers cannot wait for each other. */
  async #lease(spaces: Space[]): Promise<AsyncDisposable> {
    await using leases = new Resources();
    for (const id of spaces.map(spaceId).sort()) leases.use(await takeLease(this.#redis, `memory:${id}`));
    return leases.moveTo({});
  }

  async #values<T>(key: string): Promise<T[]> {
    return (await this.#redis.hvals(key)).map((json) => JSON.parse(json));
  }
}

const entriesKey = (space: Space) => `familiard:memory:${spaceId(space)}:entries`;
const denialsKey = (space: Space) => `familiard:memory:${spaceId(space)}:denials`;

/** Records are never changed in place, so one that is still the same object need not be written. */
function writeDifference<T>(
  transaction: ChainableCommander,
  key: string,
  { before = [], after }: { before?: T[]; after: T[] },
  fieldOf: (record: T) => string,
): void {
  const [had, has] = [new Set(before), new Set(after)];
  for (const record of before) if (!has.has(record)) transaction.hdel(key, fieldOf(record));
  for (const record of after)
    if (!had.has(record)) transaction.hset(key, fieldOf(record), JSON.stringify(record));
}

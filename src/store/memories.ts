import type { ChainableCommander, Redis } from "ioredis";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import type { Repo } from "../run/thread.ts";
import { type AuditEvent, commit } from "./audit.ts";
import type { TakeLease } from "./lease.ts";
import {
  type Contents,
  type Denial,
  type Entry,
  installationOf,
  type LastGiven,
  type Namespace,
  namespaceId,
  type RepoNamespace,
  repoNamespace,
  type Stamp,
} from "./memory-records.ts";
import { CHANNEL, MEMORY_TOPIC } from "./notifications.ts";

const NAMESPACES = "familiard:memory:spaces";

const COUNT_PAIRS = `
  local counts = {}
  for index = 1, #KEYS / 2 do counts[index] = redis.call("EXISTS", KEYS[2 * index - 1], KEYS[2 * index]) end
  return counts`;

export type Change<T> = { contents: Contents[]; events: AuditEvent[]; result: T };

/** Memory as it is stored: for each namespace, one hash of entries and one of denials. */
export class Memories {
  readonly #redis: Redis;
  readonly #takeLease: TakeLease;

  constructor(redis: Redis, takeLease: TakeLease) {
    this.#takeLease = takeLease;
    this.#redis = redis;
  }

  namespaces(): Promise<Namespace[]> {
    return this.#values(NAMESPACES);
  }

  /** Those of some namespaces that have any entry or denial. Most repositories have neither. */
  async inUse(namespaces: Namespace[]): Promise<Namespace[]> {
    const keys = namespaces.flatMap((namespace) => [entriesKey(namespace), denialsKey(namespace)]);
    const counts = [await this.#redis.eval(COUNT_PAIRS, keys.length, keys)].flat();
    return namespaces.filter((_, index) => counts[index] !== 0);
  }

  async noteGiven(namespace: Namespace, ids: string[], given: LastGiven): Promise<void> {
    if (ids.length > 0)
      await this.#redis.hset(givenKey(namespace), new Map(ids.map((id) => [id, JSON.stringify(given)])));
  }

  /** By an entry's id. */
  async lastGiven(namespace: Namespace): Promise<Map<string, LastGiven>> {
    const stored = await this.#redis.hgetall(givenKey(namespace));
    return new Map(Object.entries(stored).map(([id, json]) => [id, JSON.parse(json)]));
  }

  /** A repository's namespace, which learns the repository's present name and keeps its former ones. */
  async namespaceOf(repo: Repo, formerName?: string): Promise<RepoNamespace> {
    const fresh = repoNamespace(repo);
    const stored = await this.#redis.hget(NAMESPACES, namespaceId(fresh));
    const known: string[] = stored ? JSON.parse(stored).names : [];
    const [current] = fresh.names;
    const former = new Set([...known, formerName ?? current].filter((other) => other !== current));
    const namespace: RepoNamespace = { ...fresh, names: [current, ...former] };
    if (JSON.stringify(namespace) !== stored)
      await this.#redis.hset(NAMESPACES, namespaceId(namespace), JSON.stringify(namespace));
    return namespace;
  }

  async read(namespace: Namespace): Promise<Contents> {
    // Denials last, so that they are never older than the entries.
    const [entries, denials] = await Promise.all([
      this.#values<Entry>(entriesKey(namespace)),
      this.denials(namespace),
    ]);
    return { namespace, entries, denials };
  }

  denials(namespace: Namespace): Promise<Denial[]> {
    return this.#values(denialsKey(namespace));
  }

  /** Changes namespaces, one writer at a time. All of the change is stored, with its audit events, or none is. */
  async change<T>(namespaces: Namespace[], decide: (before: Contents[]) => Change<T>): Promise<T> {
    await using _leases = await this.#lease(namespaces);
    const before = await Promise.all(namespaces.map((namespace) => this.read(namespace)));
    const { contents, events, result } = decide(before);

    const transaction = this.#redis.multi();
    for (const [index, { namespace, entries, denials }] of contents.entries()) {
      transaction.hsetnx(NAMESPACES, namespaceId(namespace), JSON.stringify(namespace));
      writeDifference(
        transaction,
        entriesKey(namespace),
        { before: before[index]?.entries, after: entries },
        ({ id }) => id,
      );
      writeDifference(
        transaction,
        denialsKey(namespace),
        { before: before[index]?.denials, after: denials },
        ({ key }) => key,
      );
      const kept = new Set(entries.map(({ id }) => id));
      for (const { id } of before[index]?.entries ?? [])
        if (!kept.has(id)) transaction.hdel(givenKey(namespace), id);
    }
    await commit(transaction.publish(CHANNEL, MEMORY_TOPIC), events);
    if (events.some(({ action }) => action === "memory.erased")) await this.#scrubDisk();
    return result;
  }

  /** Removes a whole namespace, with its denials. */
  async purge(namespace: Namespace, stamp: Stamp): Promise<void> {
    await using _leases = await this.#lease([namespace]);
    const transaction = this.#redis
      .multi()
      .unlink(entriesKey(namespace), denialsKey(namespace), givenKey(namespace))
      .hdel(NAMESPACES, namespaceId(namespace));
    const installationId = installationOf(namespace);
    const subject = namespace.scope === "repo" ? `repo/${namespace.names[0]}/` : `tenant/${installationId}/`;
    await commit(transaction.publish(CHANNEL, MEMORY_TOPIC), [
      { ...stamp, action: "memory.purged", installationId, subject },
    ]);
    await this.#scrubDisk();
  }

  /** Redis keeps deleted data in its append-only file until that is rewritten. A hosted one may refuse the command. */
  async #scrubDisk(): Promise<void> {
    await this.#redis.bgrewriteaof().catch(() => {});
  }

  /** Takes the leases in sorted order, so that two writers cannot deadlock. */
  async #lease(namespaces: Namespace[]): Promise<AsyncDisposable> {
    await using leases = new AsyncDisposableStack();
    for (const id of namespaces.map(namespaceId).sort()) leases.use(await this.#takeLease(`memory:${id}`));
    return transferResources(leases, {});
  }

  async #values<T>(key: string): Promise<T[]> {
    return (await this.#redis.hvals(key)).map((json) => JSON.parse(json));
  }
}

const entriesKey = (namespace: Namespace) => `familiard:memory:${namespaceId(namespace)}:entries`;
const givenKey = (namespace: Namespace) => `familiard:memory:${namespaceId(namespace)}:given`;
const denialsKey = (namespace: Namespace) => `familiard:memory:${namespaceId(namespace)}:denials`;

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

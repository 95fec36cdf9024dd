import { covers, isSameKey } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { AuditEvent } from "../store/audit.ts";
import {
  type Contents,
  type Denial,
  type Entry,
  installationOf,
  type Namespace,
  type Stamp,
} from "../store/memory-records.ts";
import { asPrefix, isInNamespace, policyDenialsIn, withCurrentRoot } from "./namespaces.ts";

/** The part of the policy that applies to stored entries. `memory.enabled` is missing where no policy was read. */
export type MemorySettings = Pick<Policy, "memory.denied" | "memory.retention_days"> &
  Partial<Pick<Policy, "memory.enabled">>;

/** Denies nothing and shortens no retention. For operations to which no repository's policy applies. */
export const NO_SETTINGS: MemorySettings = { "memory.denied": [], "memory.retention_days": null };

const DAY_MS = 86_400_000;

/**
 * A snapshot of one namespace's entries and denials, seen under a policy at a fixed time. Each change to it adds an
 * audit event to `events`.
 */
export class MemorySet implements Contents {
  readonly namespace: Namespace;
  entries: Entry[];
  denials: Denial[];
  readonly events: AuditEvent[] = [];
  readonly #deniedByPolicy: string[];
  readonly #retentionMs: number;
  readonly #now: number;

  constructor({ namespace, entries, denials }: Contents, settings: MemorySettings, now = Date.now()) {
    const withCurrentKey = <T extends { key: string }>(record: T) =>
      isInNamespace(namespace, record.key)
        ? record
        : { ...record, key: withCurrentRoot(namespace, record.key) };
    this.namespace = namespace;
    this.entries = entries.map(withCurrentKey);
    this.denials = denials.map(withCurrentKey);
    this.#deniedByPolicy = policyDenialsIn(namespace, settings["memory.denied"]);
    this.#retentionMs = (settings["memory.retention_days"] ?? Number.POSITIVE_INFINITY) * DAY_MS;
    this.#now = now;
  }

  /** Every key and prefix that is denied here. */
  get denied(): string[] {
    return [...new Set([...this.#deniedByPolicy, ...this.denials.map(({ key }) => key)])];
  }

  /**
   * Finds the denial that covers a key. A denial in the policy also covers the keys below it. A forgotten key covers
   * only itself, unless it ends with `/`.
   */
  denialOf(key: string): { key: string; source: "policy" | "forget" } | undefined {
    const byPolicy = this.#deniedByPolicy.find((denial) => covers(asPrefix(denial), `${key}/`));
    if (byPolicy) return { key: byPolicy, source: "policy" };
    const forgotten = this.denials.find((denial) => covers(denial.key, key));
    return forgotten && { key: forgotten.key, source: "forget" };
  }

  /** The entries that are neither expired nor denied. */
  live(): Entry[] {
    return this.entries.filter((entry) => !this.isExpired(entry) && !this.denialOf(entry.key));
  }

  /** The live entries that are approved. Only these are given to a run. */
  readable(): Entry[] {
    return this.live().filter(({ approved }) => approved);
  }

  /** The entries with this id or key. */
  find(idOrKey: string): Entry[] {
    return this.entries.filter(({ id, key }) => isSameKey(id, idOrKey) || isSameKey(key, idOrKey));
  }

  isExpired(entry: Entry): boolean {
    return this.expiryOf(entry) <= this.#now;
  }

  /** When an entry expires: at its stored expiry or under the current retention, whichever is earlier. */
  expiryOf({ expiresAt, approved, proposed }: Entry): number {
    const byCurrentRetention = Date.parse((approved ?? proposed).at) + this.#retentionMs;
    return expiresAt === null ? byCurrentRetention : Math.min(byCurrentRetention, Date.parse(expiresAt));
  }

  /** When an entry that is written now will expire. */
  expiryOfNewEntry(): string | null {
    return Number.isFinite(this.#retentionMs) ? new Date(this.#now + this.#retentionMs).toISOString() : null;
  }

  put(entry: Entry, action: string, stamp: Stamp): void {
    this.entries = [...this.entries.filter(({ id }) => id !== entry.id), entry];
    this.audit(action, entry, stamp);
  }

  erase(entries: Entry[], action: string, stamp: Stamp): void {
    const erased = new Set(entries);
    this.entries = this.entries.filter((entry) => !erased.has(entry));
    for (const entry of entries) this.audit(action, entry, stamp);
  }

  audit(action: string, { key, id }: { key: string; id?: string }, stamp: Stamp): void {
    this.events.push({
      ...stamp,
      action: `memory.${action}`,
      installationId: installationOf(this.namespace),
      repoId: this.namespace.scope === "repo" ? this.namespace.repoId : undefined,
      subject: key,
      id,
    });
  }
}

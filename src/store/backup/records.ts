// A backup is gzipped JSON, one record to a line. It holds values, and not Redis's own dumps, so that any version of Redis or Valkey can take it.

import { z } from "zod";
import type { Trigger } from "../../run/trigger.ts";

export const BACKUP_VERSION = 1;

const TYPES = ["string", "hash", "list", "set", "zset", "stream"] as const;

export type KeyType = (typeof TYPES)[number];

export const keyType = z.enum(TYPES);

export const record = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("start"),
    version: z.int(),
    format: z.string(),
    id: z.string(),
    at: z.iso.datetime(),
  }),
  /**
   * A part of a key's value, as the arguments of the command that adds it. The first part replaces whatever the key had.
   */
  z.object({
    kind: z.literal("key"),
    key: z.string().startsWith("familiard:"),
    type: keyType,
    values: z.array(z.string()),
    isFirst: z.boolean(),
    expiresAt: z.int().optional(),
  }),
  /** A part of a blob, in base64. */
  z.object({
    kind: z.literal("blob"),
    key: z.string().regex(/^[\w-]+\/[\w-]+$/),
    bytes: z.string(),
    isLast: z.boolean(),
  }),
  /** A delivery that was acknowledged, and not yet handled. */
  z.object({
    kind: z.literal("trigger"),
    trigger: z.custom<Trigger>((value) => z.object({ delivery: z.string() }).safeParse(value).success),
  }),
  /** `damaged` are the runs of which a blob could not be read. */
  z.object({ kind: z.literal("end"), damaged: z.array(z.string()).optional() }),
]);

export type BackupRecord = z.output<typeof record>;

/** What a backup holds. */
export class Tally {
  readonly #runs = new Set<string>();
  readonly #blobs = new Set<string>();
  memories = 0;
  auditEvents = 0;

  add(each: BackupRecord): void {
    if (each.kind === "blob") this.#blobs.add(each.key);
    if (each.kind !== "key") return;
    if (each.key.startsWith(RUN_PREFIX)) this.#runs.add(each.key.slice(RUN_PREFIX.length));
    if (each.key === "familiard:audit") this.auditEvents += 1;
    if (/^familiard:memory:.*:entries$/.test(each.key)) this.memories += each.values.length / 2;
  }

  get runIds(): string[] {
    return [...this.#runs];
  }

  toJSON() {
    return {
      runs: this.#runs.size,
      memories: this.memories,
      auditEvents: this.auditEvents,
      blobs: this.#blobs.size,
    };
  }
}

export const RUN_PREFIX = "familiard:run:";

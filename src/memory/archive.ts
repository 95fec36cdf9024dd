// `familiard memory export` and `import`.

import { z } from "zod";
import { covers, denialProblem, isSameKey } from "../config/memory-keys.ts";
import { FileError } from "../config/text-file.ts";
import { messageOf } from "../host/errors.ts";
import type { Memories } from "../store/memories.ts";
import { type Entry, namespaceId, RANKS, type Stamp } from "../store/memory-records.ts";
import type { Redact } from "../text/redactor.ts";
import { deny, ENTRY_ID, entryProblem, MAX_ENTRIES } from "./edits.ts";
import { entryFile, MAX_FILES } from "./freshness.ts";
import { MemorySet, NO_SETTINGS } from "./memory-set.ts";
import { isInNamespace, rootsOf, withCurrentRoot } from "./namespaces.ts";
import { readMemorySet } from "./storage.ts";

const FORMAT = 1;
const MAX_PROBLEMS_SHOWN = 20;

const id = z.int().positive();
const time = z.iso.datetime({ offset: true }).transform((text) => new Date(text).toISOString());
const objectId = z.string().regex(/^[0-9a-f]{40}$/);
const fullName = z.string().regex(/^[\w.-]+\/[\w.-]+$/, "expected OWNER/NAME");

const stamp = z.strictObject({
  by: z.strictObject({ kind: z.enum(["person", "familiar", "operator", "system"]), name: z.string() }),
  at: time,
  run: z.string().optional(),
  thread: z.string().optional(),
});

const contents = z.strictObject({
  space: z.discriminatedUnion("scope", [
    z.strictObject({
      scope: z.literal("repo"),
      installationId: id,
      repoId: id,
      names: z.tuple([fullName], fullName),
    }),
    z.strictObject({ scope: z.literal("tenant_shared"), installationId: id }),
    z.strictObject({ scope: z.literal("familiar_global"), familiar: z.string().regex(/^[\w-]+$/) }),
  ]),
  entries: z
    .array(
      z.strictObject({
        id: z.string().regex(ENTRY_ID),
        key: z.string(),
        text: z.string(),
        proposed: stamp,
        approved: stamp.optional(),
        expiresAt: time.nullable(),
        files: z.array(entryFile).max(MAX_FILES).optional(),
        basis: z
          .union([
            z.strictObject({ versions: z.array(z.array(objectId.or(z.literal("")))) }),
            z.strictObject({ commit: objectId, at: time }),
          ])
          .optional(),
        stale: z.literal(true).optional(),
      }),
    )
    .max(MAX_ENTRIES),
  denials: z.array(
    z.strictObject({ key: z.string(), stamp, digests: z.array(z.string()), rank: z.enum(RANKS).optional() }),
  ),
});

const archive = z.strictObject({
  format: z.literal(FORMAT, `this familiard reads exports of format ${FORMAT}`),
  spaces: z
    .array(contents)
    .refine(
      (all) => new Set(all.map(({ space }) => namespaceId(space))).size === all.length,
      "a space is there twice",
    ),
});

/** The export format calls a namespace a `space`. */
type ExportedNamespace = z.output<typeof contents>;

/** Exports all live entries and denials, sorted so that equal contents give equal files. */
export async function exportMemory(
  memories: Memories,
): Promise<{ format: number; spaces: ExportedNamespace[] }> {
  const sorted = <T>(items: T[], nameOf: (item: T) => string) =>
    items.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b), "en"));
  const spaces: ExportedNamespace[] = [];
  for (const space of sorted(await memories.namespaces(), namespaceId)) {
    const memory = await readMemorySet(memories, space, NO_SETTINGS);
    const entries = sorted(memory.live(), ({ key, id }) => `${key} ${id}`);
    if (entries.length + memory.denials.length > 0)
      spaces.push({ space, entries, denials: sorted(memory.denials, ({ key }) => key) });
  }
  return { format: FORMAT, spaces };
}

type ImportOptions = { file: string; text: string; stamp: Stamp; redact: Redact };

/** Merges an export into the store, and counts what was new. If any part is invalid, nothing is imported. */
export async function importMemory(memories: Memories, { file, text, stamp, redact }: ImportOptions) {
  const importError = (problems: string[]) => {
    const rest =
      problems.length > MAX_PROBLEMS_SHOWN ? [`${problems.length - MAX_PROBLEMS_SHOWN} more mistakes`] : [];
    const messages = [...problems.slice(0, MAX_PROBLEMS_SHOWN), ...rest, "nothing was imported"];
    return new FileError(
      file,
      messages.map((message) => ({ message })),
    );
  };

  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw importError([`is not JSON: ${messageOf(error)}`]);
  }
  const { data, error } = archive.safeParse(json);
  if (error)
    throw importError(error.issues.map(({ path, message }) => `${path.join(".") || "the file"}: ${message}`));

  // The store may know a repository by a newer name than the export does.
  const known = new Map((await memories.namespaces()).map((space) => [namespaceId(space), space]));
  const spaces = data.spaces.map(({ space }) => known.get(namespaceId(space)) ?? space);

  return memories.change(spaces, (before) => {
    const sets = before.map((stored) => new MemorySet(stored, NO_SETTINGS));
    const problems = data.spaces.flatMap((incoming, index) => {
      const memory = sets[index];
      return memory
        ? mergeInto(memory, incoming, { stamp, redact }).map((problem) => `spaces.${index}.${problem}`)
        : [];
    });
    if (problems.length > 0) throw importError(problems);

    const events = sets.flatMap((memory) => memory.events);
    const total = (action: string) => events.filter((event) => event.action === action).length;
    return {
      contents: sets,
      events,
      result: { entries: total("memory.imported"), denials: total("memory.denied") },
    };
  });
}

/** Merges one exported namespace into `memory`. Returns the problems that it found. */
function mergeInto(
  memory: MemorySet,
  incoming: ExportedNamespace,
  { stamp, redact }: Pick<ImportOptions, "stamp" | "redact">,
): string[] {
  const problems: string[] = [];
  const rootProblem = (key: string) =>
    isInNamespace(incoming.space, key) ? undefined : `The key must start with ${rootsOf(incoming.space)[0]}.`;

  for (const [index, { key, ...record }] of incoming.denials.entries()) {
    const denial = { key: withCurrentRoot(memory.namespace, key), ...record };
    const invalid = denialProblem(key);
    const covered = memory.entries.find((entry) => covers(denial.key, entry.key));
    const problem = invalid
      ? `The key ${invalid}.`
      : (rootProblem(key) ?? (covered && `It would erase ${covered.key}. Forget that first.`));
    if (problem) problems.push(`denials.${index}: ${problem}`);
    else if (!memory.denials.some((stored) => isSameKey(stored.key, denial.key))) deny(memory, denial, stamp);
  }

  const byId = new Map(memory.entries.map((entry) => [entry.id, entry]));
  const approvedKeys = new Set(
    memory.entries.filter(({ approved }) => approved).map(({ key }) => key.toLowerCase()),
  );
  const conflictOf = (entry: Entry) => {
    if (byId.has(entry.id)) return `Another entry has the id ${entry.id}.`;
    return entry.approved && approvedKeys.has(entry.key.toLowerCase())
      ? `Another text is approved as ${entry.key}.`
      : undefined;
  };

  for (const [index, exported] of incoming.entries.entries()) {
    const entry = { ...exported, key: withCurrentRoot(memory.namespace, exported.key) };
    const stored = byId.get(entry.id);
    if (stored?.key === entry.key && stored.text === entry.text) continue;

    const problem = rootProblem(exported.key) ?? entryProblem(memory, entry, redact) ?? conflictOf(entry);
    if (problem) {
      problems.push(`entries.${index}: ${problem}`);
      continue;
    }
    byId.set(entry.id, entry);
    if (entry.approved) approvedKeys.add(entry.key.toLowerCase());
    memory.audit("imported", entry, stamp);
  }

  memory.entries = [...byId.values()];
  if (byId.size > MAX_ENTRIES) problems.push(`entries: There would be more than ${MAX_ENTRIES}.`);
  return problems;
}

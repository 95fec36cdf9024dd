// `familiard memory`.

import { writeFile } from "node:fs/promises";
import { covers, splitKey } from "../config/memory-keys.ts";
import { readTextFile } from "../config/text-file.ts";
import { moderateMemory, withState } from "../memory/admin.ts";
import { exportMemory, importMemory } from "../memory/archive.ts";
import { type EditResult, type MODERATION, propose } from "../memory/edits.ts";
import { locate, settingsAt, toPrefix } from "../memory/locations.ts";
import { type MemorySet, NO_SETTINGS } from "../memory/memory-set.ts";
import { editMemorySet, readMemorySet } from "../memory/storage.ts";
import { describeEdit } from "../memory/wording.ts";
import type { Stamp } from "../store/memory-records.ts";
import { cut } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { type OperatorContext, type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { print, table } from "./output.ts";

const MAX_IMPORT_MB = 256;
const PREVIEW_LENGTH = 60;

export async function list(
  repoOrPrefix: string | undefined,
  options: OperatorOptions & { pending?: boolean },
): Promise<void> {
  await using context = await openOperatorContext(options);
  const prefix = repoOrPrefix && toPrefix(repoOrPrefix);
  const isWanted = (key: string) => !prefix || covers(prefix, `${key}/`);

  const sets = await memorySetsUnder(prefix, context);
  const entries = sets
    .flatMap((memory) => memory.entries.map((entry) => withState(entry, memory)))
    .filter(
      ({ key, state }) => isWanted(key) && state !== "expired" && (!options.pending || state === "pending"),
    )
    .sort((a, b) => a.key.localeCompare(b.key, "en"));
  const denied = options.pending
    ? []
    : sets.flatMap((memory) => memory.denied).filter((key) => isWanted(key) || covers(key, prefix ?? ""));

  print(options, { entries, denied }, () => {
    const rows = [
      ...entries.map(({ id, state, stale, key, text }) => [
        id,
        stale ? `${state}, stale` : state,
        key,
        cut(text.replace(/\s+/g, " "), PREVIEW_LENGTH),
      ]),
      ...denied.map((key) => ["-", "denied", key]),
    ];
    return rows.length > 0 ? table([["ID", "STATE", "KEY", "TEXT"], ...rows]) : "There is nothing to list.";
  });
}

export async function show(idOrKey: string, options: OperatorOptions): Promise<void> {
  await using context = await openOperatorContext(options);
  const location = await locate(idOrKey, context);
  const memory = await readMemorySet(
    context.store.memories,
    location.namespace,
    await settingsAt(location, context),
  );
  const entries = memory
    .find(location.target)
    .map((entry) => withState(entry, memory))
    .filter(({ state }) => state !== "expired");
  const denial = memory.denialOf(location.target);
  if (entries.length === 0)
    throw new Error(`There is no entry ${idOrKey}.${denial ? ` ${denial.key} is denied.` : ""}`);

  const describe = ({
    id,
    key,
    state,
    stale,
    files,
    text,
    proposed,
    approved,
    expiresAt,
  }: (typeof entries)[number]) => {
    const facts = [
      ["key", key],
      ["id", id],
      ["state", stale ? `${state}, stale` : state],
      ["rests on", files?.join(", ") ?? "-"],
      ["proposed", describeStamp(proposed)],
      ["approved", approved ? describeStamp(approved) : "-"],
      ["expires", expiresAt ?? "never"],
    ];
    return `${table(facts)}\n\n${text}`;
  };
  print(options, entries, () => entries.map(describe).join("\n\n"));
}

export async function add(key: string, words: string[], options: OperatorOptions): Promise<void> {
  await using context = await openOperatorContext(options);
  const { store, stamp, redact } = context;
  const location = await locate(key, context);
  const proposal = { key: location.target, text: words.join(" "), stamp, approval: stamp };
  printEdit(
    await editMemorySet(store.memories, location.namespace, await settingsAt(location, context), (memory) =>
      propose(memory, proposal, redact),
    ),
    options,
  );
}

export async function decide(
  verb: keyof typeof MODERATION,
  idOrKey: string,
  options: OperatorOptions,
): Promise<void> {
  await using context = await openOperatorContext(options);
  printEdit(
    await moderateMemory(
      verb,
      await locate(idOrKey, context),
      { stamp: context.stamp, rank: "operator" },
      context,
    ),
    options,
  );
}

export async function exportTo(file: string | undefined, options: OperatorOptions): Promise<void> {
  await using context = await openOperatorContext(options);
  const json = JSON.stringify(await exportMemory(context.store.memories), null, 2);
  if (file) await writeFile(file, `${json}\n`, { mode: 0o600 });
  else console.log(json);
}

export async function importFrom(file: string, options: OperatorOptions): Promise<void> {
  const text = await readTextFile(file, MAX_IMPORT_MB);
  if (text === undefined) throw new Error(`${file} does not exist.`);
  await using context = await openOperatorContext(options, { mayCreateStore: true });
  const added = await importMemory(context.store.memories, {
    file,
    text,
    stamp: context.stamp,
    redact: context.redact,
  });
  print(
    options,
    added,
    () => `Imported ${count(added.entries, "entry", "entries")} and ${count(added.denials, "denial")}.`,
  );
}

/**
 * Loads the namespaces that a prefix can match. A listing of several does not ask GitHub, so no policy applies to it.
 */
async function memorySetsUnder(prefix: string | undefined, context: OperatorContext): Promise<MemorySet[]> {
  const { memories } = context.store;
  // The "-" stands for a further segment, so that `repo/acme/` is not taken for one namespace's root.
  if (!prefix || !covers(splitKey(`${prefix}-`).root, prefix))
    return Promise.all(
      (await memories.namespaces()).map((namespace) => readMemorySet(memories, namespace, NO_SETTINGS)),
    );
  const location = await locate(prefix, context);
  return [await readMemorySet(memories, location.namespace, await settingsAt(location, context))];
}

function describeStamp({ by, at, thread, run }: Stamp): string {
  return [`${at} by ${by.name} (${by.kind})`, thread && `on ${thread}`, run && `in run ${run}`]
    .filter(Boolean)
    .join(" ");
}

function printEdit(result: EditResult, options: OperatorOptions): void {
  const plain = describeEdit(result).replaceAll("`", "");
  if (result.kind === "refused") throw new Error(plain);
  print(options, result, () => plain);
}

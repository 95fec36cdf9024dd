// Gives a run its memory, and checks later whether any of it has been revoked.

import { scopeOf } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Memories } from "../store/memories.ts";
import type { RepoNamespace } from "../store/memory-records.ts";
import { type Grants, grantsOf, namespacesByScope, type RunTrust } from "./grants.ts";
import { MemorySet } from "./memory-set.ts";
import { followRename } from "./namespaces.ts";
import { type MemoryFile, recall } from "./recall.ts";
import { editMemorySet, readMemorySet } from "./storage.ts";

/** Everything about a run that decides which memory it can reach. */
export type MemoryContext = { namespace: RepoNamespace; familiar: string; runTrust: RunTrust };

/** The memory that a run starts with. A run that may read no scope has no `memory.md`. */
export type GrantedMemory = { grants: Grants; denied: string[]; memoryFile?: MemoryFile };

/** Selects a run's memory, or returns `undefined` when memory is off. */
export async function grantMemory(
  memories: Memories,
  context: MemoryContext,
  policy: Policy,
  run: { id: string; text: string },
): Promise<GrantedMemory | undefined> {
  const grants = grantsOf(policy, context.runTrust);
  if (!grants) return undefined;

  const namespaces = namespacesByScope(context.namespace, context.familiar);
  const sets = await Promise.all(
    grants.reads.map((scope) => readMemorySet(memories, namespaces[scope], policy)),
  );
  // The hourly sweep reads no policy, so entries that expired under a shortened retention are erased here.
  const repoMemory = sets.find(({ namespace }) => namespace.scope === "repo");
  if (repoMemory?.entries.some((entry) => repoMemory.isExpired(entry)))
    await editMemorySet(memories, repoMemory.namespace, policy, () => {});

  const memoryFile = sets.length > 0 ? recall(sets, run.text) : undefined;
  const keys = new Set(memoryFile?.keys);
  for (const memory of sets) {
    const ids = memory.entries.flatMap(({ id, key, approved }) => (approved && keys.has(key) ? id : []));
    await memories.noteGiven(memory.namespace, ids, { at: new Date().toISOString(), run: run.id });
  }
  return { grants, denied: sets.flatMap((memory) => memory.denied), memoryFile };
}

/** Given the `keys` that a run started with, returns the first one that it may no longer read. */
export async function firstRevoked(
  memories: Memories,
  context: MemoryContext,
  policy: Policy,
  keys: string[],
): Promise<string | undefined> {
  const reads = grantsOf(policy, context.runTrust)?.reads ?? [];
  const isDenied = await loadDenialCheck(memories, context, policy);
  return keys.find((key) => !reads.some((scope) => scope === scopeOf(key)) || isDenied(key));
}

/**
 * Returns a predicate for whether a key is denied now. It loads denials but no entries, so it is cheap to call often.
 */
export async function loadDenialCheck(
  memories: Memories,
  { namespace, familiar }: Pick<MemoryContext, "namespace" | "familiar">,
  policy: Policy,
): Promise<(key: string) => boolean> {
  const sets = await Promise.all(
    Object.values(namespacesByScope(namespace, familiar)).map(
      async (each) =>
        new MemorySet({ namespace: each, entries: [], denials: await memories.denials(each) }, policy),
    ),
  );
  return (key) => sets.some((memory) => memory.denialOf(followRename(memory.namespace, key)));
}

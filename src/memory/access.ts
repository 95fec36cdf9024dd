import { scopeOf } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Memories } from "../store/memories.ts";
import type { RepoNamespace } from "../store/memory-records.ts";
import { editMemorySet, readMemorySet } from "./editing.ts";
import { type Grants, grantsOf, namespacesAround, type RunTrust } from "./grants.ts";
import { MemorySet } from "./memory-set.ts";
import { underPresentName } from "./namespaces.ts";
import { type Recollection, recall } from "./recall.ts";

/** Where a run stands towards memory. */
export type MemoryContext = { namespace: RepoNamespace; familiar: string; runTrust: RunTrust };

/** What a run is given. With no scope to read, it has no `memory.md`. */
export type Granted = { grants: Grants; denied: string[]; recollection?: Recollection };

/** Chooses a run's memory, or nothing when memory is off. */
export async function grantMemory(
  memories: Memories,
  context: MemoryContext,
  policy: Policy,
  task: string,
): Promise<Granted | undefined> {
  const grants = grantsOf(policy, context.runTrust);
  if (!grants) return undefined;

  const namespaces = namespacesAround(context.namespace, context.familiar);
  const sets = await Promise.all(
    grants.reads.map((scope) => readMemorySet(memories, namespaces[scope], policy)),
  );
  // The hourly sweep asks GitHub nothing, so a retention that was shortened is met here.
  const own = sets.find(({ namespace }) => namespace.scope === "repo");
  if (own?.entries.some((entry) => own.isExpired(entry)))
    await editMemorySet(memories, own.namespace, policy, () => {});
  return {
    grants,
    denied: sets.flatMap((memory) => memory.denied),
    recollection: sets.length > 0 ? recall(sets, task) : undefined,
  };
}

/** The first of the `keys` that a run was given, and would be given no longer. */
export async function firstRevoked(
  memories: Memories,
  context: MemoryContext,
  policy: Policy,
  keys: string[],
): Promise<string | undefined> {
  const reads = grantsOf(policy, context.runTrust)?.reads ?? [];
  const isDenied = await denialTest(memories, context, policy);
  return keys.find((key) => !reads.some((scope) => scope === scopeOf(key)) || isDenied(key));
}

/** Tells whether a key is denied as things stand now. It reads no entries, so it can be done often. */
export async function denialTest(
  memories: Memories,
  { namespace, familiar }: MemoryContext,
  policy: Policy,
): Promise<(key: string) => boolean> {
  const sets = await Promise.all(
    Object.values(namespacesAround(namespace, familiar)).map(
      async (each) =>
        new MemorySet({ namespace: each, entries: [], denials: await memories.denials(each) }, policy),
    ),
  );
  return (key) => sets.some((memory) => memory.denialOf(underPresentName(memory.namespace, key)));
}

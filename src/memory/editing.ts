import type { Memories } from "../store/memories.ts";
import { type Namespace, systemStamp } from "../store/memory-records.ts";
import { MemorySet, type MemorySettings, NO_SETTINGS } from "./memory-set.ts";

export async function readMemorySet(
  memories: Memories,
  namespace: Namespace,
  settings: MemorySettings,
): Promise<MemorySet> {
  return new MemorySet(await memories.read(namespace), settings);
}

/** Lets `edit` change one namespace, after erasing what has expired there. */
export function editMemorySet<T>(
  memories: Memories,
  namespace: Namespace,
  settings: MemorySettings,
  edit: (memory: MemorySet) => T,
): Promise<T> {
  return memories.change([namespace], ([before = { namespace, entries: [], denials: [] }]) => {
    const memory = new MemorySet(before, settings);
    // One repository's shorter retention hides shared entries from its runs, but must not erase them for the rest.
    const judge = namespace.scope === "repo" ? memory : new MemorySet(before, NO_SETTINGS);
    memory.erase(
      memory.entries.filter((entry) => judge.isExpired(entry)),
      "expired",
      systemStamp(),
    );
    const result = edit(memory);
    return { contents: [memory], events: memory.events, result };
  });
}

export async function eraseExpired(memories: Memories): Promise<void> {
  for (const namespace of await memories.namespaces()) {
    const memory = await readMemorySet(memories, namespace, NO_SETTINGS);
    if (memory.entries.some((entry) => memory.isExpired(entry)))
      await editMemorySet(memories, namespace, NO_SETTINGS, () => {});
  }
}

// Loads a `MemorySet` from the store, and saves it after an edit.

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

/** Erases a namespace's expired entries, applies `edit`, and saves the result atomically with its audit events. */
export function editMemorySet<T>(
  memories: Memories,
  namespace: Namespace,
  settings: MemorySettings,
  edit: (memory: MemorySet) => T,
): Promise<T> {
  return memories.change([namespace], ([before = { namespace, entries: [], denials: [] }]) => {
    const memory = new MemorySet(before, settings);
    // A repository's shorter retention hides shared entries from its own runs, but must not erase them for other
    // repositories.
    const retention = namespace.scope === "repo" ? memory : new MemorySet(before, NO_SETTINGS);
    memory.erase(
      memory.entries.filter((entry) => retention.isExpired(entry)),
      "expired",
      systemStamp(),
    );
    const result = edit(memory);
    return { contents: [memory], events: memory.events, result };
  });
}

/** The periodic sweep. It uses each entry's stored expiry, and reads no policy. */
export async function eraseExpired(memories: Memories): Promise<void> {
  for (const namespace of await memories.namespaces()) {
    const memory = await readMemorySet(memories, namespace, NO_SETTINGS);
    if (memory.entries.some((entry) => memory.isExpired(entry)))
      await editMemorySet(memories, namespace, NO_SETTINGS, () => {});
  }
}

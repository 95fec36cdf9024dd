// Searching and moderating memory, for the dashboard, the API and the command line.

import type { Deps } from "../deps.ts";
import type { Memories } from "../store/memories.ts";
import { type Entry, type Namespace, namespaceId, type Stamp } from "../store/memory-records.ts";
import { type EditResult, MODERATION } from "./edits.ts";
import { locateInNamespace, type MemoryLocation, settingsAt } from "./locations.ts";
import { type MemorySet, NO_SETTINGS } from "./memory-set.ts";
import { editMemorySet, readMemorySet } from "./storage.ts";

export type ModerationVerb = keyof typeof MODERATION;

/** An entry as the API lists it. The JSON field `space` is the id of its namespace. */
export type ListedEntry = ReturnType<typeof withState> & { space: string };

type MemorySearch = {
  namespaces: Namespace[];
  state?: string;
  words?: string;
  limit: number;
  cursor?: string;
};

const NAMESPACES_PER_BATCH = 200;

export function isModerationVerb(verb: string): verb is ModerationVerb {
  return Object.hasOwn(MODERATION, verb);
}

/** Approves, rejects, forgets or allows the entry or key at `location`. */
export async function moderateMemory(
  verb: ModerationVerb,
  location: MemoryLocation,
  stamp: Stamp,
  deps: Deps<"config" | "store" | "github" | "policies">,
): Promise<EditResult> {
  // Removing memory must work even while a policy file is broken, so it reads no policy.
  const settings = verb === "forget" || verb === "reject" ? NO_SETTINGS : await settingsAt(location, deps);
  return editMemorySet(deps.store.memories, location.namespace, settings, (memory) =>
    MODERATION[verb](memory, location.target, stamp),
  );
}

/**
 * Returns one page of matching entries. The search itself ignores policy, so it also finds entries that a policy
 * denies. Policies are then read for this page only, to mark those entries as denied.
 */
export async function searchMemory(
  search: MemorySearch,
  deps: Deps<"config" | "store" | "github" | "policies">,
) {
  const { memories } = deps.store;
  const { items, next } = await searchStored(memories, search);
  const sets = new Map<string, MemorySet>();
  for (const namespace of search.namespaces.filter((namespace) =>
    items.some((item) => item.space === namespaceId(namespace)),
  )) {
    // Entries stay visible, and so can be forgotten, while GitHub is down or a policy file is broken.
    const settings = await locateInNamespace(namespace, "", deps.github)
      .then((location) => settingsAt(location, deps))
      .catch(() => NO_SETTINGS);
    sets.set(namespaceId(namespace), await readMemorySet(memories, namespace, settings));
  }
  const applyPolicy = (item: ListedEntry) => {
    const memory = sets.get(item.space);
    return { ...item, ...(memory && withState(item, memory)) };
  };
  return { items: items.map(applyPolicy), next };
}

/** Results are ordered by namespace, key and id. The cursor is those three for the last entry of a page. */
async function searchStored(
  memories: Memories,
  { namespaces, state, words = "", limit, cursor = "" }: MemorySearch,
) {
  const cursorOf = ({ space, key, id }: ListedEntry) => `${space} ${key} ${id}`;
  const compare = (a: string, b: string) => Number(a > b) - Number(a < b);
  const searchWords = words.toLowerCase().split(/\s+/);
  const isMatch = (entry: ListedEntry) =>
    (state ? entry.state === state : entry.state !== "expired") &&
    cursorOf(entry) > cursor &&
    searchWords.every((word) => `${entry.id} ${entry.key} ${entry.text}`.toLowerCase().includes(word));

  const unsearched = namespaces
    .filter((namespace) => `${namespaceId(namespace)} \uffff` > cursor)
    .sort((a, b) => compare(namespaceId(a), namespaceId(b)));
  const found: ListedEntry[] = [];
  while (unsearched.length > 0 && found.length <= limit) {
    const sets = await Promise.all(
      unsearched
        .splice(0, NAMESPACES_PER_BATCH)
        .map((namespace) => readMemorySet(memories, namespace, NO_SETTINGS)),
    );
    const entries = sets.flatMap((memory) =>
      memory.entries.map((entry) => ({
        ...withState(entry, memory),
        space: namespaceId(memory.namespace),
      })),
    );
    found.push(
      ...entries
        .filter(isMatch)
        .sort((a, b) => compare(cursorOf(a), cursorOf(b)))
        .slice(0, limit + 1),
    );
  }
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { items: found.slice(0, limit), next: last && cursorOf(last) };
}

/** Adds an entry's state and its effective expiry under the set's policy. */
export function withState(entry: Entry, memory: MemorySet) {
  const approval = entry.approved ? "approved" : "pending";
  return {
    ...entry,
    expiresAt: new Date(memory.expiryOf(entry)).toJSON(),
    state: memory.isExpired(entry) ? "expired" : memory.denialOf(entry.key) ? "denied" : approval,
  };
}

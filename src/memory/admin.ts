import type { Deps } from "../deps.ts";
import type { Memories } from "../store/memories.ts";
import { type Entry, type Namespace, namespaceId, type Stamp } from "../store/memory-records.ts";
import { editMemorySet, readMemorySet } from "./editing.ts";
import { type MemoryLocation, placeIn, settingsAt } from "./locations.ts";
import { type MemorySet, NO_SETTINGS } from "./memory-set.ts";
import { DECISIONS, type EditResult } from "./verdicts.ts";

export type Decision = keyof typeof DECISIONS;

/** An entry as the API lists it. `space` is the id of its namespace. */
export type Listed = ReturnType<typeof withState> & { space: string };

type Search = { namespaces: Namespace[]; state?: string; words?: string; limit: number; cursor?: string };

const SPACES_AT_ONCE = 200;

export function isDecision(verb: string): verb is Decision {
  return Object.hasOwn(DECISIONS, verb);
}

export async function decideMemory(
  verb: Decision,
  place: MemoryLocation,
  stamp: Stamp,
  deps: Deps<"config" | "store" | "github" | "policies">,
): Promise<EditResult> {
  // Taking memory away must not wait for a broken policy file to be mended.
  const settings = verb === "forget" || verb === "reject" ? NO_SETTINGS : await settingsAt(place, deps);
  return editMemorySet(deps.store.memories, place.namespace, settings, (memory) =>
    DECISIONS[verb](memory, place.target, stamp),
  );
}

/** One page of entries. Only that page's policies are read, so an entry that they deny is found, and says so. */
export async function searchMemory(search: Search, deps: Deps<"config" | "store" | "github" | "policies">) {
  const { memories } = deps.store;
  const { items, next } = await searchStored(memories, search);
  const sets = new Map<string, MemorySet>();
  for (const namespace of search.namespaces.filter((namespace) =>
    items.some((item) => item.space === namespaceId(namespace)),
  )) {
    // What is stored can be seen and forgotten while GitHub or a policy file is broken.
    const settings = await placeIn(namespace, "", deps.github)
      .then((place) => settingsAt(place, deps))
      .catch(() => NO_SETTINGS);
    sets.set(namespaceId(namespace), await readMemorySet(memories, namespace, settings));
  }
  const underPolicy = (item: Listed) => {
    const memory = sets.get(item.space);
    return { ...item, ...(memory && withState(item, memory)) };
  };
  return { items: items.map(underPolicy), next };
}

async function searchStored(
  memories: Memories,
  { namespaces, state, words = "", limit, cursor = "" }: Search,
) {
  const positionOf = ({ space, key, id }: Listed) => `${space} ${key} ${id}`;
  const byPosition = (a: string, b: string) => Number(a > b) - Number(a < b);
  const wanted = words.toLowerCase().split(/\s+/);
  const isWanted = (entry: Listed) =>
    (state ? entry.state === state : entry.state !== "expired") &&
    positionOf(entry) > cursor &&
    wanted.every((word) => `${entry.id} ${entry.key} ${entry.text}`.toLowerCase().includes(word));

  const left = namespaces
    .filter((namespace) => `${namespaceId(namespace)} \uffff` > cursor)
    .sort((a, b) => byPosition(namespaceId(a), namespaceId(b)));
  const found: Listed[] = [];
  while (left.length > 0 && found.length <= limit) {
    const sets = await Promise.all(
      left.splice(0, SPACES_AT_ONCE).map((namespace) => readMemorySet(memories, namespace, NO_SETTINGS)),
    );
    const entries = sets.flatMap((memory) =>
      memory.entries.map((entry) => ({
        ...withState(entry, memory),
        space: namespaceId(memory.namespace),
      })),
    );
    found.push(
      ...entries
        .filter(isWanted)
        .sort((a, b) => byPosition(positionOf(a), positionOf(b)))
        .slice(0, limit + 1),
    );
  }
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { items: found.slice(0, limit), next: last && positionOf(last) };
}

export function withState(entry: Entry, memory: MemorySet) {
  const approval = entry.approved ? "approved" : "pending";
  return {
    ...entry,
    expiresAt: new Date(memory.endOf(entry)).toJSON(),
    state: memory.isExpired(entry) ? "expired" : memory.denialOf(entry.key) ? "denied" : approval,
  };
}

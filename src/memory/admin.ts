// Searching and moderating memory, for the dashboard, the API and the command line.

import type { Deps } from "../deps.ts";
import { defaultBranchTip } from "../github/repositories.ts";
import type { Memories } from "../store/memories.ts";
import {
  type Denial,
  type Entry,
  type LastGiven,
  type Namespace,
  namespaceId,
} from "../store/memory-records.ts";
import { type Decision, type EditResult, MODERATION } from "./edits.ts";
import { digestOf } from "./entry-text.ts";
import { locateInNamespace, type MemoryLocation, settingsAt } from "./locations.ts";
import { MemorySet, type MemorySettings, NO_SETTINGS } from "./memory-set.ts";
import { editMemorySet, readMemorySet } from "./storage.ts";

export type ModerationVerb = keyof typeof MODERATION;

/**
 * An entry as the API lists it. `space` is the id of its namespace, and `replaces` what approving it would erase.
 * `corrections` are the ids of the proposals for an approved entry's key. With `isOff`, its repository has memory off.
 */
export type ListedEntry = ReturnType<typeof withState> & {
  space: string;
  lastGiven?: LastGiven;
  replaces?: Pick<Entry, "id" | "text">;
  corrections?: string[];
  isOff?: boolean;
};

type MemorySearch = {
  namespaces: Namespace[];
  state?: string;
  words?: string;
  keep?(entry: Entry): boolean;
  limit: number;
  cursor?: string;
};

const NAMESPACES_PER_BATCH = 200;

const compare = (a: string, b: string) => Number(a > b) - Number(a < b);

/** Whether a text has each word of a search, in any order and letter case. */
export function hasWords(text: string, words = ""): boolean {
  const lowerCase = text.toLowerCase();
  return words
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lowerCase.includes(word));
}

/** Shared memory is never off as a whole, since any one repository may have it on. */
export function isMemoryOff({ scope }: Namespace, settings: MemorySettings): boolean {
  return scope === "repo" && settings["memory.enabled"] === false;
}

export function isModerationVerb(verb: string): verb is ModerationVerb {
  return Object.hasOwn(MODERATION, verb);
}

/** Approves, rejects, confirms, forgets or allows the entry or key at `location`. */
export async function moderateMemory(
  verb: ModerationVerb,
  location: MemoryLocation,
  decision: Decision,
  deps: Deps<"config" | "store" | "github" | "policies">,
): Promise<EditResult> {
  // Removing memory must work even while a policy file is broken, so it reads no policy.
  const settings = verb === "forget" || verb === "reject" ? NO_SETTINGS : await settingsAt(location, deps);
  const tip =
    verb === "confirm" && location.repo ? await defaultBranchTip(deps.github, location.repo) : undefined;
  return editMemorySet(deps.store.memories, location.namespace, settings, (memory) =>
    MODERATION[verb](memory, location.target, { ...decision, tip }),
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
  const complete = async (namespace: Namespace) => {
    const own = items.filter(({ space }) => space === namespaceId(namespace));
    if (own.length === 0) return [];
    // Entries stay visible, and so can be forgotten, while GitHub is down or a policy file is broken.
    const settings = await locateInNamespace(namespace, "", deps.github)
      .then((location) => settingsAt(location, deps))
      .catch(() => NO_SETTINGS);
    const [memory, given] = await Promise.all([
      readMemorySet(memories, namespace, settings),
      memories.lastGiven(namespace),
    ]);
    return own.map((item) => {
      const sameKey = memory.find(item.key);
      const replaced = item.approved ? undefined : sameKey.find(({ approved }) => approved);
      const replaces = replaced && { id: replaced.id, text: replaced.text };
      const corrections = item.approved && sameKey.flatMap(({ id, approved }) => (approved ? [] : id));
      const isOff = isMemoryOff(namespace, settings);
      return {
        ...item,
        ...withState(item, memory),
        lastGiven: given.get(item.id),
        replaces,
        corrections,
        isOff,
      };
    });
  };
  const sorted = search.namespaces.toSorted((a, b) => compare(namespaceId(a), namespaceId(b)));
  return { items: (await Promise.all(sorted.map(complete))).flat(), next };
}

/** One page of the denials that `forget` made. The cursor is the last one's namespace and key. */
export async function searchDenials(
  { namespaces, words = "", limit, cursor = "" }: MemorySearch,
  { store }: Deps<"store">,
) {
  // Of an erased text only the hash is kept, so it is found only as a whole.
  const isMatch = ({ key, stamp, digests }: Denial) =>
    hasWords(`${key} ${stamp.by.name}`, words) || digests.includes(digestOf(words));
  const inNamespace = async (namespace: Namespace) => {
    const contents = { namespace, entries: [], denials: await store.memories.denials(namespace) };
    const { denials } = new MemorySet(contents, NO_SETTINGS);
    return denials.map((denial) => ({
      denial,
      namespace,
      position: `${namespaceId(namespace)} ${denial.key}`,
    }));
  };
  const found = (await Promise.all(namespaces.map(inNamespace)))
    .flat()
    .filter(({ denial, position }) => position > cursor && isMatch(denial))
    .sort((a, b) => compare(a.position, b.position));
  return {
    items: found.slice(0, limit),
    next: found.length > limit ? found[limit - 1]?.position : undefined,
  };
}

/** Results are ordered by namespace, key and id. The cursor is those three for the last entry of a page. */
async function searchStored(
  memories: Memories,
  { namespaces, state, words = "", keep, limit, cursor = "" }: MemorySearch,
) {
  const cursorOf = ({ space, key, id }: ListedEntry) => `${space} ${key} ${id}`;
  const isMatch = (entry: ListedEntry) =>
    entry.state !== "expired" &&
    (state === "stale" ? entry.stale === true : (state ?? entry.state) === entry.state) &&
    cursorOf(entry) > cursor &&
    (keep?.(entry) ?? true) &&
    hasWords([entry.id, entry.key, entry.text, ...(entry.files ?? [])].join(" "), words);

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
  const { basis: _, ...shown } = entry;
  return {
    ...shown,
    expiresAt: new Date(memory.expiryOf(entry)).toJSON(),
    state: memory.isExpired(entry) ? "expired" : memory.denialOf(entry.key) ? "denied" : approval,
  };
}

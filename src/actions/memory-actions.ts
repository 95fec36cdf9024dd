import { editShelf, viewShelf } from "../memory/editing.ts";
import { NO_TERMS, type Shelf } from "../memory/shelf.ts";
import { DECISIONS, type Verdict } from "../memory/verdicts.ts";
import type { Memories } from "../store/memories.ts";
import { type Entry, type Space, type Stamp, spaceId } from "../store/memory-records.ts";
import { type Needs, type Place, placeIn, termsAt } from "./memory-places.ts";

export type Decision = keyof typeof DECISIONS;

export type Listed = ReturnType<typeof withState> & { space: string };

type Search = { spaces: Space[]; state?: string; words?: string; limit: number; cursor?: string };

const SPACES_AT_ONCE = 200;

export function isDecision(verb: string): verb is Decision {
  return Object.hasOwn(DECISIONS, verb);
}

export async function decideMemory(
  verb: Decision,
  place: Place,
  stamp: Stamp,
  needs: Needs,
): Promise<Verdict> {
  // Taking memory away must not wait for a broken policy file to be mended.
  const terms = verb === "forget" || verb === "reject" ? NO_TERMS : await termsAt(place, needs);
  return editShelf(needs.store.memories, place.space, terms, (shelf) =>
    DECISIONS[verb](shelf, place.target, stamp),
  );
}

/** One page of entries. Only that page's policies are read, so an entry that they deny is found, and says so. */
export async function searchMemory(search: Search, needs: Needs) {
  const { memories } = needs.store;
  const { items, next } = await searchStored(memories, search);
  const shelves = new Map<string, Shelf>();
  for (const space of search.spaces.filter((space) => items.some((item) => item.space === spaceId(space)))) {
    // What is stored can be seen and forgotten while GitHub or a policy file is broken.
    const terms = await placeIn(space, "", needs.github)
      .then((place) => termsAt(place, needs))
      .catch(() => NO_TERMS);
    shelves.set(spaceId(space), await viewShelf(memories, space, terms));
  }
  const underPolicy = (item: Listed) => {
    const shelf = shelves.get(item.space);
    return { ...item, ...(shelf && withState(item, shelf)) };
  };
  return { items: items.map(underPolicy), next };
}

async function searchStored(memories: Memories, { spaces, state, words = "", limit, cursor = "" }: Search) {
  const positionOf = ({ space, key, id }: Listed) => `${space} ${key} ${id}`;
  const byPosition = (a: string, b: string) => Number(a > b) - Number(a < b);
  const wanted = words.toLowerCase().split(/\s+/);
  const isWanted = (entry: Listed) =>
    (state ? entry.state === state : entry.state !== "expired") &&
    positionOf(entry) > cursor &&
    wanted.every((word) => `${entry.id} ${entry.key} ${entry.text}`.toLowerCase().includes(word));

  const left = spaces
    .filter((space) => `${spaceId(space)} \uffff` > cursor)
    .sort((a, b) => byPosition(spaceId(a), spaceId(b)));
  const found: Listed[] = [];
  while (left.length > 0 && found.length <= limit) {
    const shelves = await Promise.all(
      left.splice(0, SPACES_AT_ONCE).map((space) => viewShelf(memories, space, NO_TERMS)),
    );
    const entries = shelves.flatMap((shelf) =>
      shelf.entries.map((entry) => ({ ...withState(entry, shelf), space: spaceId(shelf.space) })),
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

export function withState(entry: Entry, shelf: Shelf) {
  const standing = entry.approved ? "approved" : "pending";
  return {
    ...entry,
    expiresAt: new Date(shelf.endOf(entry)).toJSON(),
    state: shelf.isExpired(entry) ? "expired" : shelf.denialOf(entry.key) ? "denied" : standing,
  };
}

import type { Policy } from "../config/policy-rules.ts";
import type { Memories } from "../store/memories.ts";
import type { RepoSpace } from "../store/memory-records.ts";
import { editShelf, viewShelf } from "./editing.ts";
import { type Grants, grantsOf, type Standing, spacesAround } from "./grants.ts";
import { scopeOf } from "./keys.ts";
import { type Recollection, recall } from "./recall.ts";
import { Shelf } from "./shelf.ts";
import { underPresentName } from "./spaces.ts";

/** Where a run stands towards memory. */
export type Seat = { space: RepoSpace; familiar: string; standing: Standing };

/** What a run is given. With no scope to read, it has no `memory.md`. */
export type Granted = { grants: Grants; denied: string[]; recollection?: Recollection };

/** Chooses a run's memory, or nothing when memory is off. */
export async function grantMemory(
  memories: Memories,
  seat: Seat,
  policy: Policy,
  task: string,
): Promise<Granted | undefined> {
  const grants = grantsOf(policy, seat.standing);
  if (!grants) return undefined;

  const spaces = spacesAround(seat.space, seat.familiar);
  const shelves = await Promise.all(grants.reads.map((scope) => viewShelf(memories, spaces[scope], policy)));
  // The hourly sweep asks GitHub nothing, so a retention that was shortened is met here.
  const own = shelves.find(({ space }) => space.scope === "repo");
  if (own?.entries.some((entry) => own.isExpired(entry)))
    await editShelf(memories, own.space, policy, () => {});
  return {
    grants,
    denied: shelves.flatMap((shelf) => shelf.denied),
    recollection: shelves.length > 0 ? recall(shelves, task) : undefined,
  };
}

/** The first of the `keys` that a run was given, and would be given no longer. */
export async function firstRevoked(
  memories: Memories,
  seat: Seat,
  policy: Policy,
  keys: string[],
): Promise<string | undefined> {
  const reads = grantsOf(policy, seat.standing)?.reads ?? [];
  const isDenied = await denialTest(memories, seat, policy);
  return keys.find((key) => !reads.some((scope) => scope === scopeOf(key)) || isDenied(key));
}

/** Tells whether a key is denied as things stand now. It reads no entries, so it can be done often. */
export async function denialTest(
  memories: Memories,
  { space, familiar }: Seat,
  policy: Policy,
): Promise<(key: string) => boolean> {
  const shelves = await Promise.all(
    Object.values(spacesAround(space, familiar)).map(
      async (each) => new Shelf({ space: each, entries: [], denials: await memories.denials(each) }, policy),
    ),
  );
  return (key) => shelves.some((shelf) => shelf.denialOf(underPresentName(shelf.space, key)));
}

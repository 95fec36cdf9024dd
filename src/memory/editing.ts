import type { Memories } from "../store/memories.ts";
import { type Space, systemStamp } from "../store/memory-records.ts";
import { NO_TERMS, Shelf, type Terms } from "./shelf.ts";

export async function viewShelf(memories: Memories, space: Space, terms: Terms): Promise<Shelf> {
  return new Shelf(await memories.read(space), terms);
}

/** Lets `edit` change one space, after erasing what has expired there. */
export function editShelf<T>(
  memories: Memories,
  space: Space,
  terms: Terms,
  edit: (shelf: Shelf) => T,
): Promise<T> {
  return memories.change([space], ([before = { space, entries: [], denials: [] }]) => {
    const shelf = new Shelf(before, terms);
    // One repository's shorter retention hides shared entries from its runs, but must not erase them for the rest.
    const judge = space.scope === "repo" ? shelf : new Shelf(before, NO_TERMS);
    shelf.erase(
      shelf.entries.filter((entry) => judge.isExpired(entry)),
      "expired",
      systemStamp(),
    );
    const result = edit(shelf);
    return { contents: [shelf], events: shelf.events, result };
  });
}

export async function eraseExpired(memories: Memories): Promise<void> {
  for (const space of await memories.spaces()) {
    const shelf = await viewShelf(memories, space, NO_TERMS);
    if (shelf.entries.some((entry) => shelf.isExpired(entry)))
      await editShelf(memories, space, NO_TERMS, () => {});
  }
}

// An entry can name the files that it rests on. Once one of those changes on the default branch, the entry is stale.

import { z } from "zod";
import { objectIdsOf } from "../git/trees.ts";
import type { Memories } from "../store/memories.ts";
import { type Entry, type RepoNamespace, systemStamp } from "../store/memory-records.ts";
import { NO_SETTINGS } from "./memory-set.ts";
import { editMemorySet, readMemorySet } from "./storage.ts";

export const MAX_FILES = 20;

/** A run's mirror was fetched within this time. */
const MIRROR_AGE_MS = 10 * 60_000;

/** A path from the repository's root. It has no "." or "..", which git would resolve from its working folder. */
export const entryFile = z
  .string()
  .trim()
  .max(500)
  .transform((path) => path.replace(/^(\/workspace\/|\.\/)|\/$/g, ""))
  .refine(
    (path) => !/\p{C}/u.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part)),
    "expected a path in the repository",
  );

/** What a proposal rests on: each of its files as it is in any of `commits`. A file that is in none is left out. */
export async function basisOf(
  named: string[],
  commits: string[],
  cwd: string,
): Promise<Pick<Entry, "files" | "basis">> {
  const paths = [...new Set(named.flatMap((path) => entryFile.safeParse(path).data ?? []))].slice(
    0,
    MAX_FILES,
  );
  const ids = await objectIdsOf(
    cwd,
    paths.flatMap((path) => commits.map((commit) => `${commit}:${path}`)),
  );
  const versionsOf = (path: string) => [
    ...new Set(commits.map((commit) => ids.get(`${commit}:${path}`) ?? "")),
  ];
  const files = paths.filter((path) => versionsOf(path).some(Boolean));
  return files.length > 0 ? { files, basis: { versions: files.map(versionsOf) } } : {};
}

/** Marks the entries whose files are no longer as they were. `tip` is the default branch's commit in the repository at `cwd`. */
export async function markStale(
  memories: Memories,
  namespace: RepoNamespace,
  { cwd, tip }: { cwd: string; tip: string },
): Promise<void> {
  const { entries } = await readMemorySet(memories, namespace, NO_SETTINGS);
  const fresh = entries.filter(({ basis, stale }) => basis && !stale);
  const names = fresh.flatMap(({ files = [], basis }) => {
    const commits = basis && "commit" in basis ? [tip, basis.commit] : [tip];
    return commits.flatMap((commit) => [commit, ...files.map((path) => `${commit}:${path}`)]);
  });
  const ids = await objectIdsOf(cwd, names);
  const hasChanged = ({ files = [], basis }: Entry) =>
    files.some((path, index) => {
      const present = ids.get(`${tip}:${path}`) ?? "";
      if (!basis || "versions" in basis) return !basis?.versions[index]?.includes(present);
      if (ids.has(basis.commit)) return present !== (ids.get(`${basis.commit}:${path}`) ?? "");
      // The commit is either newer than the mirror, or has been force-pushed away.
      return Date.now() - Date.parse(basis.at) > MIRROR_AGE_MS;
    });

  const keyOf = ({ id, basis }: Entry) => JSON.stringify([id, basis]);
  const changed = new Set(fresh.filter(hasChanged).map(keyOf));
  if (changed.size === 0) return;
  await editMemorySet(memories, namespace, NO_SETTINGS, (memory) => {
    // One may have been confirmed meanwhile, and then has another basis.
    for (const entry of memory.entries.filter((each) => !each.stale && changed.has(keyOf(each))))
      memory.put({ ...entry, stale: true }, "stale", systemStamp());
  });
}

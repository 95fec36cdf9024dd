// Reads files from a commit, without a checkout.

import { LruMap } from "toad-cache";
import { git, gitBytes } from "./git.ts";

export type TreeEntry = { mode: string; id: string; size: number; path: string };

type GitObject = { id: string; kind: string; bytes: Buffer };

const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
export const LINK_MODE = "120000";
export const SUBMODULE_MODE = "160000";

/** Lists a commit's files, or only those under `paths`. Sizes are known only when `paths` is given. */
export async function listTree(cwd: string, commit: string, paths: string[] = []): Promise<TreeEntry[]> {
  const listing = await git(
    ["ls-tree", "-r", "-z", ...(paths.length > 0 ? ["--long"] : []), commit, "--", ...paths],
    { cwd },
  );
  return [...listing.matchAll(/(\d+) \w+ (\w+) *(\d*)-?\t([^\0]*)\0/g)].map(
    ([, mode = "", id = "", size, path = ""]) => ({ mode, id, size: Number(size), path }),
  );
}

type FoundFiles = readonly Omit<TreeEntry, "size">[];

/** Each run searches the same few commits in the same ways, and a commit never changes. Large results are not kept. */
const searches = new LruMap<FoundFiles>(200);
const MAX_FILES_KEPT = 100;

/** The files that match any of some patterns, which `ls-tree` does not take. `commit` must be an id, and not a ref. */
export async function findFiles(
  cwd: string,
  commit: string,
  globs: string[],
  magic: "glob" | "glob,icase" = "glob",
): Promise<FoundFiles> {
  const args = [
    "diff-tree",
    "-r",
    "-z",
    EMPTY_TREE,
    commit,
    "--",
    ...globs.map((glob) => `:(${magic})${glob}`),
  ];
  const key = JSON.stringify([cwd, args]);
  const known = searches.get(key);
  if (known) return known;

  const files = Array.from(
    (await git(args, { cwd })).matchAll(/:\d+ (\d+) \w+ (\w+) A\0([^\0]+)\0/g),
    ([, mode = "", id = "", path = ""]) => ({ mode, id, path }),
  );
  if (files.length <= MAX_FILES_KEPT) searches.set(key, files);
  return files;
}

export async function namesIn(cwd: string, tree: string): Promise<string[]> {
  return (await git(["ls-tree", "-z", "--name-only", tree], { cwd })).split("\0").filter(Boolean);
}

/** The id of each object that exists, by its name, such as `commit:path`. */
export async function objectIdsOf(cwd: string, names: string[]): Promise<Map<string, string>> {
  const unique = [...new Set(names)];
  if (unique.length === 0) return new Map();
  const lines = (
    await git(["cat-file", "--batch-check=%(objectname)"], { cwd, input: `${unique.join("\n")}\n` })
  ).split("\n");
  return new Map(
    unique.flatMap((name, index) =>
      /^[0-9a-f]+$/.test(lines[index] ?? "") ? [[name, lines[index] ?? ""]] : [],
    ),
  );
}

/** Reads objects by id or as `commit:path`. Symbolic links are followed within the tree, never out of it. */
export async function lookUpObjects(cwd: string, names: string[]): Promise<(GitObject | undefined)[]> {
  if (names.length === 0) return [];
  const output = await gitBytes(["cat-file", "--batch", "--follow-symlinks"], {
    cwd,
    input: `${names.join("\n")}\n`,
  });
  let offset = 0;
  return names.map(() => {
    const start = output.indexOf("\n", offset) + 1;
    const [, id, kind = "", size] =
      /^(?:(\w+) )?(\w+) (\d+)\n$/.exec(output.toString("latin1", offset, start)) ?? [];
    offset = size === undefined ? start : start + Number(size) + 1;
    return id ? { id, kind, bytes: output.subarray(start, offset - 1) } : undefined;
  });
}

/** The contents of blobs or commits. A tree or a missing object gives `undefined`. */
export async function readObjects(cwd: string, names: string[]): Promise<(Buffer | undefined)[]> {
  return (await lookUpObjects(cwd, names)).map((found) =>
    found?.kind === "tree" ? undefined : found?.bytes,
  );
}

/** Reads text files from a commit, by path. Missing files are left out. */
export async function readFiles(cwd: string, commit: string, paths: string[]): Promise<Map<string, string>> {
  const contents = await readObjects(
    cwd,
    paths.map((path) => `${commit}:${path}`),
  );
  return new Map(
    paths.flatMap((path, index) =>
      contents[index] ? [[path, new TextDecoder().decode(contents[index])]] : [],
    ),
  );
}

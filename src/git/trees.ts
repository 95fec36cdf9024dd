import { git, gitBytes } from "./git.ts";

export type TreeEntry = { mode: string; id: string; size: number; path: string };

type GitObject = { id: string; kind: string; bytes: Buffer };

export const LINK_MODE = "120000";

/** The files of a commit: all, or those under `paths`. */
export async function listTree(cwd: string, commit: string, paths: string[] = []): Promise<TreeEntry[]> {
  const listing = await git(
    ["ls-tree", "-r", "-z", ...(paths.length > 0 ? ["--long"] : []), commit, "--", ...paths],
    { cwd },
  );
  return [...listing.matchAll(/(\d+) \w+ (\w+) *(\d*)-?\t([^\0]*)\0/g)].map(
    ([, mode = "", id = "", size, path = ""]) => ({ mode, id, size: Number(size), path }),
  );
}

export async function namesIn(cwd: string, tree: string): Promise<string[]> {
  return (await git(["ls-tree", "-z", "--name-only", tree], { cwd })).split("\0").filter(Boolean);
}

/** Objects, named by id or as `commit:path`. Links are followed within their tree, and never out of it. */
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

/** The contents of files or commits. */
export async function readObjects(cwd: string, names: string[]): Promise<(Buffer | undefined)[]> {
  return (await lookUpObjects(cwd, names)).map((found) =>
    found?.kind === "tree" ? undefined : found?.bytes,
  );
}

/** The texts of those files that a commit has, by path. */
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

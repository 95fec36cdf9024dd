// Collects the facts about a run's commits on which the gate decides.

import type { FindSecrets } from "../text/redactor.ts";
import { pathsWithConflictMarkers } from "./conflict-markers.ts";
import { git, tryGit } from "./git.ts";
import { findNewSecrets } from "./secret-scan.ts";
import { LINK_MODE, listTree, readObjects, SUBMODULE_MODE } from "./trees.ts";

/** The commits that are reachable from `head`, but not from `start` or `base`. */
export type CommitRange = { cwd: string; start: string; head: string; base?: string };

export type Symlink = { path: string; target: string };

/**
 * `paths` are all that any commit changed. `links` are the symbolic links
 * at the head, and `newLinks` are those that any commit added or changed.
 */
export type Inspection = {
  /** False when the work is too large to inspect. The lists are then empty. */
  isExamined: boolean;
  /** Whether the files at the head differ from those at the start. True for work that is too large to inspect. */
  changesFiles: boolean;
  commits: number;
  bytes: number;
  paths: string[];
  links: Symlink[];
  newLinks: Symlink[];
  /** Those of `paths` that are or were a submodule's pointer. */
  submodules: string[];
  /** Where a commit adds a secret. */
  secrets: { path: string; looksMadeUp: boolean }[];
  /** The files at the head that have new conflict markers. */
  conflicts: string[];
};

type NewObject = { id: string; type: string; size: number; path: string };

/** Work that exceeds either limit is not inspected. */
export const INSPECTION_LIMITS = { commits: 1000, bytes: 1024 ** 3 };

export async function inspect(range: CommitRange, findSecrets: FindSecrets): Promise<Inspection> {
  const objects = await newObjects(range);
  const commits = objects.filter(({ type }) => type === "commit").length;
  const bytes = objects.reduce((sum, { size }) => sum + size, 0);
  if (commits > INSPECTION_LIMITS.commits || bytes > INSPECTION_LIMITS.bytes)
    return {
      isExamined: false,
      changesFiles: true,
      commits,
      bytes,
      paths: [],
      links: [],
      newLinks: [],
      submodules: [],
      secrets: [],
      conflicts: [],
    };

  const byRun = await changedPaths(range.cwd, range.start, range.head);
  const [byCommit, overall, secrets, conflicts, tree] = await Promise.all([
    changesByCommit(range),
    netChangedPaths(range, byRun),
    findNewSecrets(
      objects.filter(({ type }) => type !== "commit"),
      range,
      findSecrets,
    ),
    pathsWithConflictMarkers(range),
    listTree(range.cwd, range.head),
  ]);
  const paths = [...new Set([...byCommit.map(({ path }) => path), ...overall])];
  const submodules = new Set(
    [
      ...byCommit.filter(({ modes }) => modes.includes(SUBMODULE_MODE)),
      ...tree.filter(({ mode }) => mode === SUBMODULE_MODE),
    ].map(({ path }) => path),
  );
  return {
    isExamined: true,
    changesFiles: byRun.length > 0,
    submodules: paths.filter((path) => submodules.has(path)),
    commits,
    bytes,
    paths,
    secrets: secrets.map(({ path, looksMadeUp }) => ({ path, looksMadeUp })),
    conflicts,
    links: await linksAmong(tree, range.cwd),
    newLinks: await linksAmong(byCommit, range.cwd),
  };
}

export async function changedPaths(cwd: string, from: string, to: string): Promise<string[]> {
  const args = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", from, to];
  return (await git(args, { cwd })).split("\0").filter(Boolean);
}

function revisionsOf({ start, head, base }: CommitRange): string[] {
  return [head, `^${start}`, ...(base ? [`^${base}`] : [])];
}

async function newObjects(range: CommitRange): Promise<NewObject[]> {
  const { cwd } = range;
  const listing = await git(["rev-list", "--objects", ...revisionsOf(range)], { cwd });
  if (listing === "") return [];
  const described = await git(
    ["cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)"],
    { cwd, input: `${listing}\n` },
  );
  return described.split("\n").map((line) => {
    const [id = "", type = "", size, ...path] = line.split(" ");
    return { id, type, size: Number(size), path: path.join(" ") };
  });
}

/**
 * The files that each commit changes. A rename gives both paths. A merge gives only what differs from all of its
 * parents.
 */
export async function changesByCommit(range: CommitRange) {
  const options = [
    "--format=",
    "--raw",
    "-z",
    "--no-abbrev",
    "--no-renames",
    "--root",
    "-c",
    "--ignore-submodules=none",
  ];
  const listing = await git(["log", ...options, ...revisionsOf(range)], { cwd: range.cwd });
  return Array.from(
    listing.matchAll(/:+((?:\d{6} )*(\d{6})) (?:\w{40} )*(\w{40}) \w+\0([^\0]+)\0/g),
    ([, modes = "", mode = "", id = "", path = ""]) => ({ modes: modes.split(" "), mode, id, path }),
  );
}

/**
 * The paths that the run changed overall. A merge can undo a change of the base by keeping one parent's file whole.
 * No single commit shows that, so the pull request's diffs before and after the run are compared.
 */
async function netChangedPaths(
  { cwd, start, head, base = start }: CommitRange,
  byRun: string[],
): Promise<string[]> {
  const mergeBaseOf = async (commit: string) =>
    commit === base ? base : (await tryGit(["merge-base", commit, base], { cwd })).stdout || start;
  const [oldMergeBase, newMergeBase] = await Promise.all([mergeBaseOf(start), mergeBaseOf(head)]);
  if (oldMergeBase === newMergeBase) return byRun;

  const [before, after] = await Promise.all([
    changedPaths(cwd, oldMergeBase, start),
    changedPaths(cwd, newMergeBase, head),
  ]);
  const [wasChanged, isTouched] = [new Set(before), new Set(byRun)];
  return after.filter((path) => !wasChanged.has(path) || isTouched.has(path));
}

async function linksAmong(
  files: { mode: string; id: string; path: string }[],
  cwd: string,
): Promise<Symlink[]> {
  const links = files.filter(({ mode }) => mode === LINK_MODE);
  const targets = await readObjects(
    cwd,
    links.map(({ id }) => id),
  );
  return links.map(({ path }, index) => ({ path, target: targets[index]?.toString("utf8", 0, 4096) ?? "" }));
}

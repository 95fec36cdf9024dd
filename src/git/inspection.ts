import type { FindSecrets } from "../text/redactor.ts";
import { git, tryGit } from "./git.ts";
import { pathsWithSecrets } from "./secret-scan.ts";
import { LINK_MODE, listTree, readObjects } from "./trees.ts";

/** The commits from `start` to `head`, less those that `base` has. */
export type Span = { cwd: string; start: string; head: string; base?: string };

export type Link = { path: string; target: string };

/** What git shows of a run's work. `secrets` are the paths that have a new one. */
export type Inspection = {
  /** False when the work is too large to be looked into. The lists are then empty. */
  isExamined: boolean;
  commits: number;
  bytes: number;
  paths: string[];
  links: Link[];
  newLinks: Link[];
  secrets: string[];
};

type NewObject = { id: string; type: string; size: number; path: string };

/** Past these, work is not looked into any further. */
export const BEYOND_INSPECTION = { commits: 1000, bytes: 1024 ** 3 };

export async function inspect(span: Span, findSecrets: FindSecrets): Promise<Inspection> {
  const objects = await newObjects(span);
  const commits = objects.filter(({ type }) => type === "commit").length;
  const bytes = objects.reduce((sum, { size }) => sum + size, 0);
  if (commits > BEYOND_INSPECTION.commits || bytes > BEYOND_INSPECTION.bytes)
    return { isExamined: false, commits, bytes, paths: [], links: [], newLinks: [], secrets: [] };

  const [each, overall, secrets, links] = await Promise.all([
    changesOfEach(span),
    takenBack(span),
    pathsWithSecrets(
      objects.filter(({ type }) => type !== "commit"),
      span,
      findSecrets,
    ),
    listTree(span.cwd, span.head).then((files) => linksAmong(files, span.cwd)),
  ]);
  const paths = [...new Set([...each.map(({ path }) => path), ...overall])];
  return {
    isExamined: true,
    commits,
    bytes,
    paths,
    secrets,
    links,
    newLinks: await linksAmong(each, span.cwd),
  };
}

export async function changedPaths(cwd: string, from: string, to: string): Promise<string[]> {
  const args = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", from, to];
  return (await git(args, { cwd })).split("\0").filter(Boolean);
}

function rangeOf({ start, head, base }: Span): string[] {
  return [head, `^${start}`, ...(base ? [`^${base}`] : [])];
}

async function newObjects(span: Span): Promise<NewObject[]> {
  const { cwd } = span;
  const listing = await git(["rev-list", "--objects", ...rangeOf(span)], { cwd });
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

/** A rename shows as both of its paths. A merge shows only what differs from all of its parents. */
async function changesOfEach(span: Span) {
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
  const listing = await git(["log", ...options, ...rangeOf(span)], { cwd: span.cwd });
  return Array.from(
    listing.matchAll(/:+(?:\d{6} )*(\d{6}) (?:\w{40} )*(\w{40}) \w+\0([^\0]+)\0/g),
    ([, mode = "", id = "", path = ""]) => ({ mode, id, path }),
  );
}

/** A merge can undo the base's change by taking one parent's file whole. That shows only in what the pull request now changes. */
async function takenBack({ cwd, start, head, base }: Span): Promise<string[]> {
  const forkOf = async (commit: string) =>
    (await tryGit(["merge-base", commit, base ?? start], { cwd })).stdout || start;
  const [oldFork, newFork] = await Promise.all([forkOf(start), forkOf(head)]);
  const byRun = await changedPaths(cwd, start, head);
  if (oldFork === newFork) return byRun;

  const [before, after] = await Promise.all([
    changedPaths(cwd, oldFork, start),
    changedPaths(cwd, newFork, head),
  ]);
  const [wasChanged, isTouched] = [new Set(before), new Set(byRun)];
  return after.filter((path) => !wasChanged.has(path) || isTouched.has(path));
}

async function linksAmong(files: { mode: string; id: string; path: string }[], cwd: string): Promise<Link[]> {
  const links = files.filter(({ mode }) => mode === LINK_MODE);
  const targets = await readObjects(
    cwd,
    links.map(({ id }) => id),
  );
  return links.map(({ path }, index) => ({ path, target: targets[index]?.toString("utf8", 0, 4096) ?? "" }));
}

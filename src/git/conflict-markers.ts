import { git, tryGit } from "./git.ts";

/** `=======` alone also underlines a heading. `conflict-marker-size` can make markers longer. */
const MARKER = "^(<{7,}|>{7,}) ";
const MAX_FILES = 200;

/** The files that have more conflict markers at `head` than at `start`, unless `base` has those already. */
export async function pathsWithConflictMarkers(range: {
  cwd: string;
  start: string;
  head: string;
  base?: string;
}): Promise<string[]> {
  const { cwd, start, head, base = start } = range;
  const changedSince = async (commit: string) => {
    const args = ["diff-tree", "-r", "-z", "--name-only", "--find-renames", `-G${MARKER}`, commit, head];
    return (await git(args, { cwd })).split("\0").filter(Boolean);
  };
  const sinceStart = await changedSince(start);
  if (sinceStart.length === 0) return [];
  const sinceBase = new Set(await changedSince(base));
  const paths = sinceStart.filter((path) => sinceBase.has(path)).slice(0, MAX_FILES);
  if (paths.length === 0) return [];

  const countsAt = async (commit: string) => {
    const literals = paths.map((path) => `:(literal)${path}`);
    const { stdout } = await tryGit(["grep", "-z", "--count", "-E", MARKER, commit, "--", ...literals], {
      cwd,
    });
    const lines = stdout.matchAll(/\w+:([^\0]+)\0(\d+)\n?/g);
    return new Map(Array.from(lines, ([, path, count]) => [path, Number(count)]));
  };
  const [before, after] = await Promise.all([countsAt(start), countsAt(head)]);
  return paths.filter((path) => (after.get(path) ?? 0) > (before.get(path) ?? 0));
}

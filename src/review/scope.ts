// Which of a pull request's changes a review covers. The list of files comes from git, since GitHub's has a limit.

import { join } from "node:path";
import { attributeOf } from "../git/attributes.ts";
import { git, tryGit } from "../git/git.ts";
import { changesByCommit } from "../git/inspection.ts";
import { pathMatcher } from "../text/path-patterns.ts";

/**
 * `base` is where the pull request left its base branch. `since` is the commit of the last review, if this one goes on from
 * there. `ignored` are the changed files that it leaves out.
 */
export type Changes = {
  base: string;
  since?: string;
  hasMergedBase: boolean;
  files: string[];
  ignored: string[];
};

type Options = {
  cwd: string;
  head: string;
  baseTip?: string;
  lastReviewed?: string;
  /** The default branch's commit. A pull request's own attributes could hide any file from its review. */
  trusted: string;
  ignore: string[];
  scratch: string;
};

export async function findChanges({
  cwd,
  head,
  baseTip = head,
  lastReviewed,
  ...options
}: Options): Promise<Changes> {
  const mergeBase = async (a: string, b: string) => (await tryGit(["merge-base", a, b], { cwd })).stdout;
  const changedFrom = async (commit: string) =>
    (await git(["diff", "--name-only", "-z", commit, head], { cwd })).split("\0").filter(Boolean);

  const base = (await mergeBase(baseTip, head)) || head;
  const goesOn =
    lastReviewed && lastReviewed !== head && (await mergeBase(lastReviewed, head)) === lastReviewed;
  const since = goesOn ? lastReviewed : undefined;
  const hasMergedBase = since !== undefined && (await mergeBase(base, since)) !== base;
  const fresh =
    since && new Set((await changesByCommit({ cwd, start: since, head, base })).map(({ path }) => path));
  const changed = (await changedFrom(base)).filter((file) => !fresh || fresh.has(file));

  const index = join(options.scratch, `${crypto.randomUUID()}.index`);
  const generated = await attributeOf("linguist-generated", changed, { cwd, commit: options.trusted, index });
  const isIgnored = pathMatcher(options.ignore);
  const ignored = new Set(
    changed.filter((file, position) => isIgnored(file) || /^(set|true)$/.test(generated[position] ?? "")),
  );
  return {
    base,
    since,
    hasMergedBase,
    files: changed.filter((file) => !ignored.has(file)),
    ignored: [...ignored],
  };
}

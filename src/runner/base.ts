// Finds, from git's history, the branch on which a harness built its work.

import { git } from "../git/git.ts";
import type { Mirror } from "../git/mirrors.ts";
import { Quarantine, readBundleHeader } from "../git/quarantine.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Candidate } from "../run/checkpoint.ts";
import type { Target } from "../run/inputs.ts";

type Context = {
  target: Target;
  mirror: Mirror;
  folder: string;
  /** Whether the request itself chose the target's base. */
  isChosen: boolean;
  /** Of several branches that fit, one for which this is true is preferred. */
  isNamed(branch: string): boolean;
};

/** The commit that a bundle builds on, and its branch if that is not the target's base. Only a new pull request can change base. */
export async function findBase(
  bundle: string,
  { target, mirror, folder, isChosen, isNamed }: Context,
): Promise<Omit<Candidate, "bundle">> {
  const { start, baseBranch } = target;
  const { prerequisites } = await readBundleHeader(bundle);
  if (target.kind !== "new_pull_request" || prerequisites.every((commit) => commit === start))
    return { base: start };

  await using scratch = await scratchFolder(folder);
  const work = await Quarantine.receive({ bundle, mirror: mirror.path, folder: scratch.path });
  const fork = await work.forkPoint(start);
  // A merge that fast-forwards looks just like work on the branch that was merged.
  if (fork === start || (isChosen && (await work.isAncestor(start, fork)))) return { base: start };

  const endingThere = [...mirror.branches].filter(([, tip]) => tip === fork).map(([name]) => name);
  // Most branches have the base's older commits, so having one of those says nothing.
  const isOlder = await work.isAncestor(fork, start);
  const containing = isOlder ? [] : await branchesWith(fork, mirror);
  if (containing.includes(baseBranch)) return { base: start };
  const branches = [...endingThere, ...containing];
  const other = branches.find(isNamed) ?? branches[0];
  return other === undefined ? { base: start } : { base: fork, baseBranch: other };
}

async function branchesWith(commit: string, { path }: Mirror): Promise<string[]> {
  const args = ["for-each-ref", "--format=%(refname:strip=2)", "--contains", commit, "refs/heads"];
  return (await git(args, { cwd: path })).split("\n").filter(Boolean);
}

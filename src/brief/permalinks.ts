import { tryGit } from "../git/git.ts";
import type { RepoHandles } from "../github/repositories.ts";
import type { Target } from "../run/inputs.ts";
import type { Piece } from "./context.ts";

const PERMALINK = /(?<=\/blob\/)[\da-f]{40}(?=\/)/g;
const MAX_COMMITS = 3;
const BRANCHES_NAMED = 10;

/** GitHub shows the lines that a link leads to. If those are of another branch, a harness would search its checkout for them in vain. */
export async function permalinkPieces(
  text: string,
  { start }: Target,
  { mirror }: RepoHandles,
): Promise<Piece[]> {
  const describe = async (commit: string): Promise<Piece[]> => {
    const cwd = mirror.path;
    if (!(await tryGit(["merge-base", "--is-ancestor", commit, start], { cwd })).failed) return [];
    const listing = ["for-each-ref", `--count=${BRANCHES_NAMED}`, "--format=origin/%(refname:strip=2)"];
    const { stdout } = await tryGit([...listing, "--contains", commit, "refs/heads"], { cwd });
    const text = `The checkout does not have this commit's changes. Read its files with: git show ${commit}:PATH\nIt is on these branches:\n${stdout}`;
    return stdout
      ? [{ section: "linked", what: `Linked commit ${commit}`, author: "git", trust: "bot", text, at: 0 }]
      : [];
  };
  return (await Promise.all([...new Set(text.match(PERMALINK))].slice(0, MAX_COMMITS).map(describe))).flat();
}

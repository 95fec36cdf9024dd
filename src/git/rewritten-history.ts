import type { Target } from "../run/inputs.ts";
import { tryGit } from "./git.ts";
import type { Mirror } from "./mirrors.ts";

/**
 * Whether a force-push has removed commits that some work builds on. Pushing the work would bring them back.
 *
 * - `intact`: none was removed.
 * - `start removed`: the work of a new pull request started on one, and a rebase would leave it behind.
 * - `merge removed`: the work merged one in, which no rebase can undo.
 */
export type History = "intact" | "start removed" | "merge removed";

/** `prerequisites` are the commits that the work's bundle builds on. */
export async function checkHistory(
  prerequisites: string[],
  target: Target,
  mirror: Mirror,
): Promise<History> {
  const { start, baseBranch, baseCommit = start } = target;
  const cwd = mirror.path;
  const base = mirror.branches.get(baseBranch);

  const merged = prerequisites.filter((commit) => commit !== start);
  if (merged.length > 0) {
    // A commit that was purged from the base can live on in a stale branch or a tag.
    const wasBaseRewritten = base !== undefined && !(await areReachable(cwd, [baseCommit], [base]));
    const tips = wasBaseRewritten ? [base] : ["--branches", "--tags"];
    if (!(await areReachable(cwd, merged, [start, ...tips]))) return "merge removed";
  }

  // A push to a pull request's own branch uses `--force-with-lease`, which detects a rewrite by itself.
  if (target.kind !== "new_pull_request" || base === undefined || base === start) return "intact";
  return (await areReachable(cwd, [start], [base])) ? "intact" : "start removed";
}

/** A commit that is missing from the repository counts as unreachable. */
async function areReachable(cwd: string, commits: string[], tips: string[]): Promise<boolean> {
  const input = `${commits.join("\n")}\n`;
  const { failed, stdout } = await tryGit(["rev-list", "-1", "--stdin", "--not", ...tips], { cwd, input });
  return !failed && stdout === "";
}

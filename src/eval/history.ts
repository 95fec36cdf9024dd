// Lists the merged changes that could make tasks, newest first.

import { languageOf } from "../environment/coverage.ts";
import { readChangedFiles } from "../evidence/changed-files.ts";
import { kindOf } from "../evidence/file-kinds.ts";
import { type Hunk, hunksOf } from "../evidence/hunks.ts";
import { git } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import type { Dropped, PastChange } from "./task.ts";

const HISTORY_LIMITS = { commits: 5000, files: 100, linesOfCode: 1000, mergedCommits: 10 };

const MERGE_SUBJECT = /^(Merge (pull request #|(remote-tracking )?branch |tag |commit )|Auto merge of #)/;
const TRAILER = /^([\w-]+-by|Change-Id|Cc|git-svn-id): .*$|^\(cherry picked from commit \w+\)$/gim;

type Commit = { head: string; parents: string[]; message: string };

/** The commits of the branch's own line. A merge stands for all that it brings in. */
export async function listCommits(cwd: string, tip: string): Promise<Commit[]> {
  const format = "--format=%H %P%n%B";
  const log = await git(
    ["log", "-z", "--first-parent", `--max-count=${HISTORY_LIMITS.commits}`, format, tip],
    { cwd },
  );
  return log
    .split("\0")
    .filter(Boolean)
    .map((entry) => {
      const [ids = "", ...lines] = entry.split("\n");
      const [head = "", ...parents] = ids.trim().split(" ");
      return { head, parents, message: lines.join("\n") };
    });
}

/** Passes over, without a word, each commit that does not change both code and tests. */
export async function* changesIn(
  cwd: string,
  commits: Commit[],
  name: string,
): AsyncGenerator<PastChange | Dropped> {
  for (const { head, parents, message } of commits) {
    const [base] = parents;
    if (!base) continue;
    const id = `${name}-${head.slice(0, 10)}`;
    const paths = await changedPaths(cwd, base, head);
    if (!paths.some((path) => kindOf(path) === "code")) continue;
    if (paths.length > HISTORY_LIMITS.files) {
      yield { id, reason: "too large" };
      continue;
    }

    const hunks = (await readChangedFiles(cwd, base, head)).flatMap(hunksOf);
    const code = hunks.filter(({ kind }) => kind === "code");
    if (code.length === 0 || !hunks.some(({ kind }) => kind === "test")) continue;
    const text = textOf(message) || (await textOfMerged(cwd, base, head));
    if (linesIn(code) > HISTORY_LIMITS.linesOfCode) yield { id, reason: "too large" };
    else yield text ? { id, base, head, text } : { id, reason: "no text" };
  }
}

/** Without what git and GitHub add to a message. */
export function textOf(message: string): string {
  const own = MERGE_SUBJECT.test(message)
    ? message.replace(/.*/, "").replace(/^#? ?Conflicts:.*/ms, "")
    : message;
  return own
    .replace(TRAILER, "")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

/** A merge of many commits is no one task. */
async function textOfMerged(cwd: string, base: string, head: string): Promise<string> {
  const log = await git(["log", "-z", "--reverse", "--no-merges", "--format=%B", `${base}..${head}`], {
    cwd,
  });
  const texts = log.split("\0").map(textOf).filter(Boolean);
  return texts.length > HISTORY_LIMITS.mergedCommits ? "" : texts.join("\n\n");
}

function linesIn(hunks: Hunk[]): number {
  return hunks
    .filter(({ file }) => languageOf(file.path))
    .reduce((sum, { start, end, oldStart, oldEnd }) => sum + Math.max(end - start, oldEnd - oldStart), 0);
}

import parseDiff from "parse-diff";
import { SEVERITIES, type Severity } from "../config/policy.ts";
import { git, tryGit } from "../git/git.ts";
import type { Mirror } from "../git/mirrors.ts";
import { readFiles } from "../git/trees.ts";
import type { Target } from "../run/inputs.ts";
import { inboxKeyOf } from "../run/origin.ts";
import type { Finding, Outcome } from "../run/outcome.ts";
import type { Run, SettledRun } from "../run/run.ts";
import type { Store } from "../store/store.ts";
import { cut } from "../text/markdown.ts";
import { count } from "../text/plain.ts";

const DIFF_READ = 50_000_000;
const REPORTED_LISTED = 50;
const NEARBY_LINES = 5;

/** What a review covers. `since` is the commit of the last review, if this one goes on from there. */
export type ReviewScope = { base: string; since?: string; files: string[]; reported: string[] };

/** The thread's earlier reviews, except those that GitHub refused. */
export async function postedReviews(run: Run, store: Store): Promise<SettledRun[]> {
  const history = await store.inboxes.history(inboxKeyOf(run));
  const reviews = history.filter(({ task }) => task.kind === "review");
  const posted = await Promise.all(reviews.map(({ id }) => store.writes.made(`${id}:review`)));
  return reviews.filter((_, index) => posted[index]);
}

/** Works out what a review covers. The list of files comes from git, since GitHub's has a limit. */
export async function planReview({ start, baseBranch }: Target, mirror: Mirror, earlier: SettledRun[]) {
  const cwd = mirror.path;
  const mergeBase = async (other = start) => (await tryGit(["merge-base", other, start], { cwd })).stdout;

  const before = earlier.flatMap(({ outcome }) => outcome.findings ?? []);
  const last = earlier.at(-1)?.inputs?.target.start;

  const base = (await mergeBase(mirror.branches.get(baseBranch))) || start;
  const since = last && last !== start && (await mergeBase(last)) === last ? last : undefined;
  const changedFrom = async (commit: string) =>
    (await git(["diff", "--name-only", "-z", commit, start], { cwd })).split("\0").filter(Boolean);
  // What a merge of the base brought in is not the pull request's.
  const fresh = since && new Set(await changedFrom(since));
  const files = (await changedFrom(base)).filter((file) => !fresh || fresh.has(file));
  const reported = before
    .slice(-REPORTED_LISTED)
    .map(({ file, title }) => cut(`${file}: ${title}`.replace(/\s+/g, " "), 200));

  return {
    scope: { base, since, files, reported } satisfies ReviewScope,

    /** The outcome with only the findings to post, each with its place in the diff. */
    async conclude(outcome: Outcome, least: Severity): Promise<Outcome> {
      const all = await locate(outcome.findings ?? [], { cwd, base, start });
      const severe = all.filter(({ severity }) => SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(least));
      const findings = severe.filter(
        (finding, index) =>
          !before.some((old) => repeats(finding, old)) &&
          !severe.slice(0, index).some((other) => isTwin(finding, other)),
      );
      const notes = [
        ...(all.length > severe.length
          ? [`Left out ${count(all.length - severe.length, "finding")} below \`review.min_severity\`.`]
          : []),
        ...(severe.length > findings.length
          ? [`Left out ${count(severe.length - findings.length, "finding")} reported before.`]
          : []),
      ];
      return { ...outcome, findings, notes: [...(outcome.notes ?? []), ...notes] };
    },
  };
}

const wordsOf = ({ title }: Finding) => new Set(title.toLowerCase().match(/[\p{L}\d]{3,}/gu) ?? [title]);

function isTwin(a: Finding, b: Finding): boolean {
  return a.file === b.file && a.line === b.line && a.title === b.title;
}

/** Lines move, and a model words the same fault in several ways. */
function repeats(finding: Finding, old: Finding): boolean {
  const [words, oldWords] = [wordsOf(finding), wordsOf(old)];
  const shared = [...words].filter((word) => oldWords.has(word)).length / Math.max(words.size, oldWords.size);
  if (finding.file !== old.file) return false;
  if (!finding.code || !old.code) return shared === 1;
  if (finding.code === old.code) return shared >= 0.3;
  return shared === 1 && Math.abs((finding.line ?? 0) - (old.line ?? 0)) <= NEARBY_LINES;
}

async function locate(
  reported: Finding[],
  { cwd, base, start }: { cwd: string; base: string; start: string },
): Promise<Finding[]> {
  if (reported.length === 0) return [];
  const findings = reported.map((finding) => ({
    ...finding,
    file: finding.file.replace(/^(\/workspace|\.)\/|\p{Cc}/gu, ""),
  }));
  const hunks = hunksOf(await git(["diff", "--find-renames", base, start], { cwd, maxOutput: DIFF_READ }));
  const texts = await readFiles(
    cwd,
    start,
    [...new Set(findings.map(({ file }) => file))].filter((file) => hunks.has(file)),
  );

  return findings.map((finding) => {
    const { file, line, start_line } = finding;
    const hunk = line ? hunks.get(file)?.find(([first, last]) => first <= line && line <= last) : undefined;
    if (!line || !hunk) return finding;
    const first = Math.min(start_line ?? line, line);
    // A suggestion for lines that the comment cannot span would replace the wrong ones.
    const span =
      first < hunk[0] || (start_line ?? line) > line
        ? { start_line: null, suggestion: null }
        : { start_line: first < line ? first : null };
    return {
      ...finding,
      ...span,
      isInDiff: true,
      code: cut(texts.get(file)?.split("\n")[line - 1]?.trim() ?? "", 200),
    };
  });
}

/** For each file, the first and last line of each hunk, as they are after the change. */
function hunksOf(diff: string): Map<string, [number, number][]> {
  return new Map(
    parseDiff(diff).map(({ to = "", chunks }) => [
      to,
      chunks.map(({ newStart, newLines }) => [newStart, newStart + newLines - 1]),
    ]),
  );
}

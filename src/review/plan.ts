import parseDiff from "parse-diff";
import { type Policy, SEVERITIES, type Severity } from "../config/policy.ts";
import { git } from "../git/git.ts";
import { readFiles } from "../git/trees.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { Cancelled } from "../run/errors.ts";
import type { Target } from "../run/inputs.ts";
import { inboxKeyOf, pullNumberOf } from "../run/origin.ts";
import { type Finding, type Outcome, withNotes } from "../run/outcome.ts";
import type { Run, SettledRun } from "../run/run.ts";
import { isReview } from "../run/task.ts";
import type { Store } from "../store/store.ts";
import { cut } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { type Changes, findChanges } from "./scope.ts";

const DIFF_READ = 50_000_000;
const REPORTED_LISTED = 50;
const NEARBY_LINES = 5;

/** What a review covers, and the findings that earlier ones have reported. */
export type ReviewScope = Changes & { reported: string[] };

type Context = { target: Target; handles: RepoHandles; policy: Policy; scratch: string };

/** Whether a run starts on the commits of the pull request on which it was asked for. Only then can it post a review there. */
export function isAtPullRequest(run: Run, target: Target): boolean {
  const number = pullNumberOf(run);
  if (target.kind === "pull_request") return target.pullRequest.number === number;
  return target.kind === "patch" && number !== undefined;
}

/** The thread's earlier reviews, except those that GitHub refused. */
async function postedReviews(run: Run, store: Store): Promise<SettledRun[]> {
  const history = await store.inboxes.history(inboxKeyOf(run));
  const reviews = history.filter(isReview);
  const posted = await Promise.all(reviews.map(({ id }) => store.writes.made(`${id}:review`)));
  return reviews.filter((_, index) => posted[index]);
}

/** Works out what a review covers. One that nobody asked for is cancelled if that is nothing. */
export async function planReview(run: Run, { target, handles, policy, scratch }: Context, store: Store) {
  const { start, baseBranch } = target;
  const { path: cwd, branches } = handles.mirror;
  const earlier = await postedReviews(run, store);
  const before = earlier.flatMap(({ outcome }) => outcome.findings ?? []);

  const changes = await findChanges({
    cwd,
    head: start,
    baseTip: branches.get(baseBranch),
    lastReviewed: earlier.at(-1)?.inputs?.target.start,
    trusted: branches.get(handles.repository.defaultBranch) ?? start,
    ignore: policy["review.ignore"],
    scratch,
  });
  const { base, files, ignored } = changes;
  if (files.length === 0 && run.actorKind === "system")
    throw new Cancelled("There is no new change to review.");
  const reported = before
    .slice(-REPORTED_LISTED)
    .map(({ file, title }) => cut(`${file}: ${title}`.replace(/\s+/g, " "), 200));

  return {
    scope: { ...changes, reported } satisfies ReviewScope,

    /** The outcome with only the findings to post, each with its place in the diff. */
    async conclude(outcome: Outcome, least: Severity): Promise<Outcome> {
      const located = await locate(outcome.findings ?? [], { cwd, base, start });
      const all = located.filter(({ file }) => !ignored.includes(file));
      const severe = all.filter(({ severity }) => SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(least));
      const findings = severe.filter(
        (finding, index) =>
          !before.some((old) => repeats(finding, old)) &&
          !severe.slice(0, index).some((other) => isDuplicate(finding, other)),
      );
      const notes = [
        ...(ignored.length > 0 ? [`Left out ${count(ignored.length, "generated or ignored file")}.`] : []),
        ...(all.length > severe.length
          ? [`Left out ${count(all.length - severe.length, "finding")} below \`review.min_severity\`.`]
          : []),
        ...(severe.length > findings.length
          ? [`Left out ${count(severe.length - findings.length, "finding")} reported before.`]
          : []),
      ];
      return withNotes({ ...outcome, findings }, ...notes);
    },
  };
}

const wordsOf = ({ title }: Finding) => new Set(title.toLowerCase().match(/[\p{L}\d]{3,}/gu) ?? [title]);

function isDuplicate(a: Finding, b: Finding): boolean {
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

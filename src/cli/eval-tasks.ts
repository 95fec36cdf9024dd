// Where the tasks of `familiard eval` come from, and what is said about them.

import { readTextFile } from "../config/text-file.ts";
import { type Found, findTasks, MAX_FAILURES_IN_A_ROW } from "../eval/finding.ts";
import { changesIn, listCommits } from "../eval/history.ts";
import type { Drop, Expectation, PastChange } from "../eval/task.ts";
import { changesOf, MAX_TASK_FILE_MB, parseTaskFile } from "../eval/task-file.ts";
import { git } from "../git/git.ts";
import type { LocalRepository } from "../git/local-repository.ts";
import { count } from "../text/plain.ts";
import { describeChecked, describeFound } from "./eval-text.ts";

const DEFAULT_LIMIT = 20;

const FROM_MESSAGES =
  "Each task's text is its commit's or merge's message. That was written after the change, and can give the answer away. To edit the texts, use --export and --tasks.";

export async function readTaskFile(file: string) {
  const text = await readTextFile(file, MAX_TASK_FILE_MB);
  if (text === undefined) throw new Error(`${file} does not exist.`);
  return { file, records: parseTaskFile(text, file) };
}

type Options = {
  /** The repository's, with which each task's id starts. */
  name: string;
  given?: Awaited<ReturnType<typeof readTaskFile>>;
  limit?: number;
  concurrency: number;
  check(change: PastChange): Promise<Expectation | Drop>;
  say(text: string): void;
};

/** Throws if there is none. `notes` are for the report. */
export async function gatherTasks(
  repository: LocalRepository,
  options: Options,
): Promise<Found & { notes: string[] }> {
  const { source, head, branch } = repository;
  const { name, given, concurrency, check, say, limit = given?.records.length ?? DEFAULT_LIMIT } = options;
  const commits = given ? undefined : await listCommits(source, head);
  const changes = given ? changesOf(given.records, source) : changesIn(source, commits ?? [], name);
  say(
    `Looking for ${count(limit, "task")} in ${given?.file ?? `the history of ${branch}`}. Each is set up and tested at its own commit.`,
  );
  const found = await findTasks(changes, {
    ...{ limit, concurrency, check, mayGiveUp: !given },
    onChecked: (result, number) => say(`[${number}/${limit}] ${describeChecked(result)}`),
  });

  const shortfall =
    found.tasks.length < limit ? await explainShortfall(found, repository, commits?.length) : [];
  if (found.tasks.length === 0) throw new Error([describeFound(found), ...shortfall].join("\n"));
  const byExitCode = found.tasks.filter(({ isByExitCode }) => isByExitCode).length;
  const notes = [
    !given && FROM_MESSAGES,
    byExitCode > 0 &&
      `No runner names the tests of ${count(byExitCode, "task")}, so an exit code grades those. Read their diffs.`,
  ];
  return { ...found, notes: [...notes.filter((note) => note !== false), ...shortfall] };
}

/** `commits` counts those that were looked at. A file's tasks have none. */
async function explainShortfall(
  { tasks, dropped, hasGivenUp }: Found,
  { root }: LocalRepository,
  commits?: number,
): Promise<string[]> {
  const isShallow = (await git(["rev-parse", "--is-shallow-repository"], { cwd: root })) === "true";
  const cannotRun = tasks.length === 0 && dropped.some(({ reason }) => reason === "cannot run");
  const hasNoCandidate = !isShallow && tasks.length + dropped.length === 0;
  return [
    hasGivenUp && `The search ended after ${MAX_FAILURES_IN_A_ROW} changes in a row whose tests cannot run.`,
    cannotRun && "To see why tests do not run here, add --verbose.",
    isShallow &&
      !hasGivenUp &&
      "This clone is shallow, so most of its history may be missing. Run: git fetch --unshallow",
    hasNoCandidate &&
      `A task needs a merged change to both code and tests, and there is none in ${count(commits ?? 0, "commit")}.`,
  ].filter((sentence) => sentence !== false);
}

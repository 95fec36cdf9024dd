// `familiard eval`: replays a clone's past fixes with some familiars, and says how each did.

import { access, constants, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Familiar } from "../config/config.ts";
import { readTextFile } from "../config/text-file.ts";
import { Attempts } from "../eval/attempts.ts";
import { type Found, findTasks, MAX_FAILURES_IN_A_ROW } from "../eval/finding.ts";
import { checkChange } from "../eval/grading.ts";
import { changesIn, listCommits } from "../eval/history.ts";
import { hashOf, Journal } from "../eval/journal.ts";
import { pageOf } from "../eval/page.ts";
import { reportOf } from "../eval/report.ts";
import type { Drop, Expectation, PastChange } from "../eval/task.ts";
import { changesOf, lineOf, MAX_TASK_FILE_MB, parseTaskFile } from "../eval/task-file.ts";
import { git } from "../git/git.ts";
import { copyRepository, type LocalRepository } from "../git/local-repository.ts";
import { globalLayer } from "../policy/layers.ts";
import { mergeLayers } from "../policy/merge.ts";
import { repoName } from "../run/thread.ts";
import { count } from "../text/plain.ts";
import { checkFamiliars, confirm, defaultBudget, describePlan } from "./eval-budget.ts";
import { openReplays } from "./eval-jobs.ts";
import { describeAttempt, describeChecked, describeFound, describeReport } from "./eval-text.ts";
import { type LocalContext, type LocalOptions, openLocalContext } from "./local-context.ts";
import { print, terminalSafe } from "./output.ts";
import { namedRepoOf } from "./terminal-job.ts";

type Options = Omit<LocalOptions, "familiar"> & {
  familiar?: string[];
  limit?: number;
  tasks?: string;
  export?: string;
  html?: string;
  budget?: number;
  concurrency?: number;
  fresh?: boolean;
  verbose?: boolean;
  yes?: boolean;
};

const DEFAULT_LIMIT = 20;

const FROM_MESSAGES =
  "Each task's text is its commit's or merge's message. That was written after the change, and can give the answer away. To edit the texts, use --export and --tasks.";
const GO_ON = "Run the same command to go on. Finished attempts are not paid for again.";

const say = (text: string) => console.error(terminalSafe(text));

export async function evaluate(options: Options): Promise<void> {
  const isExport = options.export !== undefined;
  const records = options.tasks === undefined ? undefined : await readTasks(options.tasks);
  for (const file of [options.export, options.html]) if (file !== undefined) await checkWritable(file);
  await using local = await openLocalContext({
    ...options,
    familiar: options.familiar?.[0],
    setupOnly: isExport,
  });
  const familiars = isExport ? [] : chooseFamiliars(local, options);
  const unpriced = await checkFamiliars(familiars, local, options.budget);
  const repository = await copyRepository(options.repo ?? ".", local.folder);
  const repo = namedRepoOf(repository, local);

  const { replays, settings } = await openReplays(repository, local, options);
  const journal = new Journal(
    join(local.cacheFolder, "eval", `${repo.name}-${hashOf(repository.root).slice(0, 8)}`),
    { startsAfresh: options.fresh },
  );
  const attempts = new Attempts({
    ...{ familiars, replays, journal, redact: local.redact },
    isPriced: (familiar) => !unpriced.includes(familiar),
    settingsOf: (familiar) => [
      settings,
      ...[familiar.id, familiar.reviewer].map((id) => definitionOf(id, local)),
    ],
  });

  /** A task that will be attempted is checked again, since today's packages decide which tests pass. */
  async function check(change: PastChange): Promise<Expectation | Drop> {
    const entry = journal.entry<Expectation | Drop>("check", change, settings);
    const known = entry.get();
    const isSettled =
      known &&
      ("reason" in known
        ? known.reason !== "cannot run"
        : attempts.pendingOn({ ...change, ...known }).length === 0);
    if (known && isSettled) return known;
    const checked = await checkChange(change, replays);
    entry.set(checked);
    if ("reason" in checked || isExport) await replays.release(change);
    return checked;
  }

  const concurrency = options.concurrency ?? local.config.concurrency;
  const commits = records ? [] : await listCommits(repository.source, repository.head);
  const limit = options.limit ?? records?.length ?? DEFAULT_LIMIT;
  say(
    `Looking for ${count(limit, "task")} in ${options.tasks ?? `the history of ${repository.branch}`}. Each is set up and tested at its own commit.`,
  );
  const changes = records
    ? changesOf(records, repository.source)
    : changesIn(repository.source, commits, repo.name);
  const found = await findTasks(changes, {
    ...{ limit, concurrency, check, mayGiveUp: !records },
    onChecked: (result, number) => say(`[${number}/${limit}] ${local.redact(describeChecked(result))}`),
  });
  const shortfall =
    found.tasks.length < limit
      ? await explainShortfall(found, repository, { commits: commits.length, isFromFile: !!records })
      : [];
  if (found.tasks.length === 0) throw new Error([describeFound(found), ...shortfall].join("\n"));

  const { tasks } = found;
  const byExitCode = tasks.filter(({ isByExitCode }) => isByExitCode).length;
  const notes = [
    ...(records ? [] : [FROM_MESSAGES]),
    ...(byExitCode > 0
      ? [
          `No runner names the tests of ${count(byExitCode, "task")}, so an exit code grades those. Read their diffs.`,
        ]
      : []),
    ...shortfall,
  ];
  const report = () => reportOf({ ...found, familiars, attempts: attempts.of(tasks), notes });

  if (options.export !== undefined) {
    const place = { source: repository.source, folder: local.folder, repo: repoName(repo) };
    const lines: string[] = [];
    for (const task of tasks) lines.push(`${await lineOf(task, place)}\n`);
    await writeFile(options.export, lines);
    const ending = `Wrote them to ${options.export}. To have familiars attempt them, add --tasks ${options.export} in place of --export.`;
    return print(options, report(), () => [describeFound(found), ...notes, ending].join("\n\n"));
  }

  const { policy } = mergeLayers([globalLayer(local.config)], local.config.locked);
  const pending = tasks.flatMap((task) => attempts.pendingOn(task)).length;
  const priced = familiars.filter((familiar) => familiar.model && !unpriced.includes(familiar));
  const budget = options.budget ?? defaultBudget(tasks.length * priced.length, policy);
  const all = tasks.length * familiars.length;
  if (pending > 0) {
    say(
      `\n${describePlan({ pending, done: all - pending, budget, paid: attempts.paidFor(tasks), unpriced, policy })}`,
    );
    if (!options.yes && !(await confirm(local.signal)))
      throw new Error("Nothing was spent. To go on without being asked, add --yes.");
    let ended = all - pending;
    const onEnded = (attempt: Parameters<typeof describeAttempt>[0]) =>
      say(`[${++ended}/${all}] ${describeAttempt(attempt)}`);
    await attempts.run(tasks, { budget: budget || null, concurrency, onEnded });
    say("");
  }

  const result = report();
  const page = resolve(options.html ?? join(journal.folder, "report.html"));
  await writeFile(page, await pageOf(result, repo.name));
  print(options, { ...result, page }, () => describeReport(result, page));
  if (result.familiars.every(({ not_counted }) => not_counted === 0)) return;
  const isOverBudget = result.attempts.some(({ status }) => status === "over budget");
  say(
    `\nIt is not complete. ${isOverBudget ? "Raise --budget to go on. Finished attempts are not paid for again." : GO_ON}`,
  );
  process.exitCode = 1;
}

async function readTasks(file: string) {
  const text = await readTextFile(file, MAX_TASK_FILE_MB);
  if (text === undefined) throw new Error(`${file} does not exist.`);
  return parseTaskFile(text, file);
}

/** Before the long wait, and before anything is spent. */
async function checkWritable(file: string): Promise<void> {
  await access(dirname(file), constants.W_OK).catch(() => {
    throw new Error(`${file} cannot be written: its folder does not exist, or is read-only.`);
  });
}

/** All of the configuration's, unless flags name or define one. */
function chooseFamiliars(
  { config, familiar: first }: LocalContext,
  { familiar: ids, harness, model }: Options,
): Familiar[] {
  const hasFlags = harness !== undefined || model !== undefined;
  if (hasFlags && ids && ids.length > 1)
    throw new Error("--harness and --model are for one familiar. Define several in familiard.yml.");
  if (!ids) return hasFlags ? [first] : config.familiars;
  const chosen = ids.map((id) => {
    const familiar = config.familiars.find((each) => each.id.toLowerCase() === id.toLowerCase());
    if (!familiar) throw new Error(`The configuration has no familiar ${id}.`);
    return familiar;
  });
  return [...new Set(chosen)];
}

/** What decides how a familiar works. A new label, or another successor, is no reason to pay for its attempts again. */
function definitionOf(id: string | undefined, { config }: LocalContext) {
  const { harness, model, skills } = config.familiars.find((each) => each.id === id) ?? {};
  return { id, harness, model, skills };
}

async function explainShortfall(
  { tasks, dropped, hasGivenUp }: Found,
  { root }: LocalRepository,
  { commits, isFromFile }: { commits: number; isFromFile: boolean },
): Promise<string[]> {
  const isShallow = (await git(["rev-parse", "--is-shallow-repository"], { cwd: root })) === "true";
  const cannotRun = tasks.length === 0 && dropped.some(({ reason }) => reason === "cannot run");
  return [
    hasGivenUp && `The search ended after ${MAX_FAILURES_IN_A_ROW} changes in a row whose tests cannot run.`,
    cannotRun && "To see why tests do not run here, try: familiard run --setup-only",
    isShallow &&
      !hasGivenUp &&
      "This clone is shallow, so most of its history may be missing. Run: git fetch --unshallow",
    !isFromFile &&
      !isShallow &&
      tasks.length + dropped.length === 0 &&
      `A task needs a merged change to both code and tests, and there is none in ${count(commits, "commit")}.`,
  ].filter((sentence) => sentence !== false);
}

// `familiard eval`: replays a clone's past fixes with some familiars, and says how each did.

import { access, constants, stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Familiar } from "../config/config.ts";
import type { Policy } from "../config/policy.ts";
import { type Attempt, Attempts } from "../eval/attempts.ts";
import { checkChange } from "../eval/grading.ts";
import { hashOf, Journal } from "../eval/journal.ts";
import { pageOf } from "../eval/page.ts";
import { type Report, reportOf } from "../eval/report.ts";
import type { Drop, Expectation, PastChange, Task } from "../eval/task.ts";
import { lineOf } from "../eval/task-file.ts";
import { copyRepository } from "../git/local-repository.ts";
import { repoName } from "../run/thread.ts";
import { redactData } from "../text/redactor.ts";
import { confirm, defaultBudget, describePlan, findUnpriced } from "./eval-budget.ts";
import { checkFamiliars, chooseFamiliars, settingsOf } from "./eval-familiars.ts";
import { openReplays } from "./eval-jobs.ts";
import { gatherTasks, readTaskFile } from "./eval-tasks.ts";
import { describeAttempt, describeFound, describeReport } from "./eval-text.ts";
import { type LocalOptions, openLocalContext } from "./local-context.ts";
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

const NO_SANDBOX = "sandbox.backend is none, so a harness could have read the answers in the clone.";

const say = (text: string) => console.error(terminalSafe(text));

export async function evaluate(options: Options): Promise<void> {
  const isExport = options.export !== undefined;
  const given = options.tasks === undefined ? undefined : await readTaskFile(options.tasks);
  if (options.export !== undefined) await checkWritable(options.export, { mayReplace: options.yes });
  if (options.html !== undefined) await checkWritable(options.html, { mayReplace: true });
  await using local = await openLocalContext({
    ...options,
    familiar: options.familiar?.[0],
    setupOnly: isExport,
  });
  const { config, redact, signal } = local;
  const repository = await copyRepository(options.repo ?? ".", local.folder);
  const repo = namedRepoOf(repository, local);
  const folder = join(local.cacheFolder, "eval", `${repo.name}-${hashOf(repository.root).slice(0, 8)}`);
  const familiars = isExport ? [] : chooseFamiliars(local, options);
  await checkFamiliars(familiars, local, [repository.root, folder]);
  const unpriced = await findUnpriced(familiars, local, options.budget);

  const { replays, policy } = await openReplays(repository, local, options);
  const journal = new Journal(folder, { startsAfresh: options.fresh });
  const attempts = new Attempts({
    ...{ familiars, replays, journal, redact },
    isPriced: (familiar) => !unpriced.includes(familiar),
    settingsOf: (familiar) => settingsOf(familiar, policy, local),
  });

  /** A task that will be attempted is checked again, since today's packages decide which tests pass. */
  async function check(change: PastChange): Promise<Expectation | Drop> {
    const entry = journal.entry<Expectation | Drop>("check", change, policy, config.environments);
    const known = entry.get();
    if (known && "reason" in known && known.reason !== "cannot run") return known;
    if (known && !("reason" in known) && attempts.pendingOn({ ...change, ...known }).length === 0)
      return known;
    const result = await checkChange(change, replays);
    const checked = "reason" in result ? redactData(result, redact) : result;
    entry.set(checked);
    if ("reason" in checked || isExport) await replays.release(change);
    return checked;
  }

  const { limit, concurrency = config.concurrency } = options;
  const found = await gatherTasks(repository, { name: repo.name, given, limit, concurrency, check, say });
  const { tasks } = found;
  const notes = [...found.notes, ...(config.sandbox.backend === "none" && !isExport ? [NO_SANDBOX] : [])];
  const summarize = () =>
    reportOf({
      ...found,
      familiars,
      policy,
      notes,
      attempts: attempts.of(tasks),
      spent: attempts.paidFor(tasks),
    });

  if (options.export !== undefined) {
    const lines: string[] = [];
    for (const task of tasks)
      lines.push(
        await lineOf(task, { source: repository.source, folder: local.folder, repo: repoName(repo) }),
      );
    await writeFile(options.export, lines);
    const ending = `Wrote them to ${options.export}. To have familiars attempt them, use --tasks in place of --export.`;
    return print(options, summarize(), () => [describeFound(found), ...notes, ending].join("\n\n"));
  }

  await attemptAll(tasks, attempts, { ...options, familiars, unpriced, policy, concurrency, signal });
  const report = summarize();
  const page = resolve(options.html ?? join(folder, "report.html"));
  await writeFile(page, await pageOf(report, repo.name));
  print(options, { ...report, page }, () => describeReport(report, page));
  if (report.familiars.every(({ not_counted }) => not_counted === 0)) return;
  say(`\nIt is not complete. ${howToGoOn(report, options)} Finished attempts are not paid for again.`);
  process.exitCode = 1;
}

type AttemptOptions = Pick<Options, "budget" | "yes"> & {
  familiars: Familiar[];
  unpriced: Familiar[];
  policy: Policy;
  concurrency: number;
  signal: AbortSignal;
};

/** Says what the attempts that are still to make may cost, asks, and makes them. */
async function attemptAll(tasks: Task[], attempts: Attempts, options: AttemptOptions): Promise<void> {
  const { familiars, unpriced, policy, concurrency, signal } = options;
  const pending = tasks.flatMap((task) => attempts.pendingOn(task)).length;
  if (pending === 0) return;
  const priced = familiars.filter((familiar) => familiar.model && !unpriced.includes(familiar));
  const budget = options.budget ?? defaultBudget(tasks.length * priced.length, policy);
  const all = tasks.length * familiars.length;
  let done = all - pending;
  say(`\n${describePlan({ pending, done, budget, paid: attempts.paidFor(tasks), unpriced, policy })}`);
  if (!options.yes && !(await confirm(signal)))
    throw new Error("Nothing was spent. To go on without being asked, add --yes.");

  const onEnded = (attempt: Attempt) => say(`[${++done}/${all}] ${describeAttempt(attempt)}`);
  await attempts.run(tasks, { budget: budget || null, concurrency, onEnded });
  say("");
}

function howToGoOn({ attempts }: Report, { fresh }: Options): string {
  const changes = [
    attempts.some(({ status }) => status === "over budget") && "with a higher --budget",
    fresh && "without --fresh",
  ];
  const how = changes.filter(Boolean).join(" and ");
  return `Run the same command to go on${how && `, but ${how}`}.`;
}

/** Before the long wait, and before anything is spent. */
async function checkWritable(file: string, { mayReplace = false }): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  if (existing?.isDirectory()) throw new Error(`${file} is a folder. Name a file.`);
  if (existing?.size && !mayReplace)
    throw new Error(`${file} exists, and may have your edits. Name another file, or add --yes.`);
  await access(dirname(file), constants.W_OK).catch(() => {
    throw new Error(`${file} cannot be written: its folder does not exist, or is read-only.`);
  });
}

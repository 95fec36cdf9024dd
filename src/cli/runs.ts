import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { type ActionResult, principalFor, RUN_ACTIONS, type RunAction } from "../dispatch/run-actions.ts";
import { answerQuestion, newTask, startTask, taskWords } from "../dispatch/tasks.ts";
import { listRuns } from "../dispatch/waiting.ts";
import { findRepository, notInstalled } from "../github/repositories.ts";
import { describeUsage } from "../publish/render/facts.ts";
import { isNotPushed } from "../run/publish-result.ts";
import { isSettled, type Run } from "../run/run.ts";
import { fullViewOf, placeOf, summaryOf } from "../run/view.ts";
import { detailsOf, findRun, type RunSearch } from "../store/run-queries.ts";
import { cut } from "../text/markdown.ts";
import { withoutTerminalCodes } from "../text/plain.ts";
import { type OperatorContext, type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { describeOutcome } from "./outcome-text.ts";
import { print, readWords, table, terminalSafe } from "./output.ts";

const FOLLOW_MS = 250;
const TITLE_LENGTH = 50;

export async function list(
  options: OperatorOptions & Omit<RunSearch, "repository"> & { repo?: string; search?: string },
): Promise<void> {
  await using context = await openOperatorContext(options);
  const runs = (
    await listRuns({ ...options, repository: options.repo, q: options.search }, context.store)
  ).items.map(({ run, waitsFor }) => ({ ...summaryOf(run), waitsFor }));
  const rows = runs.map((run) => [
    run.id,
    [run.state, run.caveat ?? (run.state === "question" && !run.waitsFor && "closed")]
      .filter(Boolean)
      .join(", "),
    run.familiar,
    run.requestedAt.replace(/\.\d+/, ""),
    placeOf(run),
    cut(run.title, TITLE_LENGTH),
  ]);
  print(options, runs, () =>
    rows.length > 0
      ? table([["ID", "STATE", "FAMILIAR", "ASKED", "THREAD", "TITLE"], ...rows])
      : "No runs were found.",
  );
}

export async function show(id: string, options: OperatorOptions): Promise<void> {
  await using context = await openOperatorContext(options);
  const run = await detailsOf(await find(id, context), context.store);
  const facts = [
    ["id", run.id],
    ["state", run.state],
    ["thread", `${placeOf(run)}: ${run.title}`],
    ["task", `${run.task}, for ${run.actor} (${run.trust})`],
    ["familiar", [run.familiar, run.harness, run.model].filter(Boolean).join(", ")],
    ["pull request", run.pullRequest?.url ?? "-"],
    ["usage", describeUsage(run.usage) ?? "-"],
    ...run.timeline.map(({ state, at }) => [state, at]),
  ];
  const { result = null } = run;
  const kept = isNotPushed(result) ? result : undefined;
  const parts = [
    table(facts),
    ...(run.outcome ? describeOutcome(run.outcome) : []),
    kept?.reason,
    kept?.detail,
    run.diffProblem ?? run.diff?.text.trimEnd(),
  ];
  print(options, run, () => parts.filter(Boolean).join("\n\n"));
}

/** With `json`, each line is a JSON document. */
export async function logs(id: string, options: OperatorOptions & { follow?: boolean }): Promise<void> {
  await using context = await openOperatorContext(options);
  for (let cursor: string | undefined; ; await sleep(FOLLOW_MS)) {
    const run = await find(id, context);
    for (const line of await context.store.logs.read(run.id, cursor)) {
      console.log(
        options.json
          ? JSON.stringify(line)
          : terminalSafe(`${line.at.slice(11, 19)} ${line.type.padEnd(7)}${withoutTerminalCodes(line.text)}`),
      );
      cursor = line.cursor;
    }
    if (!options.follow || isSettled(run)) return;
  }
}

export async function start(
  words: string[],
  options: OperatorOptions & { repo: string; familiar?: string; base?: string },
): Promise<void> {
  const { repo: repository, familiar, base } = options;
  const { data: asked, error } = newTask.safeParse({
    repository,
    familiar,
    base,
    task: await readWords(words),
  });
  if (error) throw new Error(z.prettifyError(error));
  await using context = await openOperatorContext(options);
  const found = await findRepository(context.github, repository);
  if (!found) throw notInstalled(repository);
  const started = await startTask(asked, found, principalFor(context.stamp.by), context);
  if (!("run" in started)) throw new Error(started.message);
  const { id } = started.run;
  print(
    options,
    fullViewOf(started.run),
    () => `Run ${id} waits for a worker. To watch it: familiard runs logs ${id} --follow`,
  );
}

export async function answer(id: string, words: string[], options: OperatorOptions): Promise<void> {
  const { data: text, error } = taskWords.safeParse(await readWords(words));
  if (error) throw new Error(`The answer ${error.issues[0]?.message}.`);
  await using context = await openOperatorContext(options);
  printResult(
    await answerQuestion(await find(id, context), text, principalFor(context.stamp.by), context),
    options,
  );
}

export async function act(verb: RunAction, id: string, options: OperatorOptions): Promise<void> {
  await using context = await openOperatorContext(options);
  printResult(
    await RUN_ACTIONS[verb](await find(id, context), principalFor(context.stamp.by), context),
    options,
  );
}

function printResult({ isDone, ...result }: ActionResult, options: OperatorOptions): void {
  if (!isDone) throw new Error(result.message);
  print(options, result, () => result.message);
}

async function find(id: string, { store }: OperatorContext): Promise<Run> {
  const run = await findRun(id, store);
  if (typeof run === "string") throw new Error(`${run} familiard runs list shows their ids.`);
  return run;
}

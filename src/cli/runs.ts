import { setTimeout as sleep } from "node:timers/promises";
import { principalFor, RUN_ACTIONS, type RunAction } from "../dispatch/run-actions.ts";
import { describeUsage } from "../publish/render/facts.ts";
import { isSettled, type Run } from "../run/run.ts";
import { summaryOf } from "../run/view.ts";
import { detailsOf, type RunSearch, searchRuns } from "../store/run-queries.ts";
import { cut } from "../text/markdown.ts";
import { type OperatorContext, type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { describeOutcome } from "./outcome-text.ts";
import { print, table, terminalSafe } from "./output.ts";

const FOLLOW_MS = 250;
const TITLE_LENGTH = 50;

export async function list(
  options: OperatorOptions & Omit<RunSearch, "repository"> & { repo?: string },
): Promise<void> {
  await using here = await openOperatorContext(options);
  const runs = (await searchRuns({ ...options, repository: options.repo }, here.store)).items.map(summaryOf);
  const rows = runs.map(({ id, state, caveat, familiar, requestedAt, repository, number, title }) => [
    id,
    caveat ? `${state}, ${caveat}` : state,
    familiar,
    requestedAt.replace(/\.\d+/, ""),
    `${repository}#${number}`,
    cut(title, TITLE_LENGTH),
  ]);
  print(options, runs, () =>
    rows.length > 0
      ? table([["ID", "STATE", "FAMILIAR", "ASKED", "THREAD", "TITLE"], ...rows])
      : "No runs were found.",
  );
}

export async function show(id: string, options: OperatorOptions): Promise<void> {
  await using here = await openOperatorContext(options);
  const run = await detailsOf(await find(id, here), here.store);
  const facts = [
    ["id", run.id],
    ["state", run.state],
    ["thread", `${run.repository}#${run.number}: ${run.title}`],
    ["task", `${run.task}, for ${run.actor} (${run.trust})`],
    ["familiar", [run.familiar, run.harness, run.model].filter(Boolean).join(", ")],
    ["pull request", run.pullRequest?.url ?? "-"],
    ["usage", describeUsage(run.usage) ?? "-"],
    ...run.timeline.map(({ state, at }) => [state, at]),
  ];
  const kept = run.landing?.kind === "kept" ? run.landing : undefined;
  const parts = [
    table(facts),
    ...(run.outcome ? describeOutcome(run.outcome) : []),
    kept?.reason,
    kept?.detail,
    run.diff?.text.trimEnd(),
  ];
  print(options, run, () => parts.filter(Boolean).join("\n\n"));
}

/** With `json`, each line is a JSON document. */
export async function logs(id: string, options: OperatorOptions & { follow?: boolean }): Promise<void> {
  await using here = await openOperatorContext(options);
  for (let cursor: string | undefined; ; await sleep(FOLLOW_MS)) {
    const run = await find(id, here);
    for (const line of await here.store.logs.read(id, cursor)) {
      console.log(
        options.json
          ? JSON.stringify(line)
          : terminalSafe(`${line.at.slice(11, 19)} ${line.type.padEnd(7)}${line.text}`),
      );
      cursor = line.cursor;
    }
    if (!options.follow || isSettled(run)) return;
  }
}

export async function act(verb: RunAction, id: string, options: OperatorOptions): Promise<void> {
  await using here = await openOperatorContext(options);
  const { isDone, ...result } = await RUN_ACTIONS[verb](
    await find(id, here),
    principalFor(here.stamp.by),
    here.store,
  );
  if (!isDone) throw new Error(result.message);
  print(options, result, () => result.message);
}

async function find(id: string, { store }: OperatorContext): Promise<Run> {
  const run = await store.runs.get(id);
  if (!run) throw new Error(`There is no run ${id}. familiard runs list shows their ids.`);
  return run;
}

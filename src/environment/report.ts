// The plan and its baseline as people see them: in the terminal, on the dashboard, and as a `familiars.yml`.

import { createHash } from "node:crypto";
import { stringify } from "yaml";
import { hasPassed } from "../run/outcome.ts";
import type { Counts, NotRun, PlanReport } from "../run/plan-report.ts";
import { shellWords } from "../text/plain.ts";
import { type Baseline, hasShown, type JobResult, troubleOf } from "./baseline.ts";
import { type CiJob, checksOf, requirementsOf, type Step } from "./ci-job.ts";
import type { Plan } from "./plan.ts";
import { describeTool, findProvided, type ProvidedTool } from "./toolchains/activation.ts";
import { isLanguage } from "./toolchains/table.ts";

type Entry = { job: CiJob; result?: JobResult };

export function reportOfPlan(plan: Plan): PlanReport {
  const entries = plan.jobs.filter(({ standsInFor }) => !standsInFor).map((job) => ({ job }));
  return reportOf(plan, entries, plan.notRun, []);
}

export function reportOfBaseline(
  plan: Plan,
  { runs, notRun }: Baseline,
  tools: ProvidedTool[],
  commit: string,
): PlanReport {
  return { commit, ...reportOf(plan, runs, notRun, tools) };
}

function reportOf(plan: Plan, entries: Entry[], notRun: NotRun[], tools: ProvidedTool[]): PlanReport {
  const jobs = entries.map(({ job, result }) => {
    const toolchains = requirementsOf(job).map((wanted) => findProvided(tools, wanted) ?? { wanted });
    const reason = result && troubleOf({ job, result });
    const isPartial = result && hasShown({ job, result });
    return {
      name: job.name,
      source: job.source,
      toolchains: [...new Set(toolchains.filter(({ wanted }) => isLanguage(wanted.name)).map(describeTool))],
      services: Object.values(job.services).map(({ image }) => image),
      setup: job.steps.flatMap(({ role, script, title }) => (role === "install" && script ? title : [])),
      checks: checksOf(job).map(({ title }) => title),
      ...(result && {
        result: reason ? (isPartial ? ("passes in part" as const) : ("fails" as const)) : ("passes" as const),
        reason,
        seconds: result.seconds,
        tests: countsOf(result),
      }),
    };
  });
  const id = createHash("sha256").update(JSON.stringify(plan)).digest("hex").slice(0, 16);
  return { id, jobs, notRun, notes: differencesOf(tools), policy: policyOf(entries) };
}

function countsOf({ steps }: JobResult): Counts | undefined {
  const reports = steps.flatMap(({ report }) => report ?? []);
  const sum = (status: keyof Counts) => reports.reduce((all, report) => all + report[status], 0);
  return reports.length > 0
    ? { passed: sum("passed"), failed: sum("failed"), skipped: sum("skipped") }
    : undefined;
}

export function differencesOf(tools: ProvidedTool[]): string[] {
  return [...new Set(tools.flatMap(({ difference }) => difference ?? []))];
}

/** The policy has one list of each kind, so the jobs follow each other in one checkout. */
function policyOf(entries: Entry[]): string {
  const working = entries.filter(({ job, result }) => !result || hasShown({ job, result }));
  const used = (working.length > 0 ? working : entries).filter(({ job }) => !job.isExtra);
  const jobs = used.map(({ job }) => job).toReversed();
  const isLiteral = (text: string) => !text.includes("${{");
  const setup = new Set<string>();
  const verify = new Set<string>();
  for (const { job, result } of used)
    for (const [index, step] of job.steps.entries()) {
      const ran = result?.steps.find((each) => each.index === index);
      const isLeftOut = result && working.length > 0 && !(ran && hasPassed(ran));
      if (isLeftOut || !step.script || !isLiteral(step.script) || /^sudo |GITHUB_/m.test(step.script))
        continue;
      if (step.role === "install") setup.add(lineOf(step));
      else verify.add(lineOf(step));
      // `verify` has no network, so a check that downloads must have run once already.
      if (step.role !== "install" && ran?.hasDownloaded) setup.add(`(${lineOf(step)}) || true`);
    }

  const toolchains = jobs.flatMap(requirementsOf).filter(({ name, version }) => isLanguage(name) && version);
  const services = jobs.flatMap((job) => Object.entries(job.services));
  const env = [...services.map(([, { env }]) => env), ...jobs.map((job) => job.env)].flatMap(Object.entries);
  const blocks = {
    toolchains: toolchains.map(({ name, version }) => [name, version]),
    services: services.map(([name, { image }]) => [name, image]),
    env: env.filter(([, value]) => value !== "" && isLiteral(value)),
  };
  const filled = Object.entries(blocks).flatMap(([key, all]) =>
    all.length > 0 ? [[key, Object.fromEntries(all)]] : [],
  );
  return stringify(
    { ...Object.fromEntries(filled), setup: [...setup], verify: [...verify] },
    { lineWidth: 0 },
  );
}

function lineOf({ script, folder = ".", env = {} }: Step): string {
  const exports = Object.entries(env).filter(([, value]) => !value.includes("${{"));
  const before = [
    ...(folder === "." ? [] : [`cd ${shellWords([folder])}`]),
    ...exports.map(([name, value]) => `export ${name}=${shellWords([value])}`),
  ];
  return [...before, script].join(script.includes("\n") ? "\n" : " && ");
}

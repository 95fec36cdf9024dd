// Runs a plan's jobs on the commit that a snapshot is made of, each on a fresh checkout, as far as time allows.

import { millisecondsOf } from "../../config/policy.ts";
import { type Baseline, isNeeded, type JobResult, type JobRun, retryOf } from "../../environment/baseline.ts";
import { type CiJob, requirementsOf } from "../../environment/ci-job.ts";
import type { Plan } from "../../environment/plan.ts";
import type { JobOutputs } from "../../environment/workflows/workflows.ts";
import { git } from "../../git/git.ts";
import { RunFailed } from "../../run/errors.ts";
import { hasPassed } from "../../run/outcome.ts";
import type { NotRun } from "../../run/plan-report.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { runCiJob } from "../ci-job.ts";
import { openCheckout, type Scope } from "../scope.ts";
import { serversOf, servicesOf } from "../services.ts";
import type { Toolbox } from "../toolbox.ts";
import { planOf } from "./plan.ts";

/** Shares of `limits.verify_timeout`. The jobs that fit in the baseline must also fit in a check of the work, on a slower day. */
const ALL_JOBS = 3 / 4;
const ONE_JOB = 1 / 2;
/** Further combinations of a matrix start only until they have taken this much, since each adds to every check. */
const EXTRA_JOBS = 1 / 12;

const MAX_ROUNDS = 4;
const OUTPUT_KEPT = 2000;

const MORE_TIME = "Raise `limits.verify_timeout`, or choose fewer jobs with `ci.jobs`.";

/** Returns the baseline, and the plan as it turned out once the jobs that others wait for had run. */
export async function runBaseline(
  scope: Scope,
  given: Plan,
  toolbox: Toolbox,
): Promise<{ baseline: Baseline; plan: Plan }> {
  const limitMs = millisecondsOf(scope.job.policy["limits.verify_timeout"]);
  let spentMs = 0;
  const run = async (job: CiJob, share: number) => {
    await toolbox.provide([...requirementsOf(job), ...serversOf(servicesOf(scope.job.policy, job.services))]);
    const startedAt = Date.now();
    const clock = { deadline: startedAt + Math.min(share * limitMs, ALL_JOBS * limitMs - spentMs) };
    const ending = await runAlone({ ...scope, clock }, job, toolbox);
    spentMs += Date.now() - startedAt;
    return ending;
  };

  let plan = given;
  const outputs: JobOutputs = {};
  for (let round = 0; plan.awaited.length > 0 && round < MAX_ROUNDS; round += 1) {
    for (const job of plan.awaited) outputs[job.name] = (await run(job, ONE_JOB)).outputs;
    plan = await planOf(scope, outputs);
  }

  const runs: JobRun[] = [];
  const notRun: NotRun[] = [];
  const committedAt = new Date(
    await git(["log", "-1", "--format=%cI", scope.job.commits.start], { cwd: scope.host.source }),
  );
  const queue = [...plan.jobs];
  for (let job = queue.shift(); job; job = queue.shift()) {
    if (!isNeeded(job, runs)) continue;
    const extrasMs = runs.reduce((sum, each) => sum + (each.job.isExtra ? each.result.seconds * 1000 : 0), 0);
    if (spentMs >= ALL_JOBS * limitMs || (job.isExtra && extrasMs >= EXTRA_JOBS * limitMs)) {
      notRun.push({ name: job.name, reason: `There is no time left for it. ${MORE_TIME}` });
      continue;
    }
    const { result } = await run(job, plan.jobs.length > 1 ? ONE_JOB : ALL_JOBS);
    runs.push({ job, result });
    const retry = job.standsInFor ? undefined : retryOf({ job, result }, committedAt);
    if (retry) queue.unshift(retry);
  }
  return { plan, baseline: { runs, notRun: [...notRun, ...plan.notRun] } };
}

/** A service that does not start, or a limit of the sandbox, is the trouble of this job alone. */
async function runAlone(
  scope: Scope,
  job: CiJob,
  { tools }: Toolbox,
): Promise<{ result: JobResult; outputs: JobOutputs[string] }> {
  await using opened = await openCheckout(scope);
  await opened.workspace.checkOut();
  try {
    const { result, outputs } = await runCiJob(scope, opened.sandbox, job, {
      stage: "baseline",
      label: `baseline of ${job.name}`,
      tools,
      tests: "all",
    });
    const late = result.steps.find(({ timedOut }) => timedOut);
    const problem = late
      ? `${inlineCode(cut(late.command, 120))} does not end in time. ${MORE_TIME}`
      : result.problem;
    const steps = result.steps.map((step) => ({
      ...step,
      output: hasPassed(step) ? "" : step.output.slice(-OUTPUT_KEPT).replace(/^\S*/, ""),
    }));
    return { result: { ...result, steps, problem }, outputs };
  } catch (error) {
    if (!(error instanceof RunFailed)) throw error;
    const { cause, detail } = error.failure;
    scope.host.emit({ type: "output", text: `${cause}\n${detail ?? ""}`.trim() });
    const missing = serversOf(job.services).flatMap(
      ({ name }) => tools.find(({ wanted }) => wanted.name === name)?.difference ?? [],
    );
    return { result: { steps: [], seconds: 0, problem: [cause, ...missing].join(" ") }, outputs: {} };
  }
}

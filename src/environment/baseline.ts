// The baseline is what the plan's jobs do on the default branch. It shows which of them can run here.

import type { TestReport } from "../run/evidence.ts";
import { type CommandResult, describeExit, hasPassed } from "../run/outcome.ts";
import type { NotRun } from "../run/plan-report.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { count, formatNumber } from "../text/plain.ts";
import {
  type CiJob,
  checksOf,
  coverageOf,
  coversProject,
  hasRole,
  requirementsOf,
  type Step,
} from "./ci-job.ts";

/** `index` is the step's place in its job. `missingHosts` are those from which it could not download something. It has a `report` if a test runner was recognised. */
export type StepResult = CommandResult & {
  index: number;
  hasDownloaded: boolean;
  missingHosts: string[];
  durationMs: number;
  report?: TestReport;
};

/** A step whose condition was false has no result. `problem` is a sentence that says why the job did not get to its end. */
export type JobResult = { steps: StepResult[]; seconds: number; problem?: string };

export type JobRun = { job: CiJob; result: JobResult };

export type Baseline = { runs: JobRun[]; notRun: NotRun[] };

const WEEK_MS = 7 * 24 * 60 * 60_000;
export const NOT_FOUND = 127;
/** If more of a step's tests fail than the rest of this, the cause is likely to be this machine. */
const MOST_TESTS = 0.9;

export type Ran = { step: Step; result: StepResult };

export function stepsOf({ job, result }: JobRun): Ran[] {
  return result.steps.flatMap((each) => {
    const step = job.steps[each.index];
    return step && !step.mayFail ? [{ step, result: each }] : [];
  });
}

export function failuresOf(run: JobRun): Ran[] {
  return stepsOf(run).filter(({ result }) => !hasPassed(result));
}

/**
 * The steps in which tests have passed, and at least `share` of those that ran. A step of `role` counts as one test if it has
 * no report, but not beside one that fails, for which it may only prepare.
 */
export function testingStepsOf(run: JobRun, role: Step["role"], share = 0): Step[] {
  const hasFailure = failuresOf(run).some(({ step }) => step.role === role && !step.isRequired);
  const isTesting = ({ step, result }: Ran) => {
    if (!result.report) return step.role === role && hasPassed(result) && !hasFailure;
    const { passed, failed } = result.report;
    return passed > 0 && (hasPassed(result) || (failed > 0 && passed >= share * (passed + failed)));
  };
  return stepsOf(run)
    .filter(isTesting)
    .map(({ step }) => step);
}

function passedTestsOf(run: JobRun): Step[] {
  return testingStepsOf(run, "test", MOST_TESTS);
}

/** Whether a job has shown something: most tests of some step have passed or, if it has none, all of its checks. */
export function hasShown(run: JobRun): boolean {
  if (hasRole(run.job, "test")) return passedTestsOf(run).length > 0;
  const checks = stepsOf(run).filter(({ step }) => step.role !== "install");
  return !run.result.problem && checks.length > 0 && checks.every(({ result }) => hasPassed(result));
}

export function isNeeded(job: CiJob, earlier: JobRun[]): boolean {
  const principals = earlier.filter((run) => job.standsInFor?.includes(run.job.retryOf ?? run.job.name));
  return !principals.some((run) =>
    // Another version of the same job would need the same hosts, and the same time.
    run.job.source === job.source
      ? hasShown(run) || isOffline(run) || run.result.steps.some(({ timedOut }) => timedOut)
      : coversProject(coverageOf({ steps: passedTestsOf(run) }), job),
  );
}

function isOffline(run: JobRun): boolean {
  return failuresOf(run).some(({ step, result }) => step.role === "test" && result.missingHosts.length > 0);
}

/**
 * Without a lock file, new releases of dependencies break a project that nobody has touched. So a job whose tests fail gets a
 * second try, with the packages that there were when the commit was made.
 */
export function retryOf(run: JobRun, committedAt: Date): CiJob | undefined {
  const { job, result } = run;
  const canResolveByDate = requirementsOf(job).some(({ name }) => name === "node" || name === "python");
  const isOld = Date.now() - committedAt.getTime() > WEEK_MS;
  if (
    !hasRole(job, "test") ||
    job.isExtra ||
    result.problem ||
    hasShown(run) ||
    isOffline(run) ||
    !canResolveByDate ||
    !isOld
  )
    return undefined;

  return {
    ...job,
    name: `${job.name}, with the packages of ${committedAt.toISOString().slice(0, 10)}`,
    env: { ...job.env, ...packagesAsOf(committedAt) },
    standsInFor: [job.name],
    retryOf: job.name,
  };
}

/** The variables with which npm, uv and pip choose no package that came later. */
export function packagesAsOf(moment: Date): Record<string, string> {
  const date = moment.toISOString().replace(".000", "");
  return { NPM_CONFIG_BEFORE: date, UV_EXCLUDE_NEWER: date, PIP_UPLOADED_PRIOR_TO: date };
}

/** Why some of a job's checks do not pass on the default branch, with the fix if there is one. Nothing if they all do. */
export function troubleOf(run: JobRun): string | undefined {
  const { job, result } = run;
  if (result.problem) return result.problem;
  const failures = failuresOf(run);
  const check =
    failures.find(({ step }) => step.role === "test") ??
    failures.find(({ step }) => step.role !== "install") ??
    (hasShown(run) ? undefined : failures.at(-1));
  if (!check && hasShown(run)) return undefined;
  if (!check)
    return hasRole(job, "test") ? "It runs no tests here." : "Its conditions leave it nothing to check.";

  const upToIt = failures
    .filter((each) => each.result.index <= check.result.index)
    .map((each) => each.result);
  const command = (failure: StepResult) => inlineCode(cut(failure.command, 120));
  const offline = upToIt.findLast(({ missingHosts }) => missingHosts.length > 0);
  if (offline)
    return `${command(offline)} could not download from ${offline.missingHosts.slice(0, 3).map(inlineCode).join(", ")}. The worker must reach that, and \`network.setup\` must allow it.`;

  const missing = upToIt.flatMap(({ code, output }) =>
    code === NOT_FOUND ? (/([\w.+-]+): (?:command )?not found$/m.exec(output)?.[1] ?? []) : [],
  );
  if (missing[0] && upToIt[0]?.code === NOT_FOUND)
    return `The sandbox has no ${inlineCode(cut(missing[0], 60))}. The operator can install that on the worker, and list it under \`tools\`.`;

  const { passed = 0, failed = 0 } = check.result.report ?? {};
  const how =
    failed > 0 ? `${formatNumber(failed)} of ${count(passed + failed, "test")}` : describeExit(check.result);
  const [first = check.result] = upToIt;
  const after = first === check.result ? "" : `, after ${command(first)} has failed`;
  const lacks = job.lacks.length > 0 ? ` It runs without ${job.lacks.slice(0, 3).join(" and ")}.` : "";
  return `${command(check.result)} fails on the default branch (${how})${after}.${lacks}`;
}

export const NO_TESTS =
  "`auto` found no tests, in the workflows or in any manifest. Write `verify` in `.github/familiars.yml`.";

/** The commands by which work will be checked, for the harness. */
export function commandsToPass(jobs: CiJob[]): string[] {
  const commands = jobs
    .filter(({ isExtra }) => !isExtra)
    .flatMap(checksOf)
    .map(({ script, title, folder = "." }) => {
      const command = script.includes("${{") ? title : script;
      return folder === "." ? command : `cd ${folder} && ${command}`;
    });
  return [...new Set(commands)];
}

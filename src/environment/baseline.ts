// The baseline is what the plan's jobs do on the default branch. Work is judged against it, step by step: a step that passes
// there must pass with the work, and one that fails there is nobody's fault.

import { type CommandResult, describeExit, hasPassed, type Verification } from "../run/outcome.ts";
import type { NotRun } from "../run/plan-report.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import {
  type CiJob,
  checksOf,
  coverageOf,
  coversProject,
  hasRole,
  requirementsOf,
  type Step,
} from "./ci-job.ts";
import { isChecked, languageOf } from "./coverage.ts";
import { roleOfName } from "./roles.ts";

/** `index` is the step's place in its job. `missingHosts` are those from which it could not download something. `tests` is what its output says of tests that ran. */
export type StepResult = CommandResult & {
  index: number;
  hasDownloaded: boolean;
  missingHosts: string[];
  tests?: "some" | "none";
};

/** A step whose condition was false has no result. `problem` is a sentence that says why the job did not get to its end. */
export type JobResult = { steps: StepResult[]; seconds: number; problem?: string };

export type JobRun = { job: CiJob; result: JobResult };

export type Baseline = { runs: JobRun[]; notRun: NotRun[] };

const WEEK_MS = 7 * 24 * 60 * 60_000;
const NOT_FOUND = 127;
const MAX_UNCHECKED = 100;

type Ran = { step: Step; result: StepResult };

function stepsOf({ job, result }: JobRun): Ran[] {
  return result.steps.flatMap((each) => {
    const step = job.steps[each.index];
    return step && !step.mayFail ? [{ step, result: each }] : [];
  });
}

function failuresOf(run: JobRun): Ran[] {
  return stepsOf(run).filter(({ result }) => !hasPassed(result));
}

/** The steps that have run tests and passed. Beside one that fails, a step may only prepare for that, so its output must show tests. */
function passedTestsOf(run: JobRun): Step[] {
  const all = stepsOf(run).filter(({ step }) => step.role === "test");
  const passed = all.filter(({ result }) => hasPassed(result));
  const hasRun = ({ result }: Ran) =>
    passed.length < all.length ? result.tests === "some" : result.tests !== "none";
  return passed.filter(hasRun).map(({ step }) => step);
}

/** Whether a job has shown something: some step with tests has passed or, if it has none, all of its checks. */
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

  const date = committedAt.toISOString().replace(".000", "");
  return {
    ...job,
    name: `${job.name}, with the packages of ${date.slice(0, 10)}`,
    env: { ...job.env, NPM_CONFIG_BEFORE: date, UV_EXCLUDE_NEWER: date, PIP_UPLOADED_PRIOR_TO: date },
    standsInFor: [job.name],
    retryOf: job.name,
  };
}

/** The first step that the work breaks. */
export function regressionOf(run: JobRun, onBase: JobRun): StepResult | undefined {
  const failedOnBase = failuresOf(onBase);
  const isInstalled = failedOnBase.every(({ step }) => step.role !== "install");
  const isExcused = ({ step, result }: Ran) => {
    const there = onBase.result.steps.find(({ index }) => index === result.index);
    // Its condition kept it from running there, so this is the first that is seen of what it lacks.
    if (!there) return result.code === NOT_FOUND || result.missingHosts.length > 0;
    return !hasPassed(there) && !(step.isRequired && isInstalled);
  };
  return failuresOf(run).find((failure) => !failure.result.timedOut && !isExcused(failure))?.result;
}

/** Whether a step fails for a reason that could lie in the code, and not in what this machine lacks. */
export function failsByItself(run: JobRun): boolean {
  const [first] = failuresOf(run);
  return first !== undefined && first.result.code !== NOT_FOUND && first.result.missingHosts.length === 0;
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

  const [first = check.result] = upToIt;
  const after = first === check.result ? "" : `, after ${command(first)} has failed`;
  const lacks = job.lacks.length > 0 ? ` It runs without ${job.lacks.slice(0, 3).join(" and ")}.` : "";
  return `${command(check.result)} fails on the default branch (${describeExit(check.result)})${after}.${lacks}`;
}

/** `runs` are of the work, which changes the paths `changed`. */
export function judge(runs: JobRun[], baseline: Baseline, changed: string[]): Verification {
  const compared = runs.flatMap((run) => {
    const onBase = baseline.runs.find(({ job }) => job.name === run.job.name);
    return onBase ? [{ run, onBase, regression: regressionOf(run, onBase) }] : [];
  });
  const results = compared.flatMap(({ run, regression }) => {
    const passed = stepsOf(run).filter(({ step, result }) => step.role !== "install" && hasPassed(result));
    const shown = regression || hasShown(run) ? passed.map(({ result }) => result) : [];
    return [...shown, ...(regression ? [regression] : [])]
      .toSorted((a, b) => a.index - b.index)
      .map(({ index, command, code, timedOut, output }) => ({
        ...{ command, code, timedOut, output: code === 0 ? "" : output },
        ...((run.job.contexts || run.job.retryOf) && { job: run.job.name }),
        ...(run.job.steps[index]?.role === "install" && { isSetup: true }),
      }));
  });
  const troubled = [
    ...compared
      .filter(({ run, regression }) => !regression && troubleOf(run))
      .map(({ run, onBase }) => (run.result.problem || !troubleOf(onBase) ? run : onBase)),
    ...baseline.runs.filter(({ result }) => result.problem),
  ];
  const notRun = [
    ...troubled.map((run) => ({ name: run.job.name, reason: troubleOf(run) ?? "" })),
    ...baseline.notRun,
  ];
  if (compared.some(({ regression }) => regression)) return { kind: "failed", results, notRun };

  const inconclusive = (reason: string): Verification => ({ kind: "inconclusive", reason, results, notRun });
  const late = runs.find(({ result }) => result.steps.some(({ timedOut }) => timedOut));
  if (late) return inconclusive(`${inlineCode(late.job.name)} did not end within \`limits.verify_timeout\`.`);

  // A command that we do not know may be the tests, unless there are known ones.
  const hasKnownTests =
    baseline.runs.some(({ job }) => hasRole(job, "test")) ||
    baseline.notRun.some(({ name }) => roleOfName(name.replace(/.*: /, "")) === "test");
  const role = hasKnownTests ? "test" : "other";
  const testing = runs.filter((run) => hasRole(run.job, role) && hasShown(run));
  if (testing.length === 0) {
    const blocked = troubled.find(({ job }) => hasRole(job, role));
    if (blocked)
      return inconclusive(`No tests could run. ${inlineCode(blocked.job.name)}: ${troubleOf(blocked)}`);
    return inconclusive(
      baseline.runs.some(({ job }) => hasRole(job, role))
        ? "The workflows' path filters start no tests for these files."
        : hasKnownTests
          ? "No job with tests is run here."
          : NO_TESTS,
    );
  }

  const shown = testing
    .flatMap((run) => (role === "test" ? passedTestsOf(run) : run.job.steps))
    .flatMap(({ covers }) => covers ?? []);
  const planned = baseline.runs.flatMap(({ job }) => coverageOf(job));
  const sources = changed.filter((path) => languageOf(path));
  const unchecked = sources.filter((path) => !isChecked(path, shown, planned)).slice(0, MAX_UNCHECKED);
  if (unchecked.length > 0 && unchecked.length === sources.length)
    return { ...inconclusive("No tests that can run here are for the code that it changes."), unchecked };
  return { kind: "passed", results, notRun, unchecked };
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

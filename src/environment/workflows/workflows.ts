// Reads a repository's GitHub Actions workflows into the jobs that a pull request would start on Linux.

import { posix } from "node:path";
import picomatch from "picomatch";
import { FileError } from "../../config/text-file.ts";
import type { NotRun } from "../../run/plan-report.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { type CiJob, checksOf, hasRole } from "../ci-job.ts";
import type { Project } from "../project.ts";
import { roleOfName } from "../roles.ts";
import { Budget, TooLarge } from "./budget.ts";
import { type Contexts, dependsOnOtherJobs, holds, resolve, Unsupported } from "./expressions.ts";
import { ciJobOf } from "./job.ts";
import { combinationsOf, pickFromMatrix } from "./matrix.ts";
import { type Workflow, type WorkflowJob, type WorkflowStep, workflowSchema } from "./schema.ts";
import { lacksAction } from "./steps.ts";
import { FORK, type Origin, pushContext, type Trigger, triggerOf } from "./triggers.ts";

const WORKFLOW = /^\.github\/workflows\/[^/]+\.ya?ml$/;
const COPILOT_SETUP = "copilot-setup-steps";
const NOT_LINUX = /windows|macos|\b(win|mac|osx|darwin)\b/i;
const ARM = /\b(arm(64)?|aarch64)\b/i;

const MAX_WORKFLOWS = 200;
const MAX_NESTING = 10;

const RUNNER = { os: "Linux", arch: process.arch.toUpperCase(), environment: "github-hosted" };

/** The outputs of the jobs that have run, by `CiJob.name`. */
export type JobOutputs = Record<string, Record<string, string>>;

/** `wanted` is the policy's `ci.jobs`. */
export type WorkflowSettings = Origin & { wanted: string[]; outputs: JobOutputs };

export type WorkflowPlan = {
  jobs: CiJob[];
  notRun: NotRun[];
  /** The jobs whose outputs others need, as for a matrix. Once they have run, the workflows are read again. */
  awaited: CiJob[];
  /** The job of `copilot-setup-steps.yml`. */
  setup?: CiJob;
};

/** A workflow that is being read. `prefix` is its name in a job's name, after those of the jobs that call it. */
type Reading = WorkflowSettings & {
  project: Project;
  path: string;
  workflow: Workflow;
  prefix: string;
  contexts: Contexts;
  depth: number;
  budget: Budget;
  await(job: CiJob): void;
};

/** What one combination of a matrix gives. Those of one `group` come from the same job. */
type Combination = { group: string } & ({ job: CiJob } | { reason: string });

export function jobsOfWorkflows(project: Project, settings: WorkflowSettings): WorkflowPlan {
  const paths = project.paths.filter((path) => WORKFLOW.test(path));
  const empty = (): WorkflowPlan => ({ jobs: [], notRun: [], awaited: [] });
  const [forPullRequests, forPushes] = [empty(), empty()];
  let setup: CiJob | undefined;
  const budget = new Budget();

  for (const path of paths.slice(0, MAX_WORKFLOWS)) {
    const prefix = posix.parse(path).name;
    try {
      budget.startWorkflow();
      const workflow = budget.read(workflowSchema, project, path);
      const trigger =
        prefix === COPILOT_SETUP
          ? { isPullRequest: false, github: pushContext(settings) }
          : workflow && triggerOf(workflow, settings);
      if (!workflow || !trigger) continue;
      const plan = prefix === COPILOT_SETUP ? empty() : trigger.isPullRequest ? forPullRequests : forPushes;
      const contexts = { github: trigger.github, runner: RUNNER };
      const reading = { ...settings, project, path, workflow, prefix, contexts, depth: 0, budget };
      const combinations = combinationsOfWorkflow({ ...reading, await: (job) => addOnce(plan.awaited, job) });
      if (prefix === COPILOT_SETUP)
        setup = combinations.flatMap((each) => ("job" in each ? each.job : []))[0];
      else addJobs(plan, combinations, trigger, settings.wanted);
    } catch (error) {
      if (!(error instanceof FileError || error instanceof TooLarge)) throw error;
      forPullRequests.notRun.push({
        name: prefix,
        reason: error instanceof FileError ? cannotRead(error) : error.message,
      });
    }
  }
  if (paths.length > MAX_WORKFLOWS)
    forPullRequests.notRun.push({
      name: "other workflows",
      reason: `Only ${MAX_WORKFLOWS} workflows are read.`,
    });

  const hasTests =
    forPullRequests.awaited.length > 0 || forPullRequests.jobs.some((job) => hasRole(job, "test"));
  const plans = hasTests ? [forPullRequests] : [forPullRequests, forPushes];
  return {
    jobs: plans.flatMap(({ jobs }) => jobs),
    notRun: plans.flatMap(({ notRun }) => notRun),
    awaited: plans.flatMap(({ awaited }) => awaited),
    setup,
  };
}

function addOnce(jobs: CiJob[], job: CiJob): void {
  if (!jobs.some(({ name }) => name === job.name)) jobs.push(job);
}

function addJobs(
  plan: WorkflowPlan,
  combinations: Combination[],
  { paths }: Trigger,
  wanted: string[],
): void {
  for (const group of new Set(combinations.map((each) => each.group))) {
    const ofGroup = combinations.filter((each) => each.group === group);
    const all = ofGroup.flatMap((each) => ("job" in each ? each.job : []));
    const isWanted = (name: string) =>
      [name, ...name.split(/: | \/ /)].some((part) =>
        wanted.some((pattern) => picomatch.isMatch(part, pattern, { bash: true })),
      );
    const chosen = all.filter((job) => isWanted(group) || isWanted(job.name));
    const jobs = chosen.filter(checksSomething);
    for (const job of pickFromMatrix(jobs)) addOnce(plan.jobs, { ...job, paths });
    if (jobs.length > 0) continue;

    const lacks = chosen.flatMap((job) => job.lacks);
    const reasons = ofGroup.flatMap((each) => ("reason" in each ? each.reason : []));
    const reason =
      chosen.length < all.length
        ? "It is not among the policy's `ci.jobs`."
        : all.length > 0
          ? lacks[0]
            ? `It needs ${lacks[0]}.`
            : roleOfName(group.replace(/.*: /, "")) === "test" &&
              all.some(hasScripts) &&
              "No step of it looks like a check."
          : (reasons.find((each) => !each.includes("Linux")) ?? reasons[0]);
    if (reason) plan.notRun.push({ name: group, reason });
  }
}

/** A job with no test or linter of its own may only give outputs, or only prepare for an action that is not run here. */
function checksSomething(job: CiJob): boolean {
  const isKnownCheck = hasRole(job, "test") || hasRole(job, "lint");
  return (
    checksOf(job).length > 0 &&
    (isKnownCheck || (Object.keys(job.outputs ?? {}).length === 0 && !lacksAction(job.lacks)))
  );
}

function hasScripts({ steps }: CiJob): boolean {
  return steps.some(({ script }) => script !== "");
}

function combinationsOfWorkflow(reading: Reading): Combination[] {
  return Object.keys(reading.workflow.jobs).flatMap((id) => combinationsOfJob(id, reading));
}

function combinationsOfJob(id: string, reading: Reading): Combination[] {
  const { workflow, prefix } = reading;
  const group = `${prefix}${reading.depth > 0 ? " /" : ":"} ${id}`;
  const job = workflow.jobs[id];
  if (!job) return [];
  return orReason(group, () => {
    reading.budget.spend(job);
    const contexts = { ...reading.contexts, needs: needsOf(job, reading) };
    if (!isStarted(job, contexts, reading)) return [];
    if (job.environment !== undefined) throw new Unsupported("It has an `environment`, so it may deploy.");

    const matrix = resolve(job.strategy.matrix, contexts);
    return combinationsOf(matrix).flatMap((combination) =>
      orReason(group, () => {
        reading.budget.spend([combination, contexts]);
        return expand(job, group, combination, {
          ...reading,
          contexts: { ...contexts, matrix: combination },
        });
      }),
    );
  });
}

/** The work has a fork's lack of secrets, but its pull request is from the repository itself. A job for either runs. */
function isStarted({ if: condition = "" }: WorkflowJob, contexts: Contexts, { repository }: Origin): boolean {
  if (dependsOnOtherJobs(condition) || holds(condition, contexts)) return true;
  const github = JSON.stringify(contexts.github).replace(
    `"${FORK}","fork":true`,
    `${JSON.stringify(repository)},"fork":false`,
  );
  return holds(condition, { ...contexts, github: JSON.parse(github) });
}

function expand(
  job: WorkflowJob,
  group: string,
  matrix: Record<string, unknown>,
  reading: Reading,
): Combination[] {
  const { contexts, project, depth } = reading;
  const label = Object.values(matrix).map((value) =>
    typeof value === "object" ? Object.values(value ?? {}).join(", ") : String(value),
  );
  const name = label.length > 0 ? `${group} (${cut(label.filter(Boolean).join(", "), 80)})` : group;

  if (job.uses !== undefined) {
    const path = posix.normalize(job.uses);
    if (!job.uses.startsWith("./"))
      throw new Unsupported(
        `It calls another repository's workflow, ${inlineCode(cut(job.uses.split("@")[0] ?? "", 150))}.`,
      );
    if (depth >= MAX_NESTING)
      throw new Unsupported(`Its workflows are nested more than ${MAX_NESTING} deep.`);
    const workflow = reading.budget.read(workflowSchema, project, path);
    if (!workflow) throw new Unsupported(`It calls ${inlineCode(cut(path, 150))}, which is missing.`);
    const defaults = Object.entries(workflow.on.workflow_call?.inputs ?? {}).map(([key, input]) => [
      key,
      input.default ?? "",
    ]);
    const inputs = resolve({ ...Object.fromEntries(defaults), ...job.with }, contexts);
    const called = {
      ...reading,
      path,
      workflow,
      prefix: name,
      depth: depth + 1,
      contexts: { ...contexts, matrix: {}, inputs },
    };
    return combinationsOfWorkflow(called).map((each) => ({
      ...each,
      group: each.group.replace(name, () => group),
    }));
  }

  const runner = JSON.stringify(resolve(job["runs-on"], contexts) ?? "").replace(/^\W+/, "");
  if (NOT_LINUX.test(runner) || (ARM.test(runner) && process.arch !== "arm64"))
    throw new Unsupported("It does not run on this kind of Linux machine.");
  if (String(resolve(job["continue-on-error"], contexts)) === "true")
    throw new Unsupported("CI allows it to fail.");
  const before = stepsForArtifacts(job, reading);
  const steps = [...before, ...job.steps];
  const hasCheckout = steps.some(({ uses = "" }) => /checkout|^\.\//.test(uses));
  const ciJob = ciJobOf({ ...job, steps }, { ...reading, name, hasArtifacts: before.length > 0 });
  // Without the code, it can only look at the pull request or at other jobs.
  const isAboutCode = hasCheckout || (job.needs.length === 0 && hasRole(ciJob, "test"));
  return [
    {
      group,
      job: isAboutCode
        ? ciJob
        : {
            ...ciJob,
            steps:
              Object.keys(job.outputs).length > 0
                ? ciJob.steps.map((step) => ({ ...step, role: "install" }))
                : [],
          },
    },
  ];
}

/** The `needs` context. Throws while a job whose outputs this one uses has not run. */
function needsOf(job: WorkflowJob, reading: Reading): Contexts {
  const text = JSON.stringify({ ...job, if: undefined, outputs: undefined });
  const needs = job.needs.map((id) => {
    if (!text.includes(`needs.${id}.outputs`)) return [id, { result: "success", outputs: {} }];
    const producer = neededJob(id, job, reading);
    const outputs = producer ? reading.outputs[producer.name] : {};
    if (producer && !outputs) reading.await(producer);
    if (!outputs)
      throw new Unsupported(`What it does is known only once ${inlineCode(cut(id, 100))} has run.`);
    return [id, { result: "success", outputs }];
  });
  return Object.fromEntries(needs);
}

/** The first combination of a job that `job` needs. */
function neededJob(id: string, job: WorkflowJob, reading: Reading): CiJob | undefined {
  // Taking each job out as it is read ends a cycle.
  const others = Object.fromEntries(Object.entries(reading.workflow.jobs).filter(([, each]) => each !== job));
  const combinations = combinationsOfJob(id, { ...reading, workflow: { ...reading.workflow, jobs: others } });
  return combinations.flatMap((each) => ("job" in each ? each.job : []))[0];
}

/** A job that tests what another has built must build it from the work. So the builder's steps go before its own. */
function stepsForArtifacts(job: WorkflowJob, reading: Reading): WorkflowStep[] {
  if (!job.steps.some(({ uses }) => uses?.startsWith("actions/download-artifact"))) return [];
  return job.needs.flatMap((id) => {
    const builder = neededJob(id, job, reading);
    if (!builder || hasRole(builder, "test")) return [];
    return [...(reading.workflow.jobs[id]?.steps ?? []), { run: "git clean -qffdx", with: {}, env: {} }];
  });
}

function orReason(group: string, read: () => Combination[]): Combination[] {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unsupported) return [{ group, reason: error.message }];
    if (error instanceof FileError) return [{ group, reason: cannotRead(error) }];
    throw error;
  }
}

function cannotRead({ message }: FileError): string {
  return `It cannot be read: ${inlineCode(cut(message, 300))}.`;
}

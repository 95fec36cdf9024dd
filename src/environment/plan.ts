// What `auto` stands for in a repository: the jobs of its workflows, and then those of its manifests.

import type { Policy } from "../config/policy.ts";
import type { NotRun } from "../run/plan-report.ts";
import {
  type CiJob,
  coverageOf,
  coversProject,
  hasRole,
  line,
  requirementsOf,
  type Step,
  setupOf,
  toolStep,
} from "./ci-job.ts";
import { jobsOfManifests } from "./manifests/manifests.ts";
import type { Project } from "./project.ts";
import { stepsOfVerify } from "./roles.ts";
import { isLanguage } from "./toolchains/table.ts";
import type { Origin } from "./workflows/triggers.ts";
import { type JobOutputs, jobsOfWorkflows } from "./workflows/workflows.ts";

const MAX_JOBS = 100;
const MAX_SETUP_JOBS = 10;

export type Plan = {
  /** What checks the work, in the order in which it is run. */
  jobs: CiJob[];
  /** What makes the harness's checkout ready. These share that checkout, and the tools of the last come first on `PATH`. */
  setup: CiJob[];
  notRun: NotRun[];
  /** The jobs that must run before the plan is whole. */
  awaited: CiJob[];
};

export type PlanSettings = Origin & {
  policy: Pick<Policy, "setup" | "verify" | "toolchains" | "ci.jobs">;
  outputs?: JobOutputs;
};

export function makePlan(project: Project, { policy, outputs = {}, ...origin }: PlanSettings): Plan {
  const workflows = jobsOfWorkflows(project, { ...origin, outputs, wanted: policy["ci.jobs"] });
  const manifests = jobsOfManifests(project);
  const ownSetup = policy.setup === "auto" ? [] : policy.setup.map((script) => line("install", script));

  const ofManifests = manifests.jobs.map((job) => {
    const covering = workflows.jobs
      .filter((each) => !each.isExtra && coversProject(coverageOf(each), job))
      .map(({ name }) => name);
    const steps =
      ownSetup.length > 0 ? job.steps.filter(({ role, script }) => role !== "install" || !script) : job.steps;
    return withFirst(workflows.setup?.steps ?? [], {
      ...job,
      steps,
      ...(covering.length > 0 && { standsInFor: covering }),
    });
  });
  const found = [...workflows.jobs, ...ofManifests].toSorted((a, b) => rankOf(a) - rankOf(b));

  const installs = policy.setup === "auto" ? setupJobsOf(found, ofManifests, workflows.setup) : [];
  const tools = toolStep(found.slice(0, 1).flatMap(requirementsOf));
  const setup = policy.setup === "auto" ? installs : [policyJob([tools, ...ownSetup], found.slice(0, 1))];
  const jobs =
    policy.verify === "auto"
      ? found
          .filter((job) => job.contexts || hasRole(job, "test"))
          .map((job) => withAfterTools(ownSetup, job))
      : jobOfVerify(policy.verify, installs);

  const inVersions = (job: CiJob) => withVersions(policy.toolchains, job);
  const tooMany = jobs
    .slice(MAX_JOBS)
    .map(({ name }) => ({ name, reason: `Only ${MAX_JOBS} jobs are run.` }));
  return {
    jobs: jobs.slice(0, MAX_JOBS).map(inVersions),
    setup: setup.map(inVersions),
    notRun: policy.verify === "auto" ? [...workflows.notRun, ...manifests.notRun, ...tooMany] : [],
    awaited: policy.verify === "auto" ? workflows.awaited.map(inVersions) : [],
  };
}

/** Tests come first, since time may run out. A job comes after those that it stands in for. */
function rankOf(job: CiJob): number {
  if (job.isExtra) return hasRole(job, "test") ? 5 : 4;
  if (!hasRole(job, "test")) return job.standsInFor ? 3 : 2;
  return job.standsInFor ? 1 : 0;
}

/** One job for each project, so that a harness finds the dependencies of all. */
function setupJobsOf(found: CiJob[], ofManifests: CiJob[], copilot: CiJob | undefined): CiJob[] {
  const projectOf = (job: CiJob) => JSON.stringify(coverageOf(job)[0] ?? job.source);
  const mains = found.filter(
    (job) => !job.standsInFor && !job.isExtra && (hasRole(job, "test") || !job.contexts),
  );
  const chosen = mains.filter((job) => job === mains.find((other) => projectOf(other) === projectOf(job)));
  const jobs = chosen.slice(0, MAX_SETUP_JOBS).map((job) => {
    const steps = setupOf(job);
    if (steps.some(({ script }) => script !== "")) return { ...job, steps };
    // It installs and tests in one step.
    const manifest = ofManifests.find(({ standsInFor }) => standsInFor?.includes(job.name));
    return {
      ...job,
      steps: [...steps, ...setupOf(manifest ?? { steps: [] }).filter(({ script }) => script !== "")],
    };
  });
  const hasCopilotSteps = jobs.some(({ contexts }) => !contexts);
  return [...(copilot && !hasCopilotSteps ? [copilot] : []), ...jobs.toReversed()];
}

/** The policy's own `verify`, after the installs that `auto` found. */
function jobOfVerify(verify: string[], installs: CiJob[]): CiJob[] {
  const checks = stepsOfVerify(verify);
  return checks.length > 0
    ? [policyJob([...installs.flatMap(({ steps }) => steps), ...checks], installs)]
    : [];
}

function policyJob(steps: Step[], like: CiJob[]): CiJob {
  return {
    name: "the policy's commands",
    source: "the policy",
    steps,
    env: Object.assign({}, ...like.map(({ env }) => env)),
    services: like.at(-1)?.services ?? {},
    contexts: like.at(-1)?.contexts,
    lacks: [],
  };
}

function withFirst(steps: Step[], job: CiJob): CiJob {
  return { ...job, steps: [...steps, ...job.steps] };
}

/** Every job's first step sets up its tools. */
function withAfterTools(steps: Step[], job: CiJob): CiJob {
  return { ...job, steps: job.steps.toSpliced(1, 0, ...steps) };
}

/** The policy's `toolchains` replace the versions that the repository names, and are there even if it names none. */
function withVersions(toolchains: Policy["toolchains"], job: CiJob): CiJob {
  const own = Object.entries(toolchains).map(([name, version]) => ({ name, version }));
  const isReplaced = (name: string) => isLanguage(name) && name in toolchains;
  const steps = job.steps.map((step) => ({
    ...step,
    tools: step.tools?.filter(({ name }) => !isReplaced(name)),
  }));
  return own.length > 0 ? withFirst([toolStep(own)], { ...job, steps }) : job;
}

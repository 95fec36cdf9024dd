// Runs the steps of one CI job in a sandbox. It goes on after a step that fails, since the baseline decides what that means.

import { maySetVariable } from "../config/variables.ts";
import type { JobResult, StepResult } from "../environment/baseline.ts";
import type { CiJob } from "../environment/ci-job.ts";
import { valueAt } from "../environment/manifests/formats.ts";
import { addStandIns } from "../environment/scripts.ts";
import { openShell, type Shell } from "../environment/shell.ts";
import {
  activationOf,
  findProvided,
  type ProvidedTool,
  prefixesOf,
} from "../environment/toolchains/activation.ts";
import type { Requirement } from "../environment/toolchains/table.ts";
import {
  type Contexts,
  holds,
  interpolate,
  interpolateAll,
  Unsupported,
} from "../environment/workflows/expressions.ts";
import { askForReports, ReportReader } from "../evidence/report.ts";
import { RunFailed } from "../run/errors.ts";
import type { Test } from "../run/evidence.ts";
import { hasPassed } from "../run/outcome.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { cut } from "../text/markdown.ts";
import { shellWords } from "../text/plain.ts";
import { gitEnvironment } from "../workspace/workspace.ts";
import type { Scope } from "./scope.ts";
import { serversOf, servicesOf, withCommands } from "./services.ts";

const MAX_MISSING_HOSTS = 10;

type Variables = Record<string, string>;

export type JobOptions = {
  stage: "baseline" | "verify";
  label: string;
  tools: ProvidedTool[];
  /** Asks for each test's result. With a list, a runner may leave the others out. */
  tests?: "all" | Test[];
  /** What an earlier job in the same sandbox has left. */
  exports?: Variables;
  outcomes?: Contexts;
  /** Whether to leave a step out, by its index. */
  skips?(index: number): boolean;
  /** Has the gateway note the hosts that it refuses, for the thread. Otherwise they are each step's `missingHosts`. */
  notesBlocked?: boolean;
};

/** `env` is the job's own, with its expressions evaluated. `outcomes` is a workflow's `steps` context. */
type Ending = {
  result: JobResult;
  outputs: Variables;
  exports: Variables;
  env: Variables;
  outcomes: Contexts;
};

export async function runCiJob(
  scope: Scope,
  sandbox: Sandbox,
  job: CiJob,
  options: JobOptions,
): Promise<Ending> {
  const {
    job: { policy, commits },
    host,
    gateway,
    clock,
    signal,
  } = scope;
  const { stage, label, tools, tests } = options;
  const startedAt = Date.now();

  let network = { hasDownloaded: false, missingHosts: new Set<string>() };
  const onMissing = (name: string) =>
    void (network.missingHosts.size < MAX_MISSING_HOSTS && network.missingHosts.add(cut(name, 100)));
  const onDownload = () => {
    network.hasDownloaded = true;
  };
  await using exposed = await sandbox.expose(
    gateway.serverFor(stage, {
      onBlocked: options.notesBlocked ? undefined : onMissing,
      onMissing,
      onDownload,
    }),
  );

  const services = servicesOf(policy, job.services);
  const environment = {
    variables: { ...policy.env, ...options.exports },
    services: withCommands(services, tools),
    serviceReadyMs: host.timings.serviceReadyMs,
    mounts: prefixesOf(tools),
  };
  const env = gitEnvironment(commits, sandbox.inside);
  await using shell = await openShell(sandbox, environment, {
    label,
    emit: host.emit,
    env,
    gateway: exposed,
    deadline: clock.deadline,
    signal,
  });
  const workflow = await startWorkflow(job, sandbox, shell).catch((error) => {
    throw error instanceof Unsupported ? new RunFailed(error.message) : error;
  });

  Object.assign(workflow.steps, options.outcomes);
  const reports = tests && (await askForReports(sandbox, tests === "all" ? undefined : tests));

  const activate = async (wanted: Requirement[]) => {
    const lines = wanted.flatMap((each) => findProvided(tools, each) ?? []).flatMap(activationOf);
    if (lines.length > 0) await shell.run({ title: "", script: lines.join("\n") });
  };
  if (!options.outcomes) await activate(serversOf(services));

  const steps: StepResult[] = [];
  const end = (problem?: string): Ending => ({
    result: { steps, seconds: Math.round((Date.now() - startedAt) / 1000), problem },
    outputs: problem ? {} : interpolateAll(job.outputs ?? {}, workflow.contexts()),
    exports: { ...options.exports, ...shell.exports },
    env: workflow.env,
    outcomes: workflow.steps,
  });
  try {
    for (const [index, step] of job.steps.entries()) {
      if (options.skips?.(index)) continue;
      const own = settable(interpolateAll(step.env ?? {}, workflow.contexts(step.inputs)));
      const contexts = workflow.contexts(step.inputs, own);
      if (step.conditions?.some((condition) => !holds(condition, contexts))) continue;
      await activate(step.tools ?? []);

      network = { hasDownloaded: false, missingHosts: new Set() };
      const mayTest = reports && step.role !== "install" && (step.role !== "lint" || step.isRequired);
      const reader = mayTest ? new ReportReader(sandbox.inside.workspace) : undefined;
      const script = step.isRequired ? step.script : interpolate(step.script, contexts);
      const stepStartedAt = Date.now();
      const request = {
        title: step.title,
        script,
        command: step.shell,
        folder: interpolate(step.folder ?? ".", contexts),
        variables: own,
        defaults: workflow.defaults,
        reports: reader && reports,
      };
      const ran = script ? await shell.run(request, reader) : undefined;
      const outputs = { ...interpolateAll(step.outputs ?? {}, contexts), ...ran?.outputs };
      if (step.id)
        workflow.steps[step.id] = {
          outputs,
          outcome: !ran || hasPassed(ran) ? "success" : "failure",
          conclusion: "success",
        };
      if (!ran) continue;

      const { outputs: _, ...result } = ran;
      steps.push({
        ...result,
        index,
        hasDownloaded: network.hasDownloaded,
        missingHosts: [...network.missingHosts],
        durationMs: Date.now() - stepStartedAt,
        report: reader?.end(hasPassed(result)),
      });
      if (result.timedOut) break;
    }
    return end();
  } catch (error) {
    if (error instanceof Unsupported) return end(error.message);
    throw error;
  }
}

/** Gives a workflow's job the folders, variables and contexts that it would have on GitHub's runner. */
async function startWorkflow(job: CiJob, sandbox: Sandbox, shell: Shell) {
  const { workspace, home } = sandbox.inside;
  const temp = `${home}/.runner`;
  const { github = {}, runner = {} } = job.contexts ?? {};
  const places = {
    github: Object.assign({}, github, { workspace }),
    runner: Object.assign({}, runner, { temp, tool_cache: temp }),
  };
  const steps: Contexts = {};
  const env = settable(interpolateAll(job.env, { ...job.contexts, ...places }));
  const named = [
    "repository",
    "ref",
    "ref_name",
    "ref_type",
    "event_name",
    "base_ref",
    "head_ref",
    "sha",
    "run_id",
    "actor",
  ];
  const ofRunner = {
    ...Object.fromEntries(
      named.map((name) => [`GITHUB_${name.toUpperCase()}`, String(valueAt(github, [name]) ?? "")]),
    ),
    ...{ GITHUB_ACTIONS: "true", GITHUB_WORKSPACE: workspace, GITHUB_EVENT_PATH: `${temp}/event.json` },
    ...{
      RUNNER_OS: "Linux",
      RUNNER_ARCH: process.arch.toUpperCase(),
      RUNNER_TEMP: temp,
      RUNNER_TOOL_CACHE: temp,
    },
  };
  if (job.contexts) {
    const [standIns, folder] = [await addStandIns(sandbox), temp].map((path) => shellWords([path]));
    await shell.run({
      title: "",
      script: `mkdir -p ${folder}; echo {} > ${folder}/event.json; export PATH=${standIns}:$PATH`,
    });
  }
  return {
    steps,
    env,
    defaults: job.contexts ? { ...ofRunner, ...env } : env,
    contexts: (inputs = job.contexts?.inputs, ofStep: Variables = {}): Contexts => ({
      ...{ ...job.contexts, ...places, inputs, steps },
      env: { ...env, ...shell.exports, ...ofStep },
    }),
  };
}

function settable(variables: Variables): Variables {
  return Object.fromEntries(Object.entries(variables).filter(([name]) => maySetVariable(name)));
}

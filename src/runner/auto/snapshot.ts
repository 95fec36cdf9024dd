// What a snapshot holds under `auto`: the harness's checkout, the baseline, and all that those downloaded.

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { type Baseline, hasShown, troubleOf } from "../../environment/baseline.ts";
import { type CiJob, requirementsOf, setupOf, toolStep } from "../../environment/ci-job.ts";
import { KeptResults, withoutTests } from "../../environment/kept-results.ts";
import type { Plan } from "../../environment/plan.ts";
import type { AutoRecord } from "../../environment/snapshot.ts";
import { prefixesOf } from "../../environment/toolchains/activation.ts";
import { Downloads } from "../../gateway/downloads.ts";
import { RunFailed } from "../../run/errors.ts";
import { hasPassed } from "../../run/outcome.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { runCiJob } from "../ci-job.ts";
import { MAX_REACHED_HOSTS } from "../commands.ts";
import { type Scope, startClock } from "../scope.ts";
import { serversOf, servicesOf } from "../services.ts";
import { haveInputsChanged, type Recipe } from "../snapshots.ts";
import { Toolbox } from "../toolbox.ts";
import { runBaseline } from "./baseline.ts";

/** `isInput` says which paths the installs depend on. */
export function recipeOf(plan: Plan, withBaseline: boolean, isInput: (path: string) => boolean): Recipe {
  return {
    key: [plan, withBaseline],
    spares: 1,
    isInput,

    // Its downloads would not be those that the mainline needs now.
    async isUsable(scope, { info }) {
      const prefixes = prefixesOf(info.auto?.tools ?? []);
      const areThere = await Promise.all(prefixes.map((prefix) => scope.host.toolchains.markUsed(prefix)));
      return (
        areThere.every(Boolean) &&
        !(await haveInputsChanged(scope, isInput, info.commit, scope.job.commits.mainline))
      );
    },

    hasFailures: ({ info: { auto } }) =>
      auto?.failure !== undefined || (auto?.baseline?.runs.some(troubleOf) ?? false),

    async make(scope, { sandbox, workspace }) {
      const downloads = new Downloads(join(scope.host.dirs.folder, `downloads-${crypto.randomUUID()}`));
      await mkdir(downloads.folder);
      scope.gateway.downloads = downloads;
      const toolbox = new Toolbox(scope);
      const found = withBaseline ? await runBaseline(scope, plan, toolbox) : undefined;
      const jobs = setupJobsOf(found?.plan ?? plan, found?.baseline);
      const { exports, ...ready } = await setUp(scope, sandbox, jobs, toolbox, {
        stage: "baseline",
        baseline: found?.baseline,
      });

      const results = new KeptResults(`${downloads.folder}-results`);
      const { runs = [] } = found?.baseline ?? {};
      for (const { job, result } of runs) await results.put(job, scope.job.commits.start, result);

      const hosts = [...downloads.hosts];
      const baseline = found && { ...found.baseline, runs: runs.map(withoutTests) };
      const auto = { ...ready, jobs, tools: toolbox.tools, downloadHosts: hosts, baseline };
      return {
        exports,
        hosts: hosts.slice(0, MAX_REACHED_HOSTS),
        auto,
        downloads: downloads.folder,
        results: runs.length > 0 ? results.folder : undefined,
        ...(await workspace.setAsideSetup()),
      };
    },
  };
}

/** The plan's, with what the baseline has shown to work in place of what does not. The tools of all other jobs come before. */
function setupJobsOf({ setup }: Plan, { runs = [] }: Partial<Baseline> = {}): CiJob[] {
  const jobs = setup.map((job) => {
    const standIn = runs.find((run) => run.job.standsInFor?.includes(job.name) && hasShown(run))?.job;
    return standIn ? { ...standIn, steps: setupOf(standIn) } : job;
  });
  const names = new Set(jobs.flatMap(requirementsOf).map(({ name }) => name));
  const others = runs
    .flatMap(({ job }) => requirementsOf(job))
    .filter(({ name }) => !names.has(name) && names.add(name));
  const [first, ...rest] = jobs;
  return first ? [{ ...first, steps: [toolStep(others), ...first.steps] }, ...rest] : [];
}

type SetupOptions = { stage: "baseline" | "verify"; baseline?: Baseline };

/** Runs the jobs that make a harness's checkout ready. */
export async function setUp(
  given: Scope,
  sandbox: Sandbox,
  jobs: CiJob[],
  toolbox: Toolbox,
  { stage, baseline }: SetupOptions,
) {
  const { policy } = given.job;
  const scope = { ...given, clock: startClock(policy["limits.timeout"]) };
  const ready: Pick<AutoRecord, "services" | "failure"> = { services: {} };
  let exports: Record<string, string> = {};
  let env: Record<string, string> = {};
  await toolbox.provide(serversOf(servicesOf(policy)));

  for (const job of jobs) {
    await toolbox.provide([...requirementsOf(job), ...serversOf(servicesOf(policy, job.services))]);
    const options = { stage, label: "setup", tools: toolbox.tools, exports };
    let { services } = job;
    const ending = await runCiJob(scope, sandbox, job, options).catch((error) => {
      // The harness can do without a job's service, but not without one of the policy's.
      if (!(error instanceof RunFailed) || Object.keys(services).length === 0) throw error;
      services = {};
      return runCiJob(scope, sandbox, { ...job, services }, options);
    });
    exports = ending.exports;
    env = { ...env, ...ending.env };
    if (Object.keys(services).length > 0) ready.services = services;

    const failure = ending.result.steps.find((step) => !hasPassed(step) && !job.steps[step.index]?.mayFail);
    const isHarmless =
      job.contexts && baseline?.runs.some((run) => run.job.name === job.name && hasShown(run));
    if (failure && !(isHarmless && policy.setup === "auto")) ready.failure = failure;
  }
  const ofJobs = Object.entries(env).filter(([name, value]) => value !== "" && !(name in policy.env));
  return { ...ready, exports: { ...Object.fromEntries(ofJobs), ...exports } };
}

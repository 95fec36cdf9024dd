// Runs the baseline's jobs on the work, each on a fresh checkout. They download nothing but what the baseline did.

import {
  type Baseline,
  failsByItself,
  hasShown,
  isNeeded,
  type JobRun,
  judge,
  regressionOf,
} from "../../environment/baseline.ts";
import { type CiJob, hasRole } from "../../environment/ci-job.ts";
import { isManifest } from "../../environment/setup-inputs.ts";
import { isStartedBy } from "../../environment/workflows/triggers.ts";
import { DISK_IS_FULL, isDiskFull } from "../../host/full-disk.ts";
import { hasPassed, type Verification } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { type AutoChecks, openCheckout, type Prepared, withCommits } from "../scope.ts";
import { runCiJob } from "./ci-job.ts";

export type Work = {
  bundle: string;
  /** The commit of the mainline that it builds on, and the paths that it changes. */
  base: string;
  changed: string[];
  /** The paths that differ from the commit whose downloads are kept. */
  sinceRecording: string[];
  isForProof: boolean;
};

export async function verifyJobs(prepared: Prepared, auto: AutoChecks, work: Work): Promise<Verification> {
  const { baseline } = auto;
  const usable = baseline.runs.filter(
    ({ job, result }) =>
      !result.problem &&
      (!job.standsInFor || hasShown({ job, result })) &&
      !(work.isForProof && isOnlyLint(job)),
  );
  const filteredOut = baseline.runs.flatMap(({ job }) =>
    isStartedBy(work.changed, job.paths) ? [] : job.name,
  );
  const isStarted = ({ name, standsInFor }: CiJob) =>
    !filteredOut.includes(name) &&
    !standsInFor?.every(
      (other) => filteredOut.includes(other) || !baseline.runs.some(({ job }) => job.name === other),
    );

  const runs: JobRun[] = [];
  for (const onBase of usable) {
    const { job } = onBase;
    if (!isStarted(job) || !isNeeded(job, runs)) continue;
    const run = await runOn(prepared, job, "verify", work.bundle);
    runs.push(run);
    if (run.result.steps.some(({ timedOut }) => timedOut)) break;

    const missing = newlyMissingHosts(run, onBase);
    const manifest = work.sinceRecording.find(isManifest);
    if (missing.length > 0 && manifest) return needsPackages(missing, manifest, prepared);
    // A baseline of another commit could blame the work, or excuse it, wrongly.
    const isInDoubt =
      auto.commit !== work.base && (regressionOf(run, onBase) !== undefined || failsByItself(run));
    if (missing.length > 0 || isInDoubt) await refresh(onBase, work.base, auto, prepared);
    const regression = missing.length > 0 && regressionOf(run, onBase);
    const isPackageHost = (name: string) =>
      [name, `${name}:443`].some((each) => prepared.gateway.downloads?.hosts.has(each));
    if (regression && (job.steps[regression.index]?.role !== "test" || missing.some(isPackageHost)))
      return needsPackages(missing, undefined, prepared);
  }

  const verification = judge(runs, baseline, work.changed);
  if (verification.kind === "failed")
    return { ...verification, onBase: blameOf(verification.results, baseline, work.base) };
  // A step that fails without the change's tests too cannot show what those do.
  const hasFailingTests = runs.some(({ job, result }) =>
    result.steps.some((step) => job.steps[step.index]?.role === "test" && !hasPassed(step)),
  );
  return work.isForProof && hasFailingTests
    ? { kind: "inconclusive", reason: "Tests fail on the base." }
    : verification;
}

/** The hosts from which a job that the work breaks could not download, although the baseline lacked nothing there. */
function newlyMissingHosts(run: JobRun, onBase: JobRun): string[] {
  const { index = -1 } = regressionOf(run, onBase) ?? {};
  const unreachable = onBase.result.steps.flatMap(({ missingHosts }) => missingHosts);
  const missing = run.result.steps.flatMap((step) => (step.index <= index ? step.missingHosts : []));
  return [...new Set(missing)].filter((name) => !unreachable.includes(name));
}

function isOnlyLint(job: CiJob): boolean {
  return !hasRole(job, "test") && !hasRole(job, "other");
}

async function runOn(prepared: Prepared, job: CiJob, label: string, bundle?: string): Promise<JobRun> {
  const { host, tools } = prepared;
  await using opened = await openCheckout(prepared);
  await opened.workspace.checkOut(bundle);
  const options = { stage: "verify", label: job.contexts ? `${label} ${job.name}` : label, tools } as const;
  const { result } = await runCiJob(prepared, opened.sandbox, job, options);
  // A command that fails on a full disk says nothing about the work.
  if (!result.steps.every(hasPassed) && (await isDiskFull(host.dirs.folder))) throw new Error(DISK_IS_FULL);
  return { job, result };
}

/** Runs a job on the work's own base, and with only the network that the work had. That replaces its baseline for the rest of this run. */
async function refresh(
  onBase: JobRun,
  base: string,
  { refreshed }: AutoChecks,
  prepared: Prepared,
): Promise<void> {
  if (refreshed.has(onBase.job.name)) return;
  const { result } = await runOn(withCommits(prepared, { start: base }), onBase.job, "baseline of");
  if (result.steps.some(({ timedOut }) => timedOut)) return;
  onBase.result = result;
  refreshed.add(onBase.job.name);
}

/** Only a line of the policy's own `verify` can count as failed and fail on the mainline too. */
function blameOf(results: { command: string; code: number }[], { runs }: Baseline, commit: string) {
  const required = runs.flatMap(({ job, result }) =>
    result.steps.filter((step) => job.steps[step.index]?.isRequired && !hasPassed(step)),
  );
  const failing = results.filter(
    ({ command, code }) => code !== 0 && required.some((step) => step.command === command),
  );
  return { commit, failing: failing.map(({ command }) => command) };
}

function needsPackages(hosts: string[], manifest: string | undefined, { job }: Prepared): Verification {
  const remedy = job.policy["network.packages"]
    ? "`network.packages` covers only the hosts that the default branch downloads from. The operator can add others to `registries`."
    : "The operator can turn on `network.packages`.";
  return {
    kind: "inconclusive",
    reason: `${manifest ? `After the change to ${inlineCode(cut(manifest, 200))}` : "With this change"}, the checks need new packages from ${hosts.map(inlineCode).join(", ")}. They may download only what the default branch does. ${remedy}`,
  };
}

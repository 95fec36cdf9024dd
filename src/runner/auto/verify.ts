// Runs the baseline's jobs on the work, each on a fresh checkout. They download nothing but what the baseline did.

import {
  type Baseline,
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

/** `changed` are the paths that the work changes, and `sinceRecording` those that differ from the commit whose downloads are kept. */
export type Work = { bundle: string; changed: string[]; sinceRecording: string[]; isForProof: boolean };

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
    if (!isStarted(job) || !isNeeded(job, runs) || Date.now() >= prepared.clock.deadline) continue;
    const run = await runOn(prepared, job, "verify", work.bundle);
    runs.push(run);
    const regression = regressionOf(run, onBase);
    if (!regression) continue;

    const unreachable = onBase.result.steps.flatMap(({ missingHosts }) => missingHosts);
    const upToIt = run.result.steps.filter(({ index }) => index <= regression.index);
    const missing = [...new Set(upToIt.flatMap(({ missingHosts }) => missingHosts))].filter(
      (name) => !unreachable.includes(name),
    );
    const manifest = work.sinceRecording.find(isManifest);
    if (missing.length > 0 && manifest) return needsPackages(missing, manifest, prepared);
    if (missing.length > 0 || auto.commit !== prepared.job.commits.mainline)
      await refresh(onBase, auto, prepared);
  }

  const verification = judge(runs, baseline, work.changed);
  if (verification.kind === "failed")
    return { ...verification, onBase: blameOf(verification.results, baseline, prepared) };
  // A step that fails without the change's tests too cannot show what those do.
  const hasFailingTests = runs.some(({ job, result }) =>
    result.steps.some((step) => job.steps[step.index]?.role === "test" && !hasPassed(step)),
  );
  return work.isForProof && hasFailingTests
    ? { kind: "inconclusive", reason: "Tests fail on the base." }
    : verification;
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

/**
 * Before the work is blamed, runs a job on the mainline as it is now, and with only the network that the work had. The result
 * replaces the baseline's for the rest of this run.
 */
async function refresh(onBase: JobRun, auto: AutoChecks, prepared: Prepared): Promise<void> {
  const { gateway, job } = prepared;
  if (auto.refreshed.has(onBase.job.name)) return;
  const { downloads } = gateway;
  gateway.downloads = auto.downloads;
  try {
    const { result } = await runOn(
      withCommits(prepared, { start: job.commits.mainline }),
      onBase.job,
      "baseline of",
    );
    if (result.steps.some(({ timedOut }) => timedOut)) return;
    onBase.result = result;
    auto.refreshed.add(onBase.job.name);
  } finally {
    gateway.downloads = downloads;
  }
}

/** Only a line of the policy's own `verify` can count as failed and fail on the mainline too. */
function blameOf(results: { command: string; code: number }[], { runs }: Baseline, { job }: Prepared) {
  const required = runs.flatMap(({ job, result }) =>
    result.steps.filter((step) => job.steps[step.index]?.isRequired && !hasPassed(step)),
  );
  const failing = results.filter(
    ({ command, code }) => code !== 0 && required.some((step) => step.command === command),
  );
  return { commit: job.commits.mainline, failing: failing.map(({ command }) => command) };
}

function needsPackages(hosts: string[], manifest: string, { job }: Prepared): Verification {
  const remedy = job.policy["network.packages"]
    ? "`network.packages` covers only the hosts that the default branch downloads from. The operator can add others to `registries`."
    : "The operator can turn on `network.packages`.";
  return {
    kind: "inconclusive",
    reason: `After the change to ${inlineCode(cut(manifest, 200))}, the checks need new packages from ${hosts.map(inlineCode).join(", ")}. They may download only what the default branch does. ${remedy}`,
  };
}

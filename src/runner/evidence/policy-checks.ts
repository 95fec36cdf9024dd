// The policy's own `setup` and `verify`, as one job. It starts from a copy of the snapshot where that is safe, and else runs `setup` again.

import { type CiJob, line } from "../../environment/ci-job.ts";
import { stepsOfVerify } from "../../environment/roles.ts";
import { isManifest, setupInputTest } from "../../environment/setup-inputs.ts";
import { changedPaths } from "../../git/inspection.ts";
import { messageOf } from "../../host/errors.ts";
import { RunFailed } from "../../run/errors.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import type { Change } from "../change.ts";
import { runSetupLines } from "../commands.ts";
import { openCheckout, type Prepared, type SandboxedCheckout, startClock, withCommits } from "../scope.ts";
import type { Checks, Ready, Version } from "./checks.ts";

export function policyChecks(attempt: Prepared, { work }: Change): Checks {
  const { plan, start, host } = attempt;
  // The first step stands for `setup`.
  const steps = [line("install", "", { isRequired: true }), ...stepsOfVerify(plan.verify)];
  const job: CiJob = { name: "verify", source: "the policy", steps, env: {}, services: {}, lacks: [] };

  /** A path that `setup` depends on, and that a commit has otherwise than the snapshot. */
  async function changedInputOf(commit: string): Promise<string | undefined> {
    if (!start || plan.setup.length === 0) return undefined;
    const changed = await changedPaths(work.cwd, start.snapshot.info.commit, commit).catch((error) => {
      throw new RunFailed("The work could not be compared with what `setup` was run on.", messageOf(error));
    });
    return changed.find(isManifest) ?? changed.find(setupInputTest(plan));
  }

  return {
    baseline: { runs: [{ job, result: { steps: [], seconds: 0 } }], notRun: [] },
    kept: start?.isPristine ? { snapshot: start.snapshot, isShared: true } : undefined,
    isDue: () => true,

    async checkOut(scope, checkout, version) {
      const isSetupKnown = async () =>
        attempt.job.policy.setup_inputs.length > 0 &&
        host.dirs.backend.hasFixedPaths &&
        !(await changedInputOf(version.commit));
      const isReusable =
        start?.isPristine &&
        !start.snapshot.info.hasUndoneEdits &&
        (plan.setup.length === 0 || (await isSetupKnown()));
      return (
        (isReusable && (await fromCopy(scope, checkout, version))) || fromNothing(scope, checkout, version)
      );
    },

    async findObstacle({ run }) {
      const { index, timedOut, missingHosts = [] } = run.result.steps[0] ?? {};
      if (index !== 0 || timedOut || missingHosts.length === 0) return undefined;
      const changedInput = await changedInputOf(work.head);
      // The refused host may be harmless: many programs send telemetry, and go on when they cannot.
      const isWorkToBlame =
        !(changedInput && isManifest(changedInput)) && (await passesWithoutTheWork(attempt));
      return isWorkToBlame ? undefined : needsHosts(missingHosts, changedInput, attempt);
    },
  };
}

/** Moves a new copy of the snapshot to the version. Returns nothing if the snapshot has gone, or is damaged. */
async function fromCopy(
  { start, signal }: Prepared,
  { sandbox, workspace }: SandboxedCheckout,
  { bundle }: Version,
): Promise<Ready | undefined> {
  if (!start) return undefined;
  try {
    await start.snapshot.copyTo(sandbox.host);
    await workspace.moveToStart(start.snapshot.info.made, bundle);
    return { exports: start.snapshot.info.exports, hasBuilt: false };
  } catch {
    signal.throwIfAborted();
    await sandbox.resetWorkFolders();
    return undefined;
  }
}

/** Checks the version out anew, and runs `setup` with the snapshot's download caches. */
async function fromNothing(
  scope: Prepared,
  { sandbox, workspace }: SandboxedCheckout,
  { bundle }: Pick<Version, "bundle">,
): Promise<Ready> {
  const { plan, start } = scope;
  const hasSetup = plan.setup.length > 0;
  if (hasSetup) await start?.snapshot.copyCachesTo(sandbox.host).catch(() => sandbox.resetWorkFolders());
  await workspace.checkOut(bundle);
  if (!hasSetup) return { hasBuilt: false };

  const { exports, failed, refusedHosts } = await runSetupLines(scope, sandbox, plan.setup, "verify");
  const failure = failed && {
    ...failed,
    index: 0,
    hasDownloaded: false,
    missingHosts: refusedHosts,
    durationMs: 0,
  };
  return { exports, failure, hasBuilt: true };
}

/** Whether `setup` passes on the snapshot's own commit, with no more network than `verify` has. */
async function passesWithoutTheWork(attempt: Prepared): Promise<boolean> {
  if (!attempt.start) return false;
  const clock = startClock(attempt.job.policy["limits.verify_timeout"]);
  const scope = withCommits({ ...attempt, clock }, { start: attempt.start.snapshot.info.commit });
  await using opened = await openCheckout(scope);
  return await fromNothing(scope, opened, {}).then(
    ({ failure }) => !failure,
    () => false,
  );
}

function needsHosts(hosts: string[], changedInput: string | undefined, { job }: Prepared): string {
  const cause =
    changedInput === undefined ? "" : ` after the change to ${inlineCode(cut(changedInput, 200))}`;
  const remedy = job.policy["network.packages"]
    ? "`network.packages` covers only the hosts that it reached on the default branch. The operator can add others to `registries`."
    : "The operator can turn on `network.packages`.";
  const otherRemedy =
    changedInput === undefined
      ? " If `setup` builds nothing from the sources, declare `setup_inputs` instead."
      : "";
  return `\`setup\` needs ${hosts.map(inlineCode).join(", ")}${cause}, and may not reach that while it checks a change. ${remedy}${otherRemedy}`;
}

// Under `auto`, work is checked by the baseline's jobs, each on a fresh checkout. They download nothing but what the baseline did.

import { hasShown, isNeeded } from "../../environment/baseline.ts";
import type { CiJob } from "../../environment/ci-job.ts";
import { isManifest } from "../../environment/setup-inputs.ts";
import { isStartedBy } from "../../environment/workflows/triggers.ts";
import { type Pair, regressionsOf } from "../../evidence/verdict.ts";
import { changedPaths } from "../../git/inspection.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import type { Change } from "../change.ts";
import type { AutoChecks, Prepared } from "../scope.ts";
import type { Checks } from "./checks.ts";

export function ciChecks(
  attempt: Prepared,
  { baseline, snapshot, recordedAt }: AutoChecks,
  { work, paths }: Change,
): Checks {
  const started = new Set(
    baseline.runs.flatMap(({ job }) => (isStartedBy(paths, job.paths) ? job.name : [])),
  );
  const isStarted = ({ name, standsInFor }: CiJob) =>
    started.has(name) && (standsInFor?.some((other) => started.has(other)) ?? true);

  return {
    baseline,
    kept: { snapshot, isShared: recordedAt === snapshot.info.commit },

    isDue: ({ job, result }, earlier) =>
      !result.problem &&
      (!job.standsInFor || hasShown({ job, result })) &&
      isStarted(job) &&
      isNeeded(job, earlier),

    async checkOut(_, { workspace }, { bundle }, { steps }) {
      await workspace.checkOut(bundle);
      return { hasBuilt: steps.some(({ role, script }) => role === "install" && script !== "") };
    },

    async findObstacle(pair) {
      const { job } = pair.run;
      const onMainline = baseline.runs.find((run) => run.job === job) ?? pair.onBase;
      const missing = newlyMissingHosts({ run: pair.run, onBase: onMainline });
      if (missing.length === 0) return undefined;
      const manifest = (await changedPaths(work.cwd, recordedAt, work.head)).find(isManifest);
      if (manifest) return needsPackages(missing, manifest, attempt);

      // A test that reaches for some other host is the work's own doing.
      const [regression] = regressionsOf(pair, []);
      const isPackageHost = (name: string) =>
        [name, `${name}:443`].some((each) => attempt.gateway.downloads?.hosts.has(each));
      const isForPackages = regression && (regression.step.role !== "test" || missing.some(isPackageHost));
      return isForPackages ? needsPackages(missing, undefined, attempt) : undefined;
    },
  };
}

/** The hosts from which a job that the work breaks could not download, although the baseline lacked nothing there. */
function newlyMissingHosts({ run, onBase }: Pair): string[] {
  const index = regressionsOf({ run, onBase }, [])[0]?.result.index ?? -1;
  const unreachable = onBase.result.steps.flatMap(({ missingHosts }) => missingHosts);
  const missing = run.result.steps.flatMap((step) => (step.index <= index ? step.missingHosts : []));
  return [...new Set(missing)].filter((name) => !unreachable.includes(name));
}

function needsPackages(hosts: string[], manifest: string | undefined, { job }: Prepared): string {
  const remedy = job.policy["network.packages"]
    ? "`network.packages` covers only the hosts that the default branch downloads from. The operator can add others to `registries`."
    : "The operator can turn on `network.packages`.";
  return `${manifest ? `After the change to ${inlineCode(cut(manifest, 200))}` : "With this change"}, the checks need new packages from ${hosts.map(inlineCode).join(", ")}. They may download only what the default branch does. ${remedy}`;
}

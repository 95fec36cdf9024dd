// A repository's tests on some commits, without its linters and with no verdict. Replaying history is built on this.

import { hasShown, type JobRun, NO_TESTS, stepsOf, troubleOf } from "../../environment/baseline.ts";
import { hasRole } from "../../environment/ci-job.ts";
import { byName } from "../../evidence/report.ts";
import { testsOfRun } from "../../evidence/verdict.ts";
import { AsyncDisposableStack, transferResources } from "../../host/disposal.ts";
import type { Candidate } from "../../run/checkpoint.ts";
import { RunFailed } from "../../run/errors.ts";
import type { Test } from "../../run/evidence.ts";
import { hasPassed } from "../../run/outcome.ts";
import { openChange } from "../change.ts";
import { describeCommand } from "../commands.ts";
import type { Clock, Prepared } from "../scope.ts";
import { ciChecks } from "./ci-checks.ts";
import { headOf, type OpenJob, openJob } from "./open-job.ts";
import { policyChecks } from "./policy-checks.ts";

/** `failure` names the first command that has failed. */
export type SuiteResult = { tests: Map<string, Test>; failure?: string; timedOut: boolean };

/** Runs each job that has tests, in a sandbox of its own. Those stay open until disposal, for repeats. */
export async function openSuite(attempt: Prepared, candidate: Candidate, clock: Clock) {
  await using resources = new AsyncDisposableStack();
  const change = resources.use(await openChange(attempt, candidate));
  const checks = attempt.auto ? ciChecks(attempt, attempt.auto, change) : policyChecks(attempt, change);
  const opened: OpenJob[] = [];
  for (const { job } of attempt.auto ? testingRunsOf(attempt) : checks.baseline.runs) {
    const options = { label: "tests", clock, only: "all" } as const;
    opened.push(resources.use(await openJob({ attempt, checks }, job, headOf(change), options)));
  }

  return transferResources(resources, {
    first: resultOf(opened.map(({ run }) => run)),
    async repeat(tests: Test[] | "all"): Promise<SuiteResult> {
      const runs: JobRun[] = [];
      for (const job of opened) runs.push(await job.repeat(headOf(change), tests, "repeat"));
      return resultOf(runs);
    },
  });
}

/** The commands that run the tests. Throws if there are none that work here. */
export function testCommandsOf(attempt: Prepared): string[] {
  const { auto, plan } = attempt;
  if (plan.verify.length === 0) throw new RunFailed(plan.whyNoVerify ?? NO_TESTS);
  if (!auto) return plan.verify;
  const runs = testingRunsOf(attempt);
  if (runs.length > 0)
    return runs.flatMap(({ job }) =>
      job.steps.flatMap(({ role, script }) => (role === "lint" ? [] : script)),
    );
  const failing = auto.baseline.runs.find(({ job }) => hasRole(job, "test"));
  throw new RunFailed((failing && troubleOf(failing)) ?? NO_TESTS);
}

function testingRunsOf({ auto }: Prepared): JobRun[] {
  const hasTests = (run: JobRun) =>
    hasRole(run.job, "test") || stepsOf(run).some(({ result }) => result.report?.passed);
  const runs = (auto?.baseline.runs ?? []).filter((run) => hasTests(run) && hasShown(run));
  // Further combinations of a matrix mostly repeat the same tests.
  const principal = runs.filter(({ job }) => !job.isExtra);
  return principal.length > 0 ? principal : runs.slice(0, 1);
}

function resultOf(runs: JobRun[]): SuiteResult {
  const steps = runs.flatMap(stepsOf).map(({ result }) => result);
  const failed = steps.find((step) => !hasPassed(step));
  return {
    tests: byName(runs.flatMap(testsOfRun)),
    failure: failed && describeCommand(failed),
    timedOut: steps.some(({ timedOut }) => timedOut),
  };
}

// Runs a job as CI would: in a sandbox of its own, which has one commit and nothing else that a harness left. The sandbox stays
// open, so that a few tests can be run again without another install.

import { millisecondsOf } from "../../config/policy.ts";
import type { JobRun } from "../../environment/baseline.ts";
import type { CiJob } from "../../environment/ci-job.ts";
import type { ChangedFile } from "../../evidence/hunks.ts";
import { readPictures } from "../../evidence/pictures.ts";
import { testsOfRun } from "../../evidence/verdict.ts";
import { AsyncDisposableStack, transferResources } from "../../host/disposal.ts";
import { DISK_IS_FULL, isDiskFull } from "../../host/full-disk.ts";
import { isCommand, type Test } from "../../run/evidence.ts";
import { hasPassed } from "../../run/outcome.ts";
import type { Change } from "../change.ts";
import { type JobOptions, runCiJob } from "../ci-job.ts";
import { type Clock, openCheckout, type Prepared, withCommits } from "../scope.ts";
import type { Checks, Version } from "./checks.ts";

/** A change, and what it is checked by. */
export type Subject = { attempt: Prepared; change: Change; files: ChangedFile[]; checks: Checks };

export type OpenJob = Awaited<ReturnType<typeof openJob>>;

/** Undoing a hunk can make a test hang. So a repeat gets a few times as long as the first run took, and some more. */
const REPEAT_TIME = { factor: 3, extraMs: 30_000 };

/** `label` is for the log. With `only`, linters are left out, and so may the other tests be. */
type Options = { label: string; clock: Clock; only?: Test[] | "all" };

export function headOf({ work, bundle }: Change): Version {
  return { commit: work.head, bundle };
}

export async function openJob(
  { attempt, checks }: Pick<Subject, "attempt" | "checks">,
  job: CiJob,
  version: Version,
  { label, clock, only }: Options,
) {
  const startedAt = Date.now();
  const scope = withCommits({ ...attempt, clock }, version.bundle ? {} : { start: version.commit });
  await using resources = new AsyncDisposableStack();
  const checkout = resources.use(await openCheckout(scope));
  const { exports, failure, hasBuilt } = await checks.checkOut(scope, checkout, version, job);

  const runSteps = (label: string, clock: Clock, options: Partial<JobOptions>) =>
    runCiJob({ ...scope, clock }, checkout.sandbox, job, {
      ...{ stage: "verify", tools: attempt.tools, notesBlocked: !attempt.auto, ...options },
      label: job.contexts ? `${label} ${job.name}` : label,
    });
  const skips = (index: number) => only !== undefined && job.steps[index]?.role === "lint";
  const first = failure ? undefined : await runSteps(label, clock, { exports, tests: only ?? "all", skips });
  const run: JobRun = { job, result: first?.result ?? { steps: failure ? [failure] : [], seconds: 0 } };
  // A command that fails on a full disk says nothing about the work.
  if (!run.result.steps.every(hasPassed) && (await isDiskFull(attempt.host.dirs.folder)))
    throw new Error(DISK_IS_FULL);

  const limitMs = millisecondsOf(attempt.job.policy["limits.verify_timeout"]);
  const repeatMs = Math.min(REPEAT_TIME.factor * (Date.now() - startedAt) + REPEAT_TIME.extraMs, limitMs);
  const startClock = () => ({ deadline: Date.now() + repeatMs });

  return transferResources(resources, {
    run,
    hasBuilt,
    startClock,
    pictures: await readPictures(checkout.sandbox.host.artifacts),

    /** Runs the builds again, and the steps that have some of `tests`. It has no steps if the checkout cannot be moved. */
    async repeat(other: Version, tests: Test[] | "all", label: string): Promise<JobRun> {
      if (!(await checkout.workspace.switchTo(other.commit, other.bundle)))
        return { job, result: { steps: [], seconds: 0 } };
      const wanted = stepsWith(tests === "all" ? [] : tests, run);
      const isNeeded = (index: number) =>
        wanted.includes(index) ||
        (index < Math.max(...wanted) && ["build", "other"].includes(job.steps[index]?.role ?? ""));
      const { exports, outcomes } = first ?? {};
      const options = {
        exports,
        outcomes,
        tests: tests === "all" ? tests : selectionOf(tests),
        skips: (index: number) => !isNeeded(index),
      };
      return { job, result: (await runSteps(label, startClock(), options)).result };
    },
  });
}

/** A command that counts as one test must run all of its own. */
export function selectionOf(tests: Test[]): Test[] | "all" {
  return tests.some(isCommand) ? "all" : tests;
}

/** The indexes of the steps that have run any of `tests`, or else of all that have tests. */
function stepsWith(tests: Test[], { job, result }: JobRun): number[] {
  const names = new Set(tests.map(({ name }) => name));
  const all = result.steps.map((step) => ({
    index: step.index,
    own: testsOfRun({ job, result: { ...result, steps: [step] } }),
  }));
  const found = all.filter(({ own }) => own.some(({ name }) => names.has(name)));
  return (found.length > 0 ? found : all.filter(({ own }) => own.length > 0)).map(({ index }) => index);
}

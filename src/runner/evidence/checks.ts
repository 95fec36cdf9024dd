// What work is checked by. `ci-checks.ts` has the repository's CI jobs, and `policy-checks.ts` the policy's own commands.

import type { Baseline, JobRun, StepResult } from "../../environment/baseline.ts";
import type { CiJob } from "../../environment/ci-job.ts";
import type { Snapshot } from "../../environment/snapshot.ts";
import type { Pair } from "../../evidence/verdict.ts";
import type { Prepared, SandboxedCheckout } from "../scope.ts";

/** A commit to run jobs on: one that the mirror has, or the last of `bundle`. */
export type Version = { commit: string; bundle?: string };

/** `failure` is a line of `setup` that has failed. With `hasBuilt`, something may hold a copy of the code as it was checked out. */
export type Ready = { exports?: Record<string, string>; failure?: StepResult; hasBuilt: boolean };

export type Checks = {
  baseline: Baseline;
  /** Where results on the base are kept. With `isShared`, nothing of this run's branch has a say in those. */
  kept?: { snapshot: Snapshot; isShared: boolean };
  /** Whether one of the baseline's jobs is to run on the work, after those that have. */
  isDue(onMainline: JobRun, earlier: JobRun[]): boolean;
  /** Fills an empty checkout with a version, for a job. */
  checkOut(scope: Prepared, checkout: SandboxedCheckout, version: Version, job: CiJob): Promise<Ready>;
  /** If a job fails for want of a download, and so through no fault of the work: a sentence with the fix. */
  findObstacle(pair: Pair): Promise<string | undefined>;
};

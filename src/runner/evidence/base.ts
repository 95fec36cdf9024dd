// What a job does on the commit that a change builds on.

import { failuresOf, type JobRun, stepsOf } from "../../environment/baseline.ts";
import { hasRole } from "../../environment/ci-job.ts";
import type { KeptResult } from "../../environment/kept-results.ts";
import { compareTests } from "../../evidence/compare.ts";
import { testsOfRun } from "../../evidence/verdict.ts";
import { GitError } from "../../git/git.ts";
import { RunFailed } from "../../run/errors.ts";
import type { Clock } from "../scope.ts";
import { type OpenJob, openJob, type Subject } from "./open-job.ts";

export type OnBase = { run: JobRun; pictures?: Map<string, Uint8Array> };

/** Remembers what it has run, since each repair is checked against the same base. */
export class BaseResults {
  readonly #own = new Map<string, OnBase>();

  /** `onWork` is the same job on the change, and `onMainline` as the baseline has it. */
  async find(subject: Subject, onWork: OpenJob, onMainline: JobRun, clock: Clock): Promise<OnBase> {
    const { attempt, change, checks } = subject;
    const { job } = onWork.run;
    const mayHaveTests =
      hasRole(job, "test") ||
      hasRole(job, "other") ||
      stepsOf(onWork.run).some(({ result }) => result.report);
    if (!mayHaveTests && failuresOf(onWork.run).length === 0) return { run: onMainline };

    const key = `${change.base} ${job.name}`;
    const own = this.#own.get(key);
    if (own) return own;
    const kept = await checks.kept?.snapshot.results.get(job, change.base);
    if (kept && isEnough(kept, onWork, subject)) return { run: { job, result: kept } };

    const found = await runOnBase(subject, onWork.run, clock);
    this.#own.set(key, found);
    const { result } = found.run;
    const isWhole = !result.problem && !result.steps.some(({ timedOut }) => timedOut);
    if (
      isWhole &&
      checks.kept?.isShared &&
      (await change.work.isAncestor(change.base, attempt.job.commits.mainline))
    )
      await checks.kept.snapshot.results
        .put(job, change.base, { ...result, isRepeat: kept !== undefined })
        .catch(() => {});
    return found;
  }
}

/** An earlier result may have been flaky, or have had the network. So it is repeated before it blames a change, or excuses one. */
function isEnough(kept: KeptResult, { run, pictures }: OpenJob, { files }: Subject): boolean {
  if (pictures.pictures.size > 0) return false;
  if (kept.isRepeat) return true;
  const { removed } = compareTests(testsOfRun({ job: run.job, result: kept }), testsOfRun(run), files);
  const failures = failuresOf(run).filter(({ result }) => !lacksSomething(result.index, kept));
  return removed.length + failures.length === 0;
}

/** Whether a step has failed for want of a host, which another try would lack too. */
function lacksSomething(index: number, { steps }: KeptResult): boolean {
  return steps.some(
    (step) => step.index === index && step.code !== 0 && !step.report?.passed && step.missingHosts.length > 0,
  );
}

async function runOnBase(subject: Subject, { job }: JobRun, clock: Clock): Promise<OnBase> {
  try {
    await using opened = await openJob(
      subject,
      job,
      { commit: subject.change.base },
      { label: "base", clock },
    );
    return { run: opened.run, pictures: opened.pictures.pictures };
  } catch (error) {
    // As when it has a submodule that was not fetched, or a service that does not start there.
    if (!(error instanceof RunFailed || error instanceof GitError)) throw error;
    return { run: { job, result: { steps: [], seconds: 0, problem: "It cannot be started on the base." } } };
  }
}

// Checks a change: runs the jobs on it and on its base, and compares their tests.

import type { JobRun } from "../../environment/baseline.ts";
import { findMovedSubmodule } from "../../environment/git/moved-submodules.ts";
import { readChangedFiles } from "../../evidence/changed-files.ts";
import { deletedTestFiles } from "../../evidence/concerned.ts";
import { type Hunk, hunksOf } from "../../evidence/hunks.ts";
import { type Judgement, judge } from "../../evidence/verdict.ts";
import { readBundleHeader } from "../../git/quarantine.ts";
import { AsyncDisposableStack, transferResources } from "../../host/disposal.ts";
import type { Candidate } from "../../run/checkpoint.ts";
import { type Evidence, isCommand, type Picture, withNames } from "../../run/evidence.ts";
import { resultsOf, type Verification } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { openChange } from "../change.ts";
import { storePictures } from "../pictures.ts";
import { type Prepared, startClock } from "../scope.ts";
import { verificationWithout } from "../work.ts";
import { BaseResults } from "./base.ts";
import { ciChecks } from "./ci-checks.ts";
import { findFlaky } from "./flaky.ts";
import { findHidden, findWeakened } from "./old-tests.ts";
import { headOf, type OpenJob, openJob, type Subject } from "./open-job.ts";
import { policyChecks } from "./policy-checks.ts";
import { Trials } from "./trials.ts";

/** What a proof goes on from. It is missing if the jobs were not run, or failed for want of something. */
export type Tested = { subject: Subject; hunks: Hunk[]; judgement: Judgement; trials: Trials };

export type Checked = {
  verification: Verification;
  evidence?: Evidence;
  pictures?: Picture[];
  notes?: string[];
  tested?: Tested;
};

/** Keeps the sandboxes of its last check open, for the proof that may follow. */
export class Verifier {
  readonly #attempt: Prepared;
  readonly #base = new BaseResults();
  #last?: { head: string; checked: Checked & AsyncDisposable };

  constructor(attempt: Prepared) {
    this.#attempt = attempt;
  }

  /** Without a candidate, it checks the commit that the job starts on. */
  async check(candidate: Candidate | null): Promise<Checked> {
    const { host, job } = this.#attempt;
    const head = candidate
      ? (await readBundleHeader(await host.fetchBundle(candidate))).head
      : job.commits.start;
    if (this.#last?.head === head) return this.#last.checked;
    await this[Symbol.asyncDispose]();

    await using resources = new AsyncDisposableStack();
    const checked = transferResources(resources, await this.#check(candidate, resources));
    this.#last = { head, checked };
    return checked;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const last = this.#last;
    this.#last = undefined;
    await last?.checked[Symbol.asyncDispose]();
  }

  async #check(candidate: Candidate | null, resources: AsyncDisposableStack): Promise<Checked> {
    const attempt = this.#attempt;
    const { job, host, plan, auto } = attempt;
    // The policy may have changed since the work was saved.
    if (plan.verify.length === 0) return { verification: verificationWithout(plan) };
    const change = resources.use(await openChange(attempt, candidate));
    const moved =
      change.bundle &&
      (await findMovedSubmodule(change.bundle, { ...job.commits, ...host }, host.dirs.folder));
    if (moved)
      return inconclusive(
        `The work moves the submodule ${inlineCode(cut(moved, 200))}, and familiard fetches no commit that a harness chose.`,
      );

    const files = await readChangedFiles(change.work.cwd, change.base, change.work.head);
    const checks = auto ? ciChecks(attempt, auto, change) : policyChecks(attempt, change);
    const subject = { attempt, change, files, checks };
    const timeLimit = job.policy["limits.verify_timeout"];
    const onWork = await runOnWork(subject, resources);

    const clock = startClock(timeLimit);
    const pairs = [];
    const before = new Map<string, Uint8Array>();
    for (const { opened, onMainline } of onWork) {
      const onBase = hasTimedOut(opened.run)
        ? { run: onMainline }
        : await this.#base.find(subject, opened, onMainline, clock);
      const obstacle = await checks.findObstacle({ run: opened.run, onBase: onBase.run });
      if (obstacle) return inconclusive(obstacle);
      for (const [name, bytes] of onBase.pictures ?? []) before.set(name, bytes);
      pairs.push(await findFlaky(subject, opened, onBase.run, resources));
    }

    const judgement = judge(pairs, { baseline: checks.baseline, files, base: change.base, timeLimit });
    const trials = new Trials(
      subject,
      pairs.filter(({ run }) => judgement.testing.includes(run)),
    );
    const tested = { subject, judgement, trials, hunks: files.flatMap(hunksOf) };
    const pictures = await storePictures(
      host,
      "tests",
      pairs.map(({ opened }) => opened.pictures),
      before,
    );
    return { ...(await withOldTests(tested)), ...pictures, tested };
  }
}

function inconclusive(reason: string): Checked {
  return { verification: { kind: "inconclusive", reason } };
}

function hasTimedOut({ result }: JobRun): boolean {
  return result.steps.some(({ timedOut }) => timedOut);
}

async function runOnWork(subject: Subject, resources: AsyncDisposableStack) {
  const { attempt, change, checks } = subject;
  const clock = startClock(attempt.job.policy["limits.verify_timeout"]);
  const jobs: { opened: OpenJob; onMainline: JobRun }[] = [];
  for (const onMainline of checks.baseline.runs) {
    if (
      !checks.isDue(
        onMainline,
        jobs.map(({ opened }) => opened.run),
      )
    )
      continue;
    const opened = resources.use(
      await openJob(subject, onMainline.job, headOf(change), { label: "verify", clock }),
    );
    jobs.push({ opened, onMainline });
    if (hasTimedOut(opened.run)) break;
  }
  return jobs;
}

async function withOldTests({ hunks, judgement, trials, subject }: Tested): Promise<Checked> {
  const { verification, tests } = judgement;
  // Where the runner names no test, a file of them has to stand for those that it had.
  const deleted = tests.every(isCommand) ? deletedTestFiles(subject.files) : [];
  const evidence = withNames(judgement.evidence, { removed: deleted.map(({ path }) => ({ name: path })) });
  if (judgement.testing.length === 0 || verification.kind === "inconclusive")
    return { verification, evidence };

  const { weakened, flaky, unloadable } = await findWeakened(hunks, judgement, trials);
  const hidden = verification.kind === "passed" ? await findHidden(hunks, judgement, trials) : undefined;
  return {
    verification: hidden
      ? { kind: "failed", results: [...resultsOf(verification), hidden.failure] }
      : verification,
    evidence: {
      ...withNames(evidence, { weakened, flaky, broken: hidden?.broken }),
      ...(unloadable > 0 && { old_unloadable: unloadable }),
    },
  };
}

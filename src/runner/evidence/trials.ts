// A trial runs some tests on the change with a part of it undone. It is quick if it can use the sandbox in which the change was
// verified, and run only those tests. That must first give the same results on the whole change as a fresh checkout did.

import { failuresOf, type JobRun, stepsOf } from "../../environment/baseline.ts";
import { languageOf } from "../../environment/coverage.ts";
import { compareTests } from "../../evidence/compare.ts";
import { type Hunk, undo } from "../../evidence/hunks.ts";
import { byName } from "../../evidence/report.ts";
import { type Pair, testsOfRun } from "../../evidence/verdict.ts";
import { bundleOverlay } from "../../git/overlay.ts";
import type { Test } from "../../run/evidence.ts";
import type { CommandResult } from "../../run/outcome.ts";
import { newBundlePath } from "../host.ts";
import type { Version } from "./checks.ts";
import { headOf, type OpenJob, openJob, type Subject, selectionOf } from "./open-job.ts";

const REPEATS = { least: 2, most: 5, shareOfSuite: 1 / 8, leastMs: 3000 };

/** `results` has every test that ran. `changed` are the wanted ones whose result is another than with the whole change. */
export type Trial = {
  results: Map<string, Test>;
  changed: Test[];
  failure?: CommandResult;
  timedOut: boolean;
};

type Options = {
  label: string;
  /** The commit that the hunks come from, if it is not the change's base. */
  base?: string;
  /** Leaves out a test that does not pass alone, in place of running the whole suite for it. */
  mayDropTests?: boolean;
  /** Keeps what the whole change has installed. */
  keepsInstalls?: boolean;
};

type Job = {
  opened: OpenJob;
  /** Its results with the whole change, and the names that it has on the base. */
  expected: Map<string, Test>;
  onBase: Set<string>;
  /** For each selection that has been tried, the tests which gave another result. */
  unsteady: Map<string, Set<string>>;
  /** The languages in which a quick trial has been seen to notice a change. */
  notices: Set<string>;
  needsFreshCheckout?: true;
};

export function statusIn({ results }: Trial, { name }: Test): Test["status"] | undefined {
  return results.get(name)?.status;
}

/** How long the tests of some jobs take, without their installs. */
export function suiteMsOf(jobs: OpenJob[]): number {
  const steps = jobs
    .flatMap(({ run }) => stepsOf(run))
    .filter(({ step }) => step.role !== "install" && step.role !== "lint");
  return steps.reduce((sum, { result }) => sum + result.durationMs, 0);
}

/** Counts the repeats of a result that decides a verdict. There are more of them where they are quick. */
export function* repeats(jobs: OpenJob[]): Generator<number> {
  const deadline = Date.now() + Math.max(REPEATS.leastMs, REPEATS.shareOfSuite * suiteMsOf(jobs));
  for (let round = 0; round < REPEATS.least || (round < REPEATS.most && Date.now() < deadline); round += 1)
    yield round;
}

export class Trials {
  readonly opened: OpenJob[];
  readonly #subject: Subject;
  readonly #jobs: Job[];
  #last?: { undone: Hunk[]; version: Version };

  constructor(subject: Subject, jobs: (Pair & { opened: OpenJob })[]) {
    this.#subject = subject;
    this.opened = jobs.map(({ opened }) => opened);
    this.#jobs = jobs.map(({ opened, run, onBase }) => ({
      ...{ opened, unsteady: new Map(), notices: new Set() },
      expected: byName(testsOfRun(run)),
      onBase: new Set(testsOfRun(onBase).map(({ name }) => name)),
    }));
  }

  /** Each of `wanted` runs in the first job that has it. */
  async run(undone: Hunk[], wanted: Test[], options: Options): Promise<Trial> {
    const version = await this.#versionWithout(undone, options.base);
    const jobOf = ({ name }: Test) =>
      this.#jobs.find(({ expected, onBase }) => expected.has(name) || onBase.has(name));
    const runs: JobRun[] = [];
    const results: Test[][] = [];
    const changed: Test[][] = [];
    for (const job of this.#jobs) {
      const own = wanted.filter((test) => (jobOf(test) ?? this.#jobs[0]) === job);
      if (own.length === 0) continue;
      const { run, tests } = await this.#runIn(job, version, undone, own, options);
      runs.push(run);
      results.push([...resultsIn(run, own, job).values()]);
      changed.push(changedIn(run, tests, job));
    }

    const failures = runs
      .flatMap(failuresOf)
      .map(({ step, result: { command, code, timedOut, output } }) => ({
        ...{ command, code, timedOut, output },
        ...(step.role === "install" && { isSetup: true }),
      }));
    return {
      results: byName(results.flat()),
      changed: changed.flat(),
      failure: failures.at(-1),
      timedOut: failures.some(({ timedOut }) => timedOut),
    };
  }

  async #runIn(
    job: Job,
    version: Version,
    undone: Hunk[],
    wanted: Test[],
    { label, mayDropTests, keepsInstalls }: Options,
  ) {
    const { opened, notices } = job;
    if (keepsInstalls) return { run: await opened.repeat(version, wanted, label), tests: wanted };
    const afresh = async (only: Test[] | "all") => {
      await using fresh = await openJob(this.#subject, opened.run.job, version, {
        label,
        clock: opened.startClock(),
        only,
      });
      return fresh.run;
    };
    const unsteady = job.needsFreshCheckout ? undefined : await this.#findUnsteady(job, wanted);
    const tests = wanted.filter(({ name }) => !unsteady?.has(name));
    if (!unsteady || tests.length < (mayDropTests ? wanted.length / 2 : wanted.length))
      return { run: await afresh("all"), tests: wanted };

    const run = await opened.repeat(version, wanted, label);
    const languages = [
      ...new Set(
        undone.flatMap(({ kind, file }) => (kind === "test" ? [] : (languageOf(file.path) ?? "other"))),
      ),
    ]
      .sort()
      .join();
    if (changedIn(run, tests, job).length > 0) notices.add(languages);
    if (!opened.hasBuilt || languages === "" || notices.has(languages)) return { run, tests };

    // The tests may be running a copy of the code, which an install has made.
    const fresh = await afresh(selectionOf(wanted));
    if (changedIn(fresh, tests, job).length > 0) job.needsFreshCheckout = true;
    return { run: fresh, tests };
  }

  async #findUnsteady(job: Job, wanted: Test[]): Promise<Set<string>> {
    const key = wanted.map(({ name }) => name).join("\n");
    const known = job.unsteady.get(key);
    if (known) return known;
    const run = await job.opened.repeat(headOf(this.#subject.change), wanted, "repeat");
    const unsteady = new Set(changedIn(run, wanted, job).map(({ name }) => name));
    job.unsteady.set(key, unsteady);
    return unsteady;
  }

  async #versionWithout(undone: Hunk[], base = this.#subject.change.base): Promise<Version> {
    const { attempt, change } = this.#subject;
    if (undone.length === 0) return headOf(change);
    if (this.#last?.undone === undone) return this.#last.version;
    const bundle = newBundlePath(attempt.host.dirs);
    const version = { commit: await bundleOverlay(change.work, base, undo(undone), bundle), bundle };
    this.#last = { undone, version };
    return version;
  }
}

/** A wanted test whose name differs in each run is given the one by which it is known. */
function resultsIn(run: JobRun, wanted: Test[], { expected, onBase }: Job): Map<string, Test> {
  const results = byName(testsOfRun(run));
  const missing = wanted.filter(({ name }) => !results.has(name) && (expected.has(name) || onBase.has(name)));
  const unknown = [...results.values()].filter(({ name }) => !expected.has(name) && !onBase.has(name));
  for (const [{ name }, result] of compareTests(missing, unknown, []).renamed)
    results.set(name, { ...result, name });
  return results;
}

function changedIn(run: JobRun, tests: Test[], job: Job): Test[] {
  const [results, { expected }] = [resultsIn(run, tests, job), job];
  return tests.filter(
    ({ name }) => expected.has(name) && results.get(name)?.status !== expected.get(name)?.status,
  );
}

// Judges the jobs that were run on a change against the same jobs on its base. What fails there too is nobody's fault.

import {
  type Baseline,
  failuresOf,
  hasShown,
  type JobRun,
  NO_TESTS,
  NOT_FOUND,
  type Ran,
  type StepResult,
  stepsOf,
  testingStepsOf,
  troubleOf,
} from "../environment/baseline.ts";
import { coverageOf, hasRole } from "../environment/ci-job.ts";
import { isChecked, languageOf } from "../environment/coverage.ts";
import { roleOfName } from "../environment/roles.ts";
import { countTests, type Evidence, NO_EVIDENCE, type Test, withNames } from "../run/evidence.ts";
import { type CommandResult, hasPassed, type Verification } from "../run/outcome.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { type Comparison, compareTests } from "./compare.ts";
import { testFilesNotRun } from "./concerned.ts";
import { Declarations } from "./declarations.ts";
import type { ChangedFile } from "./hunks.ts";
import { byName } from "./report.ts";

const MAX_UNCHECKED = 100;

/** A job on the work, and on the base. `flaky` are the names of its tests that have both passed and failed on the work. */
export type Pair = { run: JobRun; onBase: JobRun; flaky?: Set<string> };

/** A step that the work breaks, and the tests that it breaks there. */
export type Regression = Ran & { tests: Test[] };

/** A step's tests. Where no runner is recognised, or none of its tests explains a failure, the command counts as one. */
function testsOfStep({ step, result }: Ran): Test[] {
  const { report, command, output } = result;
  const isUnexplained = !hasPassed(result) && !report?.failed;
  if (report && !isUnexplained) return report.tests;
  if (!report && step.role !== "test" && step.role !== "other") return [];
  const status = hasPassed(result) ? "passed" : "failed";
  const message = status === "failed" ? output : undefined;
  return [...(report?.tests ?? []), { name: command, title: command, status, message, standsFor: "command" }];
}

export function testsOfRun(run: JobRun): Test[] {
  return stepsOf(run).flatMap(testsOfStep);
}

export function regressionsOf({ run, onBase, flaky }: Pair, files: ChangedFile[]): Regression[] {
  const isInstalled = failuresOf(onBase).every(({ step }) => step.role !== "install");
  return failuresOf(run).flatMap(({ step, result }) => {
    const there = onBase.result.steps.find(({ index }) => index === result.index);
    const [own, old] = [testsOfStep({ step, result }), there ? testsOfStep({ step, result: there }) : []];
    const { broken } = compareTests(old, own, files);
    // A base that fails may have stopped before it got to an old test.
    const isInDoubt = there?.report?.failed ? isOldButMissingFrom(old, files) : () => false;
    const tests = broken.filter((test) => !flaky?.has(test.name) && !isInDoubt(test));
    const isExcused = () => {
      if (tests.length === 0 && broken.length > 0) return true;
      // Its condition kept it from running there, so this is the first that is seen of what it lacks.
      if (!there) return !step.isRequired && (result.code === NOT_FOUND || result.missingHosts.length > 0);
      if (hasPassed(there)) return false;
      // Another exit code means another kind of failure, such as a crash.
      if (there.report?.failed || there.report?.passed)
        return tests.length === 0 && result.code === there.code;
      // An exit code cannot tell an old failure from a new one, so the policy's own commands must pass.
      return !(step.isRequired && isInstalled);
    };
    return result.timedOut || isExcused() ? [] : [{ step, result, tests }];
  });
}

function isOldButMissingFrom(onBase: Test[], files: ChangedFile[]): (test: Test) => boolean {
  const names = new Set(onBase.map(({ name }) => name));
  const [before, after] = [new Declarations(files, "before"), new Declarations(files, "after")];
  return (test) => !test.standsFor && !names.has(test.name) && !(after.find(test) && !before.find(test));
}

export type Judgement = {
  verification: Verification;
  evidence: Evidence;
  /** The jobs whose tests count, and those tests on the work and on the base. */
  testing: JobRun[];
  tests: Test[];
  testsOnBase: Test[];
  comparison: Comparison;
};

type Context = { baseline: Baseline; files: ChangedFile[]; base: string; timeLimit: string };

export function judge(pairs: Pair[], context: Context): Judgement {
  const { baseline, files, base } = context;
  const judged = pairs.map((pair) => ({ ...pair, regressions: regressionsOf(pair, files) }));
  const regressions = judged.flatMap((each) => each.regressions);

  // A command that we do not know may be the tests, unless there are known ones.
  const hasKnownTests =
    baseline.runs.some(({ job }) => hasRole(job, "test")) ||
    baseline.notRun.some(({ name }) => roleOfName(name.replace(/.*: /, "")) === "test");
  const role = hasKnownTests ? "test" : "other";
  const testsOf = (run: JobRun, other: JobRun) =>
    stepsOf(run).flatMap((ran) => {
      const hasHadRunner = other.result.steps.find(({ index }) => index === ran.result.index)?.report;
      const isOneTest = ran.step.role === role && !(hasHadRunner && hasPassed(ran.result));
      return ran.result.report || isOneTest ? testsOfStep(ran) : [];
    });
  const testing = judged.filter(
    ({ run, onBase }) =>
      testsOf(run, onBase).some(({ status }) => status === "passed") && testingStepsOf(run, role).length > 0,
  );
  const counted = judged.filter(
    (pair) =>
      testing.includes(pair) ||
      pair.regressions.length > 0 ||
      testingStepsOf(pair.onBase, role).length > 0 ||
      stepsOf(pair.run).some(({ result }) => result.report?.failed),
  );
  const tests = [...byName(counted.flatMap(({ run, onBase }) => testsOf(run, onBase))).values()];
  const testsOnBase = [...byName(counted.flatMap(({ run, onBase }) => testsOf(onBase, run))).values()];
  const comparison = compareTests(testsOnBase, tests, files);

  const flaky = new Set(pairs.flatMap((pair) => [...(pair.flaky ?? [])]));
  const broken = regressions.flatMap((each) => each.tests);
  const late = pairs.flatMap(({ run }) => run.result.steps).find(({ timedOut }) => timedOut);
  const unknown = late ?? pairs.flatMap(({ run }) => run.result.steps).find(({ report }) => report?.problem);
  const accounted = new Set([
    ...flaky,
    ...broken.map(({ name }) => name),
    ...regressions.map(({ result }) => result.command),
  ]);
  const evidence = withNames(
    {
      ...NO_EVIDENCE,
      tests: countTests(tests),
      not_run: [...judged.flatMap(troubleWith), ...notRunIn(baseline)],
      ...(testing.some(isUncompared) && { uncompared: true }),
      also_passed: [...new Set(judged.flatMap(({ run }) => otherChecksOf(run, role)))],
      commands: tests.flatMap(({ name, standsFor, status }) =>
        standsFor === "command" && status === "passed" ? name : [],
      ),
    },
    {
      broken,
      failing_on_base: comparison.failingOnBase.filter(({ name }) => !accounted.has(name)),
      flaky: [...flaky].map((name) => ({ name })),
      // A run that fails may have stopped before it got to some tests.
      removed:
        regressions.length > 0 || unknown
          ? comparison.removed.filter(isSkippedIn(tests))
          : comparison.removed,
    },
  );

  const results = judged.flatMap(resultsOf);
  const conclude = (verification: Verification, more?: Partial<Evidence>): Judgement => ({
    ...{ verification, tests, testsOnBase, comparison },
    testing: testing.map(({ run }) => run),
    evidence: { ...evidence, ...more },
  });
  const inconclusive = (reason: string, more?: Partial<Evidence>) =>
    conclude({ kind: "inconclusive", reason, results }, more);
  if (regressions.length > 0)
    return conclude({
      kind: "failed",
      results,
      onBase: { commit: base, failing: judged.flatMap(alsoFailingOnBase) },
    });
  if (unknown) return inconclusive(whyUnknown(unknown, context.timeLimit));

  const unexplained = comparison.broken.find(({ name, standsFor }) => !flaky.has(name) && !standsFor);
  if (unexplained && testing.length > 0) return inconclusive(whyNotBlamed(unexplained, pairs));
  if (testing.length === 0) return inconclusive(whyNoTests(judged, baseline, role));

  const shown = testing.flatMap(({ run }) => testingStepsOf(run, role)).flatMap(({ covers }) => covers ?? []);
  const planned = baseline.runs.flatMap(({ job }) => coverageOf(job));
  const sources = files.map(({ path }) => path).filter(languageOf);
  const unchecked = sources.filter((path) => !isChecked(path, shown, planned));
  const notRun = testFilesNotRun(files, tests).map(({ path }) => path);
  const more = { unchecked: [...new Set([...unchecked, ...notRun])].slice(0, MAX_UNCHECKED) };
  if (unchecked.length > 0 && unchecked.length === sources.length)
    return inconclusive("No tests that can run here are for the code that it changes.", more);
  return conclude({ kind: "passed", results }, more);
}

type Judged = Pair & { regressions: Regression[] };

function otherChecksOf(run: JobRun, role: "test" | "other"): string[] {
  if (!hasRole(run.job, role)) return hasShown(run) ? [run.job.name] : [];
  const isOther = ({ step, result }: Ran) =>
    (step.role === "lint" || (step.role === "build" && step.isRequired)) && !result.report;
  return stepsOf(run).flatMap((ran) => (isOther(ran) && hasPassed(ran.result) ? ran.result.command : []));
}

function isUncompared({ run, onBase }: Pair): boolean {
  const hasReport = (each: JobRun) =>
    stepsOf(each).some(({ result }) => result.report && !result.report.problem);
  const hasTrouble =
    onBase.result.problem ||
    stepsOf(onBase).some(({ result }) => !hasPassed(result) || result.report?.problem);
  return hasReport(run) && !hasReport(onBase) && Boolean(hasTrouble);
}

function whyNotBlamed({ name }: Test, pairs: Pair[]): string {
  const steps = pairs.flatMap(({ run }) => run.result.steps);
  const step = steps.find(({ report }) =>
    report?.tests.some((test) => test.name === name && test.status === "failed"),
  );
  const quoted = inlineCode(cut(name, 200));
  return step && hasPassed(step)
    ? `${quoted} is reported as failed, although its command succeeds. Let that command's exit code through.`
    : `${quoted} fails, but it did not run on the base, so whether that is new is not known.`;
}

function isSkippedIn(tests: Test[]): (test: Test) => boolean {
  const present = new Set(tests.map(({ name }) => name));
  return ({ name }) => present.has(name);
}

/** The checks that have passed, and those that the work breaks. After the first of those, a job's steps may only fail with it. */
function resultsOf({ run, regressions }: Judged): CommandResult[] {
  const broken = regressions
    .filter(({ step }, index) => index === 0 || step.isRequired)
    .map(({ result }) => result);
  const isWorthShowing = broken.length > 0 || hasShown(run);
  const isShown = ({ step, result }: Ran) =>
    broken.includes(result) ||
    result.timedOut ||
    (step.role !== "install" && hasPassed(result) && (isWorthShowing || step.isRequired));
  return stepsOf(run)
    .filter(isShown)
    .map(({ step, result: { command, code, timedOut, output } }) => ({
      ...{ command, code, timedOut, output: code === 0 && !step.isRequired ? "" : output },
      ...((run.job.contexts || run.job.retryOf) && { job: run.job.name }),
      ...(step.role === "install" && { isSetup: true }),
    }));
}

function alsoFailingOnBase({ regressions, onBase }: Judged): string[] {
  const failing = failuresOf(onBase).flatMap(({ result }) => (result.report?.failed ? [] : result.command));
  return regressions.map(({ result }) => result.command).filter((command) => failing.includes(command));
}

/** A job whose only trouble is failing tests has run. Those tests are named instead. */
function troubleWith({ run, onBase, regressions, flaky }: Judged) {
  const hasOnlyFailingTests = failuresOf(run).every(
    ({ result }) => result.report?.passed || flaky?.has(result.command),
  );
  if (regressions.length > 0 || !troubleOf(run) || (hasOnlyFailingTests && failuresOf(run).length > 0))
    return [];
  const isOwnList = run.job.steps.some(({ isRequired }) => isRequired);
  const reason = (!run.result.problem && troubleOf(onBase)) || troubleOf(run);
  return reason && !isOwnList ? [{ name: run.job.name, reason }] : [];
}

function notRunIn({ runs, notRun }: Baseline) {
  return [
    ...runs.flatMap(({ job, result }) => (result.problem ? { name: job.name, reason: result.problem } : [])),
    ...notRun,
  ];
}

function whyUnknown({ command, timedOut, report }: StepResult, timeLimit: string): string {
  const quoted = inlineCode(cut(command, 200));
  return timedOut
    ? `${quoted} did not end within ${timeLimit}. That is \`limits.verify_timeout\` in the policy.`
    : `The results of the tests are not known. ${quoted} wrote reports that cannot be read: ${report?.problem}.`;
}

function whyNoTests(judged: Judged[], { runs, notRun }: Baseline, role: "test" | "other"): string {
  const ran = judged.find(({ run }) => hasRole(run.job, role));
  const empty = ran && stepsOf(ran.run).find(({ step, result }) => step.role === role && hasPassed(result));
  if (ran && empty && (hasShown(ran.onBase) || empty.step.isRequired))
    return `No test ran: ${inlineCode(cut(empty.result.command, 200))} succeeds without running one. See why its runner finds none.`;

  const blocked = ran
    ? troubleOf(ran.onBase)
      ? ran.onBase
      : ran.run
    : runs.find(({ job, result }) => hasRole(job, role) && result.problem);
  if (blocked) return `No tests could run. ${inlineCode(blocked.job.name)}: ${troubleOf(blocked)}`;
  if (runs.some(({ job }) => hasRole(job, role)))
    return "The workflows' path filters start no tests for these files.";
  return role === "test" && notRun.length > 0 ? "No job with tests is run here." : NO_TESTS;
}

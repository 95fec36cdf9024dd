// Decides from test results whether a change makes a task, and whether some work solves it. Nothing here runs anything.

import { testsOfFiles } from "../evidence/concerned.ts";
import { kindOf } from "../evidence/file-kinds.ts";
import { type ChangedFile, INLINE_TESTS } from "../evidence/hunks.ts";
import { isCommand, type Test } from "../run/evidence.ts";
import type { Drop, Expectation, TestLists } from "./task.ts";

type Results = Map<string, Test>;

/** Whole runs of the real tests, with and without the real change. */
export type Rounds = { withChange: Results[]; without: Results[] };

const passesIn = (name: string) => (results: Results) => results.get(name)?.status === "passed";
const failsIn = (name: string) => (results: Results) => results.get(name)?.status === "failed";

export function sortTests(
  { withChange, without }: Rounds,
  files: ChangedFile[],
): { failToPass: Test[]; passToPass: Test[] } | Drop {
  // A test whose name differs in each run is left out with those that are skipped.
  const tests = [...(withChange[0]?.values() ?? [])].filter(
    (test) =>
      test.standsFor !== "part" &&
      withChange.every((results) => results.has(test.name)) &&
      withChange.some(passesIn(test.name)),
  );
  const isSteady = ({ name }: Test) =>
    withChange.every(passesIn(name)) && (without.every(passesIn(name)) || !without.some(passesIn(name)));
  const [steady, unsteady] = [tests.filter(isSteady), tests.filter((test) => !isSteady(test))];

  // A test is also missing where it did not load, or its runner stopped at another's failure.
  const hasNewFailure = (results: Results) =>
    [...results.values()].some(({ name, status }) => status === "failed" && !withChange.some(failsIn(name)));
  const mayBeMissing = without.every(hasNewFailure);
  const failsOrIsMissing = (test: Test) => (results: Results) =>
    results.has(test.name) ? failsIn(test.name)(results) : mayBeMissing && !isDoctest(test, files);
  const failToPass = steady.filter((test) => without.every(failsOrIsMissing(test)));

  const testFiles = files.filter(({ path }) => kindOf(path) === "test");
  const [flaky] =
    failToPass.length > 0 && testFiles.length > 0 ? ownTests(unsteady, tests, testFiles) : unsteady;
  if (flaky) return { reason: "flaky", detail: flaky.name };
  if (failToPass.length === 0) return { reason: "nothing fails" };
  return { failToPass, passToPass: steady.filter(({ name }) => without.every(passesIn(name))) };
}

function ownTests(some: Test[], all: Test[], files: ChangedFile[]): Test[] {
  const own = new Set(testsOfFiles(all, files));
  return some.filter((test) => own.has(test));
}

/** An example in the real change's comments is not laid over the work, so the work cannot have it. */
function isDoctest({ name, file }: Test, files: ChangedFile[]): boolean {
  const isInCode = ({ path, after = "" }: ChangedFile) =>
    path === file && kindOf(path) !== "test" && !INLINE_TESTS.test(after);
  return name.startsWith("Doc-tests ") || files.some(isInCode);
}

/** A file's own lists count where its runner gave the same names as ours does. */
export function narrowed(found: TestLists, given: TestLists | undefined): TestLists {
  const [failing, passing] = [new Set(found.failToPass), new Set([...found.failToPass, ...found.passToPass])];
  if (
    !given?.failToPass.every((name) => passing.has(name)) ||
    !given.failToPass.some((name) => failing.has(name))
  )
    return found;
  const passToPass =
    given.passToPass.length > 0 ? given.passToPass.filter((name) => passing.has(name)) : found.passToPass;
  return { failToPass: given.failToPass, passToPass };
}

export function failingCommandsIn(results: Results): string[] {
  return [...results.values()].flatMap((test) =>
    isCommand(test) && test.status === "failed" ? test.name : [],
  );
}

/** The tests that keep some work from solving a task. A test that did not run has not passed. */
export function shortfallOf({ failToPass, passToPass, failingCommands }: Expectation, results: Results) {
  const notPassed = (names: string[]) => names.filter((name) => !passesIn(name)(results));
  const crashed = failingCommandsIn(results).filter(
    (name) => !failingCommands.includes(name) && !failToPass.includes(name),
  );
  return { unfixed: notPassed(failToPass), broken: [...new Set([...notPassed(passToPass), ...crashed])] };
}

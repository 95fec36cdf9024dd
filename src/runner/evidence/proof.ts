// The proof: which tests fail when the change's code is undone, and its tests stay.

import { readChangedFiles } from "../../evidence/changed-files.ts";
import { editedAmong, lacksNewName, testsOfFiles } from "../../evidence/concerned.ts";
import { kindOf } from "../../evidence/file-kinds.ts";
import { type ChangedFile, filesOf, type Hunk, hunksOf } from "../../evidence/hunks.ts";
import { byName } from "../../evidence/report.ts";
import type { Judgement } from "../../evidence/verdict.ts";
import { isCommand, type Test } from "../../run/evidence.ts";
import type { Outcome, Proof } from "../../run/outcome.ts";
import { repeats, statusIn, type Trial } from "./trials.ts";
import type { Tested } from "./verifier.ts";

type Found = { proof: Proof; fixed?: Test[]; unloadable?: Test[]; flaky?: Test[] };

export function findProof(tested: Tested): Promise<Found> {
  const { subject, hunks, judgement } = tested;
  return prove(tested, hunks, subject.change.base, [
    ...judgement.comparison.added,
    ...judgement.comparison.mended,
  ]);
}

/** For commits that a run adds to a pull request: what they prove by themselves. */
export async function findOwnProof(tested: Tested): Promise<Outcome["ownProof"]> {
  const { attempt, change } = tested.subject;
  const { start, pullRequestBase } = attempt.job.commits;
  const { work, base } = change;
  // After a merge of the base branch, the run's commits hold other people's work too.
  const isOnTop =
    pullRequestBase && ![base, work.head].includes(start) && (await work.isAncestor(base, start));
  if (!isOnTop) return undefined;
  const hunks = (await readChangedFiles(work.cwd, start, work.head)).flatMap(hunksOf);
  const { proof, fixed = [] } = await prove(tested, hunks, start, []);
  return { verdict: proof.verdict, fixed: fixed.slice(0, 100).map(({ name }) => name) };
}

/** `others` are tests that the change concerns, wherever they are declared. */
async function prove(
  { judgement, trials }: Tested,
  hunks: Hunk[],
  base: string,
  others: Test[],
): Promise<Found> {
  const testFiles = filesOf(hunks.filter(({ kind, file }) => kind === "test" && file.after !== undefined));
  const candidates = candidatesOf(judgement, testFiles, others);
  if (candidates.length === 0)
    return {
      proof: testFiles.length === 0 ? { verdict: "no_tests" } : unknown("none of them has run and passed"),
    };
  const undone = partToUndo(hunks);
  if (undone.length === 0) return { proof: { verdict: "unproven", base, isOnlyTests: true } };

  const tryWithout = (part: Hunk[], keepsInstalls = false) =>
    trials.run(part, candidates, { label: part.length > 0 ? "prove" : "repeat", base, keepsInstalls });
  const first = await tryWithout(undone);
  if (first.timedOut) return { proof: unknown("they do not end in time without it") };
  const { failing, notLoaded } = sortFailures(first, filesOf(undone));
  // An exit code cannot tell a new test's failure from an old one's.
  const onBase = byName(judgement.testsOnBase);
  const comparable = failing.filter((test) => !isCommand(test) || onBase.get(test.name)?.status === "passed");

  // The old code may fail only beside the new configuration.
  const withConfiguration = [
    ...new Set([...undone, ...hunks.filter(({ kind }) => kind === "configuration")]),
  ];
  const isMixed = comparable.length > 0 && withConfiguration.length > undone.length;
  const onWholeBase = isMixed ? await tryWithout(withConfiguration, true) : first;
  const suspects = comparable.filter((test) => statusIn(onWholeBase, test) !== "passed");

  const fixed = new Set(suspects);
  for (const round of repeats(trials.opened)) {
    if (round === 0 || fixed.size === 0) continue;
    const [withChange, without] = [await tryWithout([]), await tryWithout(undone)];
    for (const test of fixed)
      if (statusIn(withChange, test) !== "passed" || statusIn(without, test) !== "failed") fixed.delete(test);
  }

  const flaky = suspects.filter((test) => !fixed.has(test));
  // An old test does not load only because it shares a file or a package with a new one.
  const unloadable = editedAmong(notLoaded, judgement.comparison.added, testFiles);
  const lists = { fixed: [...fixed], flaky, unloadable };
  if (fixed.size > 0 && first.failure)
    return { ...lists, proof: { verdict: "proven", base, failure: first.failure } };
  if (first.failure?.isSetup) return { flaky, proof: unknown("the install fails without it") };
  if (unloadable.length > 0)
    return { ...lists, proof: unknown("they use something that it adds, so they cannot run without it") };
  if (flaky.length > 0) return { ...lists, proof: unknown("they fail only now and then") };
  if (failing.length > comparable.length)
    return { ...lists, proof: unknown("`verify` fails on the base by itself") };
  return { ...lists, proof: { verdict: "unproven", base } };
}

/** The tests that could prove the change. A command that counts as one can do so only if the change has tests. */
function candidatesOf({ tests, evidence }: Judgement, testFiles: ChangedFile[], others: Test[]): Test[] {
  const files = testFiles.filter(({ path }) => !evidence.unchecked.includes(path));
  const flaky = new Set(evidence.flaky);
  return [...new Set([...testsOfFiles(tests, files), ...others])].filter(
    (test) => test.status === "passed" && !flaky.has(test.name) && !(isCommand(test) && files.length === 0),
  );
}

/** Tells the tests that ran and failed from those that lack something which `code` adds. */
function sortFailures(trial: Trial, code: ChangedFile[]): { failing: Test[]; notLoaded: Test[] } {
  const hasFailed = (test: Test) => statusIn(trial, test) === "failed";
  const lacksName = (test: Test) =>
    hasFailed(test) && lacksNewName(trial.results.get(test.name)?.message ?? "", code);
  const failing = trial.changed.filter((test) => hasFailed(test) && !lacksName(test));
  // Where tests explain the failure, one is missing only because the runner stopped at that.
  const hasLoadError =
    failing.length === 0 || [...trial.results.values()].some(({ standsFor }) => standsFor === "unloaded");
  return {
    failing,
    notLoaded: trial.changed.filter((test) => lacksName(test) || (hasLoadError && !statusIn(trial, test))),
  };
}

function unknown(reason: string): Proof {
  return { verdict: "unknown", reason };
}

/** The code, with the comments among it. The tests may need the configuration, so that is undone only if there is no code. */
function partToUndo(hunks: Hunk[]): Hunk[] {
  for (const wanted of ["code", "configuration"]) {
    const files = new Set(filesOf(hunks.filter(({ kind }) => kind === wanted)));
    if (files.size > 0) return hunks.filter(({ file, kind }) => files.has(file) && kind !== "test");
  }
  return hunks.filter(({ file }) => kindOf(file.path) === "docs");
}

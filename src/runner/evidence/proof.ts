// The proof: which tests fail when the change's code is undone, and its tests stay.

import { readChangedFiles } from "../../evidence/changed-files.ts";
import { lacksNewName, testsOfFiles } from "../../evidence/concerned.ts";
import { kindOf } from "../../evidence/file-kinds.ts";
import { filesOf, type Hunk, hunksOf } from "../../evidence/hunks.ts";
import { isCommand, type Test } from "../../run/evidence.ts";
import type { Outcome, Proof } from "../../run/outcome.ts";
import { repeats } from "./trials.ts";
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
  const { tests, testsOnBase, evidence } = judgement;
  const allTestFiles = filesOf(hunks.filter(({ kind, file }) => kind === "test" && file.after !== undefined));
  const testFiles = allTestFiles.filter(({ path }) => !evidence.unchecked.includes(path));
  const known = new Set(evidence.flaky);
  const isCandidate = (test: Test) =>
    test.status === "passed" && !known.has(test.name) && !(isCommand(test) && testFiles.length === 0);
  const concerned = new Set([...(testFiles.length > 0 ? testsOfFiles(tests, testFiles) : []), ...others]);
  const candidates = [...concerned].filter(isCandidate);
  if (candidates.length === 0)
    return {
      proof: allTestFiles.length === 0 ? { verdict: "no_tests" } : unknown("none of them has run and passed"),
    };

  const undone = partToUndo(hunks);
  if (undone.length === 0) return { proof: { verdict: "unproven", base, isOnlyTests: true } };
  const options = { label: "prove", base };
  const first = await trials.run(undone, candidates, options);
  if (first.timedOut) return { proof: unknown("they do not end in time without it") };

  const code = filesOf(undone);
  const failing = candidates.filter(({ name }) => {
    const { status, message = "" } = first.results.get(name) ?? {};
    return status === "failed" && !lacksNewName(message, code);
  });
  // An exit code cannot tell a new test's failure from an old one's.
  const passesOnBase = ({ name }: Test) =>
    testsOnBase.some((test) => test.name === name && test.status === "passed");
  const comparable = failing.filter((test) => !isCommand(test) || passesOnBase(test));
  // The old code may fail only beside the new configuration.
  const withConfiguration = [
    ...new Set([...undone, ...hunks.filter(({ kind }) => kind === "configuration")]),
  ];
  const isMixed = comparable.length > 0 && withConfiguration.length > undone.length;
  const onWholeBase = isMixed
    ? await trials.run(withConfiguration, candidates, { ...options, keepsInstalls: true })
    : first;
  const suspects = comparable.filter(({ name }) => onWholeBase.results.get(name)?.status !== "passed");
  let fixed = suspects;
  for (const round of repeats(trials.opened)) {
    if (round === 0 || fixed.length === 0) continue;
    const withChange = await trials.run([], candidates, { label: "repeat" });
    const without = await trials.run(undone, candidates, options);
    fixed = fixed.filter(
      ({ name }) =>
        withChange.results.get(name)?.status === "passed" && without.results.get(name)?.status === "failed",
    );
  }

  const [steady, failed] = [new Set(fixed), new Set(failing)];
  const flaky = suspects.filter((test) => !steady.has(test));
  // Where tests explain the failure, one is missing only because the runner stopped at that.
  const hasLoadError =
    failing.length === 0 || [...first.results.values()].some(({ standsFor }) => standsFor === "unloaded");
  const notLoaded = first.changed.filter((test) => {
    const { status } = first.results.get(test.name) ?? {};
    return status === "failed" ? !failed.has(test) : status === undefined && hasLoadError;
  });
  // An old test does not load only because it shares a file or a package with a new one.
  const added = new Set(judgement.comparison.added);
  const unloadable = notLoaded.some((test) => added.has(test))
    ? notLoaded.filter((test) => added.has(test))
    : notLoaded;

  const lists = { fixed, flaky, unloadable };
  if (fixed.length > 0 && first.failure)
    return { ...lists, proof: { verdict: "proven", base, failure: first.failure } };
  if (first.failure?.isSetup) return { flaky, proof: unknown("the install fails without it") };
  if (unloadable.length > 0)
    return { ...lists, proof: unknown("they use something that it adds, so they cannot run without it") };
  if (flaky.length > 0) return { ...lists, proof: unknown("they fail only now and then") };
  if (failing.length > comparable.length)
    return { ...lists, proof: unknown("`verify` fails on the base by itself") };
  return { ...lists, proof: { verdict: "unproven", base } };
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

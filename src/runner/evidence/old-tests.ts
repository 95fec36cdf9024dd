// Finds what a change hides by editing tests or their configuration: it tries the change's code with those as the base has them.

import { languageOf } from "../../environment/coverage.ts";
import { hasOwnTests, lacksNewName, testsOfFiles } from "../../evidence/concerned.ts";
import { Declarations } from "../../evidence/declarations.ts";
import { isRunnerSettings, kindOf } from "../../evidence/file-kinds.ts";
import { filesOf, type Hunk } from "../../evidence/hunks.ts";
import type { Judgement } from "../../evidence/verdict.ts";
import { isCommand, type Test } from "../../run/evidence.ts";
import type { CommandResult } from "../../run/outcome.ts";
import { statusIn, type Trial, type Trials } from "./trials.ts";

/** The tests that pass on the base and with the change, and fail with the change as the base has them. */
export async function findWeakened(
  hunks: Hunk[],
  { tests, testsOnBase, comparison }: Judgement,
  trials: Trials,
) {
  const undone = hunks.filter(
    ({ kind, file }) => kind === "test" || (kind === "configuration" && isRunnerSettings(file.path)),
  );
  // A new file affects old tests only if it is loaded for them, as `conftest.py` is.
  const edited = filesOf(undone).filter(
    (file) =>
      file.before !== undefined ||
      isRunnerSettings(file.path) ||
      (languageOf(file.path) && !hasOwnTests(file, tests)),
  );
  const passing = new Set(tests.flatMap(({ name, status }) => (status === "passed" ? name : [])));
  const stillPasses = (test: Test) =>
    test.status === "passed" && passing.has((comparison.renamed.get(test) ?? test).name);
  const named = testsOnBase.filter((test) => !test.standsFor && stillPasses(test));
  const code = filesOf(hunks).filter(({ path }) => kindOf(path) === "code");
  const wanted = edited.length > 0 && code.length > 0 ? testsOfFiles(named, edited) : [];
  if (wanted.length === 0) return { weakened: [], flaky: [], unloadable: 0 };

  // A test that uses a name which the change has taken away says as little as one that does not compile.
  const reversed = code.map(({ path, before, after }) => ({ path, before: after, after: before }));
  const fails = (trial: Trial, test: Test) =>
    statusIn(trial, test) === "failed" &&
    !lacksNewName(trial.results.get(test.name)?.message ?? "", reversed);
  const tryOnce = () => trials.run(undone, wanted, { label: "the old tests" });
  const first = await tryOnce();
  const suspects = wanted.filter((test) => fails(first, test));
  const again = suspects.length > 0 ? await tryOnce() : first;
  const hasNoResult = (test: Test) => !fails(first, test) && (statusIn(first, test) ?? "failed") === "failed";
  return {
    weakened: suspects.filter((test) => fails(again, test)),
    flaky: suspects.filter((test) => !fails(again, test)),
    // A runner may stop at the first failure.
    unloadable: suspects.length > 0 ? 0 : wanted.filter(hasNoResult).length,
  };
}

/** The new tests that fail, and that the change's own configuration keeps from running. */
export async function findHidden(
  hunks: Hunk[],
  { tests }: Judgement,
  trials: Trials,
): Promise<{ broken: Test[]; failure: CommandResult } | undefined> {
  const undone = hunks.filter(({ kind }) => kind === "configuration");
  const files = filesOf(
    hunks.filter(({ kind, file }) => kind === "test" && file.after && languageOf(file.path)),
  );
  if (undone.length === 0 || files.length === 0 || tests.every(isCommand)) return undefined;

  const [before, after] = [new Declarations(files, "before"), new Declarations(files, "after")];
  const ran = new Set(tests.flatMap(({ name, status }) => (status === "skipped" ? [] : name)));
  const hiddenIn = ({ results }: Trial) =>
    [...results.values()].filter(
      (test) =>
        test.status === "failed" &&
        !test.standsFor &&
        !ran.has(test.name) &&
        after.find(test) &&
        !before.find(test),
    );
  const wholeFiles = files.map(
    ({ path }): Test => ({ name: path, title: path, file: path, status: "passed" }),
  );
  const tryOnce = () =>
    trials.run(undone, wholeFiles, { label: "the old configuration", keepsInstalls: true });
  if (hiddenIn(await tryOnce()).length === 0) return undefined;

  const again = await tryOnce();
  const [broken, { failure }] = [hiddenIn(again), again];
  if (broken.length === 0 || !failure) return undefined;
  return { broken, failure: { ...failure, command: `${failure.command} # with the base's configuration` } };
}

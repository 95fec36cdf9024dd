// Finds what a change hides by editing tests or their configuration: it tries the change's code with those as the base has them.

import { languageOf } from "../../environment/coverage.ts";
import { hasOwnTests, testsOfFiles } from "../../evidence/concerned.ts";
import { Declarations } from "../../evidence/declarations.ts";
import { isRunnerSettings } from "../../evidence/file-kinds.ts";
import { filesOf, type Hunk } from "../../evidence/hunks.ts";
import type { Judgement } from "../../evidence/verdict.ts";
import type { Test } from "../../run/evidence.ts";
import type { CommandResult } from "../../run/outcome.ts";
import type { Trial, Trials } from "./trials.ts";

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
  const wanted =
    edited.length > 0 && hunks.some(({ kind }) => kind === "code") ? testsOfFiles(named, edited) : [];

  const failingIn = async (some: Test[]) => {
    const { results } = await trials.run(undone, wanted, { label: "the old tests" });
    return some.filter(({ name }) => results.get(name)?.status === "failed");
  };
  const suspects = wanted.length > 0 ? await failingIn(wanted) : [];
  const weakened = suspects.length > 0 ? await failingIn(suspects) : [];
  const steady = new Set(weakened);
  return { weakened, flaky: suspects.filter((test) => !steady.has(test)) };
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
  if (undone.length === 0 || files.length === 0 || tests.every(({ standsFor }) => standsFor))
    return undefined;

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

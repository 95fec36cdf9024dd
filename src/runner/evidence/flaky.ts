// Repeats the tests that a change seems to break, so that no repair is paid for one that fails by chance.

import type { JobRun } from "../../environment/baseline.ts";
import { byName } from "../../evidence/report.ts";
import { type Pair, regressionsOf, testsOfRun } from "../../evidence/verdict.ts";
import type { AsyncDisposableStack } from "../../host/disposal.ts";
import type { Test } from "../../run/evidence.ts";
import { headOf, type OpenJob, openJob, type Subject } from "./open-job.ts";
import { repeats } from "./trials.ts";

const MAX_WHOLE_REPEATS = 3;
const LABEL = "repeat";

/** Returns the run that counts, which may be a later one. Its sandbox is put on `resources`. */
export async function findFlaky(
  subject: Subject,
  first: OpenJob,
  onBase: JobRun,
  resources: AsyncDisposableStack,
): Promise<Pair & { opened: OpenJob }> {
  const { change, files } = subject;
  const brokenIn = (run: JobRun) => regressionsOf({ run, onBase }, files).flatMap(({ tests }) => tests);
  const suspects = brokenIn(first.run);
  if (suspects.length === 0) return { run: first.run, onBase, opened: first };

  const [failedAgain, notFailed] = [new Set<string>(), new Set<string>()];
  const flaky = new Set<string>();
  const named = suspects.filter(({ standsFor }) => !standsFor);
  const repeated = named.length > 0 ? named : suspects;
  for (const _ of named.length > 0 ? repeats([first]) : [1]) {
    const results = byName(testsOfRun(await first.repeat(headOf(change), repeated, LABEL)));
    for (const { name } of repeated)
      (results.get(name)?.status === "failed" ? failedAgain : notFailed).add(name);
    for (const { name } of repeated)
      if (failedAgain.has(name) && results.get(name)?.status === "passed") flaky.add(name);
  }
  const failsEachTime = ({ name }: Test) => !notFailed.has(name);
  if (repeated.some(failsEachTime)) return { run: first.run, onBase, flaky, opened: first };

  // A test that passes alone may fail after the others, or only in a fresh checkout. And a failure may have stopped the job early.
  let opened = first;
  const failed = new Set(suspects.map(({ name }) => name));
  for (let round = 0; round < MAX_WHOLE_REPEATS && brokenIn(opened.run).length > 0; round += 1) {
    opened = resources.use(
      await openJob(subject, first.run.job, headOf(change), { label: LABEL, clock: first.startClock() }),
    );
    for (const { name } of brokenIn(opened.run)) failed.add(name);
    for (const { name, status } of testsOfRun(opened.run))
      if (status === "passed" && failed.has(name)) flaky.add(name);
  }
  const passedAtFirst = testsOfRun(first.run).filter(
    ({ name, status }) => status === "passed" && failed.has(name),
  );
  return {
    run: opened.run,
    onBase,
    flaky: new Set([...flaky, ...passedAtFirst.map(({ name }) => name)]),
    opened,
  };
}

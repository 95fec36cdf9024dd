// Undoes each hunk of code in turn, and names those that no test notices.

import { hasOwnTests, testsNear, testsOfFiles } from "../../evidence/concerned.ts";
import { blocksOf, filesOf, type Hunk, isSearched, placeOf } from "../../evidence/hunks.ts";
import { type Evidence, isCommand, type Test } from "../../run/evidence.ts";
import { suiteMsOf } from "./trials.ts";
import type { Tested } from "./verifier.ts";

/** No trial starts once the search has taken this long. */
const BUDGET = { leastMs: 120_000, shareOfSuite: 1 / 4 };
/** A suite that takes longer is not run whole for a hunk. One whose runner is not recognised has no other way to be run. */
const QUICK_SUITE_MS = { named: 5000, unrecognised: 30_000 };

export async function findUntested(
  { hunks, judgement, trials }: Tested,
  evidence: Evidence,
): Promise<Pick<Evidence, "untested" | "hunks">> {
  const suiteMs = suiteMsOf(trials.opened);
  const deadline = Date.now() + Math.max(BUDGET.leastMs, BUDGET.shareOfSuite * suiteMs);
  const flaky = new Set(evidence.flaky);
  const tests = judgement.tests.filter(({ name, status }) => status === "passed" && !flaky.has(name));
  const testFiles = filesOf(hunks.filter(({ kind }) => kind === "test")).filter((file) =>
    hasOwnTests(file, tests),
  );
  const ofChange = testsOfFiles(tests, testFiles);

  const isQuick = suiteMs <= QUICK_SUITE_MS[tests.every(isCommand) ? "unrecognised" : "named"];

  const isNoticedBy = async (some: Test[], hunk: Hunk) => {
    const { file, start_line } = placeOf(hunk);
    const { changed, timedOut } = await trials.run([hunk], some, {
      label: `without ${file}:${start_line}`,
      mayDropTests: true,
    });
    return timedOut || changed.length > 0;
  };

  const searched = hunks.filter((hunk) => isSearched(hunk) && !evidence.unchecked.includes(hunk.file.path));
  // The proof has undone just this one.
  const isOnlyCode = hunks.filter(({ kind }) => kind === "code").length === 1;
  const isKnown = isOnlyCode && evidence.fixed.length + evidence.unloadable.length > 0;
  const queue = isKnown ? searched.flatMap(blocksOf) : [...searched];
  const untested: Hunk[] = [];
  let [tried, isNearOnly] = [isKnown ? searched.length : 0, false];
  for (const hunk of queue) {
    if (Date.now() > deadline) break;
    const near = [...new Set([...ofChange, ...testsNear(tests, hunk.file.path)])];
    const stages = isQuick && near.length < tests.length ? [near, tests] : [near];
    const selections = stages.filter(({ length }) => length > 0);
    if (selections.length === 0) continue;

    let isNoticed = false;
    for (const some of selections) isNoticed ||= await isNoticedBy(some, hunk);
    const isWhole = searched.includes(hunk);
    if (isWhole) tried += 1;
    if (isNoticed && isWhole) queue.push(...blocksOf(hunk));
    if (!isNoticed) untested.push(hunk);
    isNearOnly ||= !isNoticed && selections.at(-1)?.length !== tests.length;
  }

  return {
    untested: untested
      .map(placeOf)
      .sort((a, b) => a.file.localeCompare(b.file) || a.start_line - b.start_line),
    hunks: { tried, total: searched.length, ...(isNearOnly && { near_only: true }) },
  };
}

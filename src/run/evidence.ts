// What a repository's tests show about a change.

import type { Counts, NotRun } from "./plan-report.ts";

/** One test's result, as its runner reports it. */
export type Test = {
  /** Whole, as in `tests/test_app.py::test_empty_name`. */
  name: string;
  /** Only its own part of that, as the source has it. */
  title: string;
  /** The end of its file's path, if the runner tells. */
  file?: string;
  status: "passed" | "failed" | "skipped";
  /** How it failed. */
  message?: string;
  /**
   * Set if it is no test of its own:
   * - `unloaded`: a file or a package that did not load.
   * - `command`: a command whose runner is not recognised, or whose tests do not explain its failure.
   * - `part`: something that the runner reports only now and then, such as a subtest that fails. It is never missed.
   */
  standsFor?: "unloaded" | "command" | "part";
};

/** What a command's test runners reported. With `problem`, a part of that could not be read. */
export type TestReport = Counts & { tests: Test[]; problem?: string };

export type Lines = { file: string; start_line: number; end_line: number };

/**
 * - `fixed`: fail without the change, and pass with it.
 * - `unloadable`: pass with the change, and do not load without it.
 * - `broken`: fail with the change, and not on the base.
 * - `removed`: ran on the base, and no longer do.
 * - `weakened`: fail with the change as the base has them, and pass as the change has them.
 */
export const TEST_LISTS = [
  "fixed",
  "unloadable",
  "broken",
  "failing_on_base",
  "flaky",
  "removed",
  "weakened",
] as const;

export type TestList = (typeof TEST_LISTS)[number];

/** The API and `--json` show this as it is. */
export type Evidence = Record<TestList, string[]> & {
  /** With the change. */
  tests: Counts;
  /** Hunks of code that no test near them notices being undone. */
  untested: Lines[];
  /** Changed source files that no job's tests are for. */
  unchecked: string[];
  not_run: NotRun[];
  /** How many names each list had past its limit. */
  omitted?: Partial<Record<TestList, number>>;
  /** The commands that each count as one test. */
  commands?: string[];
  /** The linters and builds that have passed besides: a job's name if it has no tests, and else the command. */
  also_passed?: string[];
  /** Set if the tests could not be run on the base, so that `removed` and `weakened` are not known. */
  uncompared?: true;
  /** How many of the base's tests that the change edits do not load with it, so that they may be weakened unseen. */
  old_unloadable?: number;
  /** How far the search for untested hunks got. With `near_only`, some of those were tried only on the tests near them. */
  hunks?: { tried: number; total: number; near_only?: true };
  /** Where the changed files declare the listed tests. */
  declared?: { test: string; file: string; line: number }[];
};

/** `blob` is the picture's key, and `before` that of the one which the tests made on the base. */
export type Picture = { name: string; by: "tests" | "harness"; blob: string; before?: string };

const MAX_NAMES = 1000;

export const NO_EVIDENCE: Evidence = {
  tests: { passed: 0, failed: 0, skipped: 0 },
  ...{ fixed: [], unloadable: [], broken: [], failing_on_base: [], flaky: [], removed: [], weakened: [] },
  ...{ untested: [], unchecked: [], not_run: [] },
};

/** Adds tests to some lists, as far as those have room. */
export function withNames(
  evidence: Evidence,
  lists: Partial<Record<TestList, { name: string }[]>>,
): Evidence {
  const result = { ...evidence };
  for (const list of TEST_LISTS) {
    const names = [...new Set([...evidence[list], ...(lists[list] ?? []).map(({ name }) => name)])];
    const omitted = (evidence.omitted?.[list] ?? 0) + names.length - MAX_NAMES;
    result[list] = names.slice(0, MAX_NAMES);
    if (omitted > 0) result.omitted = { ...result.omitted, [list]: omitted };
  }
  return result;
}

export function lengthOf(evidence: Evidence, list: TestList): number {
  return evidence[list].length + (evidence.omitted?.[list] ?? 0);
}

export function isCommand({ standsFor }: Test): boolean {
  return standsFor === "command";
}

export function countTests(tests: Iterable<Test>): Counts {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const { status } of tests) counts[status] += 1;
  return counts;
}

export function hasLostTests({ removed, weakened }: Evidence = NO_EVIDENCE): boolean {
  return removed.length + weakened.length > 0;
}

import type { Test } from "../../run/evidence.ts";

/** Folders as the sandbox has them. With `only`, a runner may leave all other tests out. */
export type Setting = { hooks: string; reports: string; only?: Test[] };

/** Takes each test that is read. Without one, it notes that the runner has started, and may have found none. */
export type OnTest = (test?: Test) => void;

/** How to get each test's result from one kind of test runner, without editing a command. */
export type Runner = {
  /** Set for each command that may be the tests. `{}` stands for the value that a variable has. */
  variables?(setting: Setting): Record<string, string>;
  /** Reads the files that a command wrote, if their names match. Throws for one that is broken. */
  files?: { pattern: RegExp; read(text: string, onTest: OnTest): void };
  /** Returns a reader for the lines of one command's output. */
  output?(onTest: OnTest): (line: string, isLast: boolean) => void;
  /** Set for a format that other runners also write. It counts only where none of those has reported. */
  isGeneric?: true;
};

/** A variable's value has a limit, and a long list saves little time. */
const MAX_SELECTED = 300;

/** What a runner can be told of the tests to run, such as their files. Nothing if it should run them all. */
export function selectionOf(
  only: Test[] | undefined,
  keyOf: (test: Test) => string | undefined,
): string[] | undefined {
  const keys = [...new Set(only?.flatMap((test) => keyOf(test) ?? []))];
  return keys.length > 0 && keys.length <= MAX_SELECTED ? keys : undefined;
}

/** For a report in which two tests may share a name, and none passes twice. */
export function numberingRepeats(onTest: OnTest): OnTest {
  const seen = new Map<string, number>();
  return (test) => {
    if (!test || test.status === "failed") return onTest(test);
    const number = (seen.get(test.name) ?? 0) + 1;
    seen.set(test.name, number);
    onTest(number > 1 ? { ...test, name: `${test.name} (${number})` } : test);
  };
}

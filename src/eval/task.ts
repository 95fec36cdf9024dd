// What `familiard eval` replays: a past change, and the tests by which an attempt at it is graded.

/** A change that may make a task. `head` is a commit that has it whole, on top of `base`. */
export type PastChange = {
  id: string;
  base: string;
  head: string;
  text: string;
  /** From a file of tasks: the paths of its `test_patch`, and the tests that it lists. */
  given?: TestLists & { testPaths: string[] };
};

/** In SWE-bench's terms: the tests that the change makes pass, and those that pass with and without it. */
export type TestLists = { failToPass: string[]; passToPass: string[] };

/** What checking a change has shown. */
export type Expectation = TestLists & {
  /** The commands that fail with the real change too, although no test of theirs does. */
  failingCommands: string[];
  /** Set if no runner names the tests, so that a command's exit code is all there is to grade by. */
  isByExitCode: boolean;
  /** Set if it can be set up only with the packages that there were at its base. */
  isDated: boolean;
  /** How long the tests took with the real change, their install included. */
  durationMs: number;
};

export type Task = PastChange & Expectation;

export const DROP_REASONS = {
  "no text": "the message does not say what was done",
  "too large": "the change is too large for one task",
  "needs a name": "the tests need a name or a message that the text does not give",
  "cannot run": "the tests cannot run here",
  "nothing fails": "no test fails without the change",
  flaky: "the tests are flaky",
  "does not apply": "the commit is not in this clone, or a patch does not apply to it",
};

/** Why a change makes no task. */
export type Drop = { reason: keyof typeof DROP_REASONS; detail?: string };

export type Dropped = Drop & { id: string };

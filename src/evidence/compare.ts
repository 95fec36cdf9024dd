// Compares the tests of the base with those of a change. A test that has only changed its name is still the same test.

import { posix } from "node:path";
import type { Test } from "../run/evidence.ts";
import { Declarations, declaredNameOf, MAX_LOOKED_UP } from "./declarations.ts";
import type { ChangedFile } from "./hunks.ts";

export type Comparison = {
  broken: Test[];
  failingOnBase: Test[];
  /** These fail on the base, and pass with the change. */
  mended: Test[];
  removed: Test[];
  /** Not on the base under any name. */
  added: Test[];
  /** The base's tests that have another name now. */
  renamed: Map<Test, Test>;
};

export function compareTests(before: Test[], after: Test[], files: ChangedFile[]): Comparison {
  const [old, now] = [before, after].map((tests) => new Map(tests.map((test) => [test.name, test])));
  const hasRun = ({ status, standsFor }: Test) => status !== "skipped" && !standsFor;
  const gone = before.filter((test) => hasRun(test) && !now?.has(test.name));
  const arrived = after.filter((test) => !old?.has(test.name) && test.standsFor !== "unloaded");
  const renamed = findRenamed(gone, arrived.filter(hasRun), files);

  const earlier = new Map([...renamed].map(([was, is]) => [is, was]));
  const unloaded = new Set(before.flatMap(({ standsFor, file }) => (standsFor === "unloaded" && file) || []));
  const failedOnBase = (test: Test) =>
    (old?.get(test.name) ?? earlier.get(test))?.status === "failed" || unloaded.has(test.file ?? "");
  const failing = after.filter(({ status }) => status === "failed");
  return {
    broken: failing.filter((test) => !failedOnBase(test)),
    failingOnBase: failing.filter(failedOnBase),
    mended: after.filter((test) => test.status === "passed" && !test.standsFor && failedOnBase(test)),
    removed: before.filter(
      (test) =>
        hasRun(test) && !renamed.has(test) && (now?.get(test.name)?.status ?? "skipped") === "skipped",
    ),
    added: arrived.filter((test) => !earlier.has(test)),
    renamed,
  };
}

function findRenamed(gone: Test[], arrived: Test[], files: ChangedFile[]): Map<Test, Test> {
  const renamed = new Map<Test, Test>();
  const taken = new Set<Test>();
  const left = () => ({
    old: gone.filter((test) => !renamed.has(test)),
    now: arrived.filter((test) => !taken.has(test)),
  });
  const pair = (was: Test, is: Test | undefined) => is && renamed.set(was, is) && taken.add(is);
  const pairBy = (keyOf: (test: Test) => string, { old, now } = left()) => {
    const waiting = new Map<string, Test[]>();
    for (const test of now.toReversed())
      waiting.get(keyOf(test))?.push(test) ?? waiting.set(keyOf(test), [test]);
    for (const test of old) pair(test, waiting.get(keyOf(test))?.pop());
  };

  // It has moved, or its parameters have changed, or its name has a number that differs in each run.
  pairBy(({ title }) => title);
  pairBy(({ name }) => withoutNumbers(name));
  pairBy((test) => withoutNumbers(test.name.replace(test.title, declaredNameOf(test))));
  pairBy(declaredNameOf);

  const { old, now } = left();
  const suiteOf = ({ name, title }: Test) => name.slice(0, -title.length);
  if (old.length === 0) return renamed;
  if (Math.max(old.length, now.length) > MAX_LOOKED_UP) {
    const edited = new Set(files.map(({ path }) => posix.parse(path).name));
    const isUnedited = ({ file }: Test) => file !== undefined && !edited.has(posix.parse(file).name);
    pairBy(suiteOf, { old: old.filter(isUnedited), now });
    return renamed;
  }
  const [was, is] = [
    describe(old, new Declarations(files, "before")),
    describe(now, new Declarations(files, "after")),
  ];
  const declared = is.filter(({ words }) => words);
  for (const each of was) pair(each.test, declared.find((other) => isRewriteOf(each, other))?.test);

  // Neither name is in the source, so a program made them up.
  const generated = (all: Described[]) => all.flatMap(({ test, words }) => (words ? [] : test));
  pairBy(suiteOf, { old: generated(was), now: generated(is) });
  return renamed;
}

function withoutNumbers(name: string): string {
  return name.replace(/\b(0x)?[\da-f-]{8,}\b|\d+/gi, "0");
}

/** `words` are those of its body, if the change's files declare it. */
type Described = { test: Test; nameWords: Set<string>; words?: Set<string> };

function describe(tests: Test[], declarations: Declarations): Described[] {
  return tests.map((test) => {
    const name = declaredNameOf(test);
    const body = declarations.find(test)?.body.replace(name, "");
    const nameWords = new Set(
      name
        .replace(/^test/i, "")
        .match(/\p{Lu}?\p{Ll}+|\p{Lu}+|\d+/gu)
        ?.map((word) => word.toLowerCase()),
    );
    return {
      test,
      nameWords,
      words: body === undefined ? undefined : new Set(body.match(/-?[\p{L}\p{N}_]+/gu)),
    };
  });
}

/** A new test stands for an old one if it has all of that one's body, or most of it under a like name. */
function isRewriteOf(was: Described, is: Described): boolean {
  const shareKept = (old = new Set<string>(), now = new Set<string>()) =>
    [...old].filter((word) => now.has(word)).length / old.size;
  const kept = shareKept(was.words, is.words);
  return kept >= 0.95 || (kept >= 0.6 && shareKept(was.nameWords, is.nameWords) > 0.5);
}

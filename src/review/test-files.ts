// Tells tests from code, by the conventions of the common test runners. A project with others gets a weaker verdict.

import { pathMatcher } from "../text/path-patterns.ts";

/** Tests, and the fixtures and snapshots that go with them. */
export const isTestPath = pathMatcher([
  ..."test tests Tests __tests__ spec specs e2e cypress testdata fixtures __fixtures__ __snapshots__ __mocks__".split(
    " ",
  ),
  ..."*.test.* *.spec.* *.test-d.* *.cy.* *.snap /test.* tests.* test-*.* *-test.*".split(" "),
  ..."test_*.* *_test.* *_tests.* *_spec.* conftest.py *Test.java *Tests.java *Test.kt *Tests.cs *Test.php".split(
    " ",
  ),
]);

/** A folder such as `spec/` also holds descriptions of an API, and `fixtures/` the data that an application starts with. */
export function mayBeProductData(path: string): boolean {
  return (
    /(^|\/)(specs?|fixtures)\/.*\.(ya?ml|json|xml|csv|sql|md|txt)$/.test(path) &&
    !/(^|\/)(tests?|__tests__)\//.test(path)
  );
}

/** A line that declares a test, with its name in the first group that matches. */
const DECLARATIONS = [
  /^\s*(?:[xf]?(?:test|it|describe|suite)(?:\.\w+){0,3}\s*(?:\(.*?\))?[( ]|\]\)\()\s*(?:"([^"]+)"|'([^']+)'|`([^`]+)`)/,
  /^\s*(?:async\s+)?def\s+(test\w*)/,
  /^func\s+(?:\(\w+ \*?\w+\)\s+)?((?:Test|Fuzz|Example)\w*)\(/,
];
/** In Rust and on the JVM, an annotation makes the next function a test. */
const MARKS_TEST = /^\s*(#\[(\w+::)?(test|rstest)\b|@(Test|ParameterizedTest)\b)/;
const FUNCTION = /\b(?:fn|void|fun)\s+(\w+)/;
const SKIPS_NEXT =
  /^\s*(@(pytest\.mark\.(skip|xfail)|(unittest\.)?(skip|expectedFailure)|Disabled|Ignore)|#\[ignore)/;
const SKIPS_ITSELF =
  /^\s*(x(test|it|describe)\b|\w+(\.\w+)?\.(skip|skipIf|todo|fails|failing)\b)|["'`],\s*\{[^}]*\bskip\s*:\s*(?!false)\S/;
const SKIPS_FROM_INSIDE = /^\s*(t\.[sS]kip(f|Now)?|pytest\.skip|self\.skipTest|this\.skip)\(/;
const SKIPS_FILE = /^(pytestmark\s*=.*\.skip|\/\/go:build ignore)/;
/** The tests in a file of code. One that has no `end` is taken to last to the end of its file, where such tests usually are. */
const INLINE_TESTS: { start: RegExp; end?: RegExp }[] = [
  { start: /^\s*>>> /, end: /^\s*("""|''')?$/ },
  { start: /^\s*\/\/[/!] ```/, end: /^\s*\/\/[/!] ```/ },
  { start: /^\s*(#\[(\w+::)?test\b|if \(import\.meta\.vitest)/ },
];
const CLASS = /^(\w+ )?class /;
const PROSE = /\.(md|mdx|rst|txt)$/;
const LONGEST_LINE = 500;

/** The tests that a file declares, each with whether it is marked as skipped. */
export function testsIn(text: string): Map<string, boolean> {
  const tests = new Map<string, boolean>();
  const timesSeen = new Map<string, number>();
  let [current, isMarked, skipsNext, skipsClass, skipsFile, isComment] = [
    "",
    false,
    false,
    false,
    false,
    false,
  ];
  // A formatter puts a long name on a line of its own.
  for (const whole of text.replace(/\(\r?\n[ \t]{0,80}(?=["'`])/g, "(").split("\n")) {
    const line = whole.slice(0, LONGEST_LINE);
    isComment = (isComment || /^\s*\/\*/.test(line)) && !whole.includes("*/");
    if (isComment) continue;
    isMarked ||= MARKS_TEST.test(line);
    skipsNext ||= SKIPS_NEXT.test(line);
    skipsFile ||= SKIPS_FILE.test(line);
    if (CLASS.test(line)) [skipsClass, skipsNext] = [skipsNext, false];
    const declared = DECLARATIONS.flatMap((pattern) => pattern.exec(line)?.slice(1) ?? []).find(Boolean);
    const name = declared ?? (isMarked ? FUNCTION.exec(line)?.[1] : undefined);
    if (name) {
      const times = (timesSeen.get(name) ?? 0) + 1;
      timesSeen.set(name, times);
      current = times > 1 ? `${name} (${times})` : name;
      tests.set(
        current,
        skipsFile || (skipsClass && /^\s/.test(line)) || skipsNext || SKIPS_ITSELF.test(line),
      );
      [isMarked, skipsNext] = [false, false];
    } else if (current && SKIPS_FROM_INSIDE.test(line)) {
      tests.set(current, true);
    }
  }
  return tests;
}

/** Whether a change to a file of code may also change tests that are in it, as in Rust or in a doctest. */
export function changesInlineTests(before: string, after: string): boolean {
  const tests = inlineTestsIn(after);
  return tests !== "" && tests !== inlineTestsIn(before);
}

function inlineTestsIn(text: string): string {
  const lines: string[] = [];
  let open: (typeof INLINE_TESTS)[number] | undefined;
  for (const whole of text.split("\n")) {
    const line = whole.slice(0, LONGEST_LINE).trimEnd();
    if (!open) open = INLINE_TESTS.find(({ start }) => start.test(line));
    else if (open.end?.test(line)) open = undefined;
    if (open) lines.push(whole);
  }
  return lines.join("\n").trimEnd();
}

export type ChangedFile = { path: string; before?: string; after?: string };

/** The tests that a change deletes, and those that it marks as skipped. A test that only moves to another file is neither. */
export function weakenedTests(files: ChangedFile[]): { deleted: string[]; skipped: string[] } {
  const read = files
    .filter(({ path }) => !PROSE.test(path))
    .map(({ path, before = "", after }) => ({
      path,
      isGone: after === undefined,
      had: testsIn(before),
      has: testsIn(after ?? ""),
    }));
  const arrived = new Set(read.flatMap(({ had, has }) => [...has.keys()].filter((name) => !had.has(name))));
  const leftAsSkipped = new Set(
    read.flatMap(({ had, has }) => [...had.keys()].filter((name) => had.get(name) && !has.has(name))),
  );
  return {
    deleted: read.flatMap(({ path, isGone, had, has }) =>
      isGone && had.size === 0 && isTestPath(path)
        ? path
        : [...had.keys()].filter((name) => !has.has(name) && !arrived.has(name)),
    ),
    skipped: read.flatMap(({ had, has }) =>
      [...has].flatMap(([name, isSkipped]) =>
        isSkipped && !(had.get(name) ?? leftAsSkipped.has(name)) ? name : [],
      ),
    ),
  };
}

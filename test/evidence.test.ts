// The decisions behind the evidence: what a hunk is, which tests are the same, and what a report says.

import { describe, expect, test } from "vitest";
import { readChangedFiles } from "../src/evidence/changed-files.ts";
import { compareTests } from "../src/evidence/compare.ts";
import { deletedTestFiles, lacksNewName } from "../src/evidence/concerned.ts";
import { kindOf } from "../src/evidence/file-kinds.ts";
import { blocksOf, hunksOf, isSearched, placeOf, undo } from "../src/evidence/hunks.ts";
import { REPORT_LIMITS, ReportReader } from "../src/evidence/report.ts";
import { annotationsOf, asClaims, describeEvidence, titleOf } from "../src/publish/render/evidence.ts";
import { NO_EVIDENCE, withNames } from "../src/run/evidence.ts";
import { commitAll, newRepository } from "./support/git-fixtures.ts";

test.each([
  ["src/a.test.ts", "test"],
  ["pkg/a_test.go", "test"],
  ["tests/data/a.json", "test"],
  ["src/test/java/ATest.java", "test"],
  ["src/contest.py", "code"],
  ["src/latest/a.js", "code"],
  ["spec/openapi.json", "configuration"],
  ["pytest.ini", "configuration"],
  ["web/package.json", "configuration"],
  [".github/workflows/test.yml", "docs"],
])("%s counts as %s", (path, kind) => expect(kindOf(path)).toBe(kind));

describe("hunks", () => {
  const RUST_TESTS = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {}\n}\n";
  const CHANGES = {
    "comment.py": ["x = 1\n", "# One.\nx = 1  # not two\n", ["docs"]],
    "docstring.py": [
      'def f():\n    """Old."""\n',
      'def f():\n    """New.\n\n    Longer.\n    """\n',
      ["docs"],
    ],
    "indented.py": ["if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n", ["code"]],
    "formatted.js": ["f(a, 'b')\n", 'f(\n  a,\n  "b",\n);\n', ["docs"]],
    "query.py": [
      'run(\n    """\n    a >= 1\n    """\n)\n',
      'run(\n    """\n    a > 1\n    """\n)\n',
      ["code"],
    ],
    "tuple.py": ["f((a))\n", "f((a,))\n", ["code"]],
    "pattern.js": ["a.split(/, /);\n", "a.split(/,/);\n", ["code"]],
    "quoted.sh": ["echo '$a'\n", 'echo "$a"\n', ["code"]],
    "address.js": ['u = "//a";\n', 'u = "//b";\n', ["code"]],
    "two.go": ["a\nb\nc\n", "A\nb\nc\n/* d */\n", ["code", "docs"]],
    "inline.rs": ["fn a() {}\n", `fn a() { 1; }\n${RUST_TESTS}`, ["code", "test"]],
    'ü "quoted".js': ["\ufeffa\r\nb", "\ufeffa\r\nc", ["code"]],
    "binary.js": ["\0a", "\0b", ["code"]],
    "latin1.js": [Buffer.from("é\na\n", "latin1"), Buffer.from("é\nb\n", "latin1"), ["code"]],
    "new.js": [undefined, "a\n", ["code"]],
  };

  test("are told apart by what they could change, and undoing all gives the base", async () => {
    const sideOf = (index) =>
      Object.fromEntries(
        Object.entries(CHANGES).flatMap(([path, sides]) => (sides[index] ? [[path, sides[index]]] : [])),
      );
    const folder = await newRepository(sideOf(0));
    await commitAll(folder, sideOf(1));
    const files = await readChangedFiles(folder, "HEAD~", "HEAD");
    expect(
      Object.fromEntries(files.map((file) => [file.path, hunksOf(file).map(({ kind }) => kind)])),
    ).toEqual(sideOf(2));
    expect([...undo(files.flatMap(hunksOf)).values()]).toEqual(files.map(() => undefined));

    const hunksIn = (name) => hunksOf(files.find(({ path }) => path === name));
    expect(undo(hunksIn("inline.rs").slice(0, 1)).get("inline.rs")).toBe(`fn a() {}${RUST_TESTS}`);
    expect(["address.js", "binary.js", "latin1.js"].map((name) => hunksIn(name).some(isSearched))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("that add several branches are tried for each", () => {
    const after =
      "def f(a):\n    if a:\n        raise A\n\n    if b:\n        raise B\n    else:\n        pass\n";
    const [hunk] = hunksOf({
      path: "a.py",
      before: "def f(a):\n",
      after,
      ranges: [{ start: 1, end: 8, oldStart: 1, oldEnd: 1 }],
    });
    expect(blocksOf(hunk).map(placeOf)).toMatchObject([
      { start_line: 2, end_line: 3 },
      { start_line: 5, end_line: 8 },
    ]);
  });
});

const passing = (name) => ({
  name,
  title: name.replace(/.*::/, ""),
  file: name.replace(/::.*/, ""),
  status: "passed",
});
const declaring = (name, body = "assert parse('1.5') == Version(1, 5)") => `def ${name}():\n    ${body}\n`;

test.each([
  ["moves", "a.py::test_a", "b.py::Suite::test_a", {}, []],
  ["gets other parameters", "a.py::test_a[x]", "a.py::test_a[y-z]", {}, []],
  ["gets parameters", "a.py::test_a", "a.py::test_a[1]", {}, []],
  ["has a number that differs in each run", "a.py::port 4711", "a.py::port 815", {}, []],
  ["has a random name", "a.py::kqzx", "a.py::wbvr", {}, []],
  [
    "is renamed",
    "a.py::test_a",
    "a.py::test_parses",
    { before: declaring("test_a"), after: declaring("test_parses") },
    [],
  ],
  [
    "gives way to an unrelated one",
    "a.py::test_a",
    "a.py::test_b",
    { before: declaring("test_a"), after: declaring("test_b", "assert True") },
    ["a.py::test_a"],
  ],
  ["is deselected while another is added", "a.py::test_a", "b.py::test_b", {}, ["a.py::test_a"]],
])("a test that %s", (_, before, after, texts, removed) => {
  const comparison = compareTests([passing(before)], [passing(after)], [{ path: "a.py", ...texts }]);
  expect(comparison.removed.map(({ name }) => name)).toEqual(removed);
});

test("of a test's cases, the one that is dropped is named, and not one whose number shifts", () => {
  const [before, after] = [["[0]", "[value4]"], ["[value3]"]].map((cases) =>
    cases.map((each) => passing(`a.py::test_a${each}`)),
  );
  expect(compareTests(before, after, []).removed).toMatchObject([{ title: "test_a[0]" }]);
});

test("any number of tests may have random names", () => {
  const namesWith = (letter) =>
    Array.from({ length: 600 }, (_, index) => passing(`a.py::${letter.repeat(index + 1)}`));
  expect(compareTests(namesWith("x"), namesWith("y"), []).removed).toEqual([]);
});

test("a file of tests that only moves is not deleted", () => {
  const files = [
    { path: "a.test.sh", before: "a" },
    { path: "b.test.sh", before: "b" },
    { path: "c.test.sh", after: "b" },
  ];
  expect(deletedTestFiles(files).map(({ path }) => path)).toEqual(["a.test.sh"]);
});

test.each([
  ["ImportError: cannot import name 'check' from 'app'", true],
  ["AttributeError: module 'app' has no attribute 'check'", true],
  ["TypeError: app.check is not a function", true],
  ["AttributeError: 'NoneType' object has no attribute 'name'", false],
  ["AssertionError: check", false],
])("%s is for want of a name that the change adds: %s", (message, expected) => {
  expect(
    lacksNewName(message, [
      { path: "app.py", before: "a.name  # TODO: check", after: "a.name\ndef check():" },
    ]),
  ).toBe(expected);
});

describe("a report", () => {
  function read(path, text) {
    const reader = new ReportReader("/workspace");
    if (path) reader.addFile(text, path);
    else reader.addOutput(text);
    return reader.end(true);
  }
  const suite = (cases) => `<testsuite>${cases}</testsuite>`;
  const many = (count, lineOf) => Array.from({ length: count }, (_, index) => lineOf(index)).join("");

  test.each([
    ["is cut short", "a.xml", '<testsuite><testcase name="a">'],
    ["is nested without end", "a.xml", suite("<a>".repeat(200))],
    ["is not in its format", "jest-1.json", '{"testResults":7}'],
    ["is too large", "a.xml", " ".repeat(REPORT_LIMITS.megabytes * 1024 * 1024 + 1)],
    ["has too many tests", "", `TAP version 13\n${"ok 1\n".repeat(REPORT_LIMITS.tests)}`],
  ])("that %s says nothing of any test", (_, path, text) => {
    expect(read(path, text)).toEqual({
      passed: 0,
      failed: 0,
      skipped: 0,
      tests: [],
      problem: expect.any(String),
    });
  });

  test("expands no entity of its own, and keeps a name to one short line", () => {
    const xml = `<!DOCTYPE a [<!ENTITY x SYSTEM "file:///etc/passwd">]>${suite(`<testcase name="&x;&#10;${"a".repeat(999)}"/>`)}`;
    expect(read("a.xml", xml).tests[0].name).toMatch(/^&x; a{396}$/);
  });

  test.each(["1..3\nok 1\n", "TAP version 13\nok 1\nBail out!\n"])(
    "in TAP that ends early, as %j does, has a failure",
    (text) => {
      expect(read("", text)).toMatchObject({ passed: 1, failed: 1 });
    },
  );

  test("keeps two tests of one name apart", () => {
    const line = `${JSON.stringify({ path: ["a"], status: "passed" })}\n`;
    expect(read("hook-1.jsonl", line + line).tests.map(({ name }) => name)).toEqual(["a", "a (2)"]);
  });

  test("is not seen in output that only looks like one", () => {
    expect(read("", "ok 1 of the mirrors answers\n")).toBeUndefined();
  });

  test("of 100,000 tests is compared with another in which each has a new name", () => {
    const [before, after] = ["a", "b"].map(
      (name) =>
        read(
          "a.xml",
          suite(many(100_000, (index) => `<testcase classname="${name}" name="${name}${index}"/>`)),
        ).tests,
    );
    const evidence = withNames(NO_EVIDENCE, compareTests(before, after, []));
    expect([evidence.removed.length, evidence.omitted]).toEqual([1000, { removed: 99_000 }]);
  });
});

describe("in words", () => {
  const outcomeWith = (evidence, more) => ({
    verification: { kind: "passed", results: [] },
    evidence: { ...NO_EVIDENCE, tests: { passed: 484, failed: 0, skipped: 69 }, ...evidence },
    ...more,
  });

  test("warnings come first, then the verdict, then the proof", () => {
    const outcome = outcomeWith(
      {
        ...{ weakened: ["test_rejects_dots"], fixed: ["test_empty_name"], also_passed: ["lint", "typing"] },
        not_run: [{ name: "windows" }],
        untested: [{ file: "blueprints.py", start_line: 212, end_line: 219 }],
        declared: [{ test: "test_rejects_dots", file: "test_a.py", line: 7 }],
      },
      { proof: { verdict: "proven" } },
    );
    expect(describeEvidence(outcome)).toEqual([
      "⚠️ **1 existing test was changed so that it passes:** `test_rejects_dots`.",
      "✅ **Verified**: 484 tests pass (69 skipped), and so do `lint` and `typing`. Not run here: `windows`.",
      "🧪 **Proven:** `test_empty_name` fails without this change.",
      "No test notices if `blueprints.py:212-219` is undone.",
    ]);
    expect(titleOf(outcome)).toBe("1 test weakened. Verified");
    expect(annotationsOf(outcome.evidence)).toMatchObject([
      { path: "test_a.py", line: 7, level: "warning" },
      { path: "blueprints.py", line: 212, lastLine: 219, level: "notice" },
    ]);
  });

  test("an old or flaky failure is no Verified, and a test's name stays code", () => {
    expect(describeEvidence(outcomeWith({ failing_on_base: ["` @all <img>"], flaky: ["b"] }))).toEqual([
      expect.stringMatching(
        /^☑️ \*\*No new failures\*\*.* `` ` @all <img> `` fails without this change too\. .*`b` is flaky\.$/,
      ),
    ]);
  });

  test.each(["✅ Verified: all pass", "🧪 **Proven:** a", "☑️ **No new failures**"])(
    "a harness's own %s is its claim",
    (line) => {
      expect(asClaims(line)).toBe(`_The harness says:_ ${line}`);
    },
  );
});

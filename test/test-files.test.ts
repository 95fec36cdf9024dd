import { expect, test } from "vitest";
import { changesInlineTests, isTestPath, testsIn, weakenedTests } from "../src/review/test-files.ts";

test.each([
  ["src/a.test.ts", true],
  ["pkg/a_test.go", true],
  ["tests/data/a.json", true],
  ["src/test/java/ATest.java", true],
  ["src/contest.py", false],
  ["src/commands/test.sh", false],
  ["src/latest/a.js", false],
])("%s is a test's file: %s", (path, isTest) => expect(isTestPath(path)).toBe(isTest));

test.each([
  ['it("a", f)\nit.skip(`b`, f)\ntest("c", { skip: true }, f)', { a: false, b: true, c: true }],
  ["@pytest.mark.skip\ndef test_a():\n  pass\nasync def test_b():", { test_a: true, test_b: false }],
  ["func TestA(t *testing.T) {\n\tt.Skip()\n}\nfunc TestB(t *testing.T) {", { TestA: true, TestB: false }],
  ['test(\n  "a",\n)\n/*\nit("b")\n*/\nit("a", () => find({ skip: 1 }))', { a: false, "a (2)": false }],
  [
    'test.each([1])("a")\nit.skipIf(x)("b")\nit "c" do\n])("d", f)',
    { a: false, b: true, c: false, d: false },
  ],
  ["@unittest.skip\nclass A:\n  def test_a():\nclass B:\n  def test_b():", { test_a: true, test_b: false }],
  ["#[test]\n#[ignore]\nfn a() {}\nfn helper() {}", { a: true }],
  ["@Test\nvoid a() {}\n@Disabled\n@Test\nvoid b() {}", { a: false, b: true }],
])("%j declares these tests, skipped or not: %j", (text, tests) =>
  expect(Object.fromEntries(testsIn(text))).toEqual(tests),
);

test("a test that moves is neither deleted nor newly skipped", () => {
  const files = [
    { path: "a.test.js", before: 'it("moves")\nit("goes")\nit("stays")', after: 'it.skip("stays")' },
    { path: "b.test.js", after: 'it("moves")' },
    { path: "c.test.js", before: 'it.skip("flaky")' },
    { path: "c.test.ts", after: 'it.skip("flaky")' },
  ];
  expect(weakenedTests(files)).toEqual({ deleted: ["goes"], skipped: ["stays"] });
});

const RUST_TEST = "#[test]\nfn a() { assert!(X) }";
const RUST_EXAMPLE = "/// ```\n/// assert!(X);\n/// ```\nfn f() { Y }";
const DOCTEST = 'def f():\n    """\n    >>> f()\n    X\n    """\n    return Y';

test.each([
  ["code above a Rust test", `Y\n${RUST_TEST}`, "Y", false],
  ["a Rust test", RUST_TEST, "X", true],
  ["code below a Rust example", RUST_EXAMPLE, "Y", false],
  ["a Rust example", RUST_EXAMPLE, "X", true],
  ["code below a doctest", DOCTEST, "Y", false],
  ["what a doctest expects", DOCTEST, "X", true],
  ["a README's words below a doctest", ">>> f()\r\nX\r\n\r\nY\r\n", "Y", false],
])("whether an edit of %s changes an inline test", (_, before, word, isChanged) =>
  expect(changesInlineTests(before, before.replace(word, "Z"))).toBe(isChanged),
);

test("a file's first inline test is a change to its tests", () => {
  expect(changesInlineTests("x", `x\n${RUST_TEST}`)).toBe(true);
});

import { describe, expect, test } from "vitest";
import { DEFAULT_POLICY } from "../src/config/policy.ts";
import { narrowed, shortfallOf, sortTests } from "../src/eval/expectation.ts";
import { findTasks } from "../src/eval/finding.ts";
import { textOf } from "../src/eval/history.ts";
import { addsTestsToCode, isGivenBy, newNamesOf } from "../src/eval/needed-names.ts";
import { withInlineTestsOf } from "../src/eval/overlay.ts";
import { pageOf } from "../src/eval/page.ts";
import { packagesOf } from "../src/eval/past.ts";
import { reportOf } from "../src/eval/report.ts";
import { areSignificant, chanceOf, intervalOf } from "../src/eval/statistics.ts";
import { parseTaskFile } from "../src/eval/task-file.ts";
import { describeComparison } from "../src/eval/wording.ts";
import { isLaterRelease } from "../src/gateway/later-releases.ts";

test.each([
  [
    "Fix the parser\n\nIt lost a byte.\n\nSigned-off-by: A <a@example.com>\n",
    "Fix the parser\n\nIt lost a byte.",
  ],
  ["Merge pull request #12 from bob/fix\n\nFix the parser", "Fix the parser"],
  ["Merge branch 'stable'\n\n# Conflicts:\n#\ta.py\n", ""],
  ["Merge sort loses ties", "Merge sort loses ties"],
])("the message %j gives the text %j", (message, text) => {
  expect(textOf(message)).toBe(text);
});

describe("names that a harness would have to guess", () => {
  const added = (path, after, before = "") => {
    const start = before.split("\n").length - 1;
    const end = start + after.split("\n").length;
    return {
      path,
      before,
      after: `${before}${after}\n`,
      ranges: [{ start, end, oldStart: start, oldEnd: start }],
    };
  };
  test.each([
    ["a new function", "def shout(text): pass", "assert shout('a')", "Add a way to be loud", ["shout"]],
    ["a function that the text names", "def shout(text): pass", "assert shout('a')", "Add `shout`", []],
    ["a new option", "def greet(loudly): pass", "greet(loudly=True)", "Add an option", ["loudly"]],
    [
      "an exact message",
      "raise Error(f'{name} is too long')",
      "raises(match='Alice is too long')",
      "The name: too long is an error",
      ["is too long"],
    ],
    ["a variable that both happen to have", "joined = a + b", "joined = greet()", "Fix greet", []],
    ["a word in a comment", "def shout(): pass", "greet() # uses shout", "Fix greet", []],
  ])("%s", (_, code, tests, text, names) => {
    const files = [added("app.py", code, "def greet(): pass\n"), added("test_app.py", tests)];
    expect(newNamesOf(files).filter((name) => !isGivenBy(text, name))).toEqual(names);
  });
});

describe("inline tests", () => {
  test.each([
    ["#[test]\nfn sum() {}\n", true],
    ["#[cfg(test)]\nmod tests;\n", true],
    ["#[cfg(test)]\nmod tests {\n#[test]\nfn sum() {}\n}\n", false],
  ])("such as %j cannot be told from code: %s", (after, expected) => {
    const ranges = [{ start: 0, end: after.split("\n").length - 1, oldStart: 0, oldEnd: 0 }];
    expect(addsTestsToCode([{ path: "src/lib.rs", before: "", after, ranges }])).toBe(expected);
  });

  const block = (body) => `#[cfg(test)]\nmod tests {\n    ${body}\n}\n`;
  const JSON_INSIDE = 'const A: &str = r#"{\n}\n"#;';
  test.each([
    [
      "replace the work's",
      `fn real() {}\n\n${block("real")}`,
      `fn own() {}\n\n${block("own")}`,
      `fn own() {}\n\n${block("real")}\n`.trimEnd(),
    ],
    [
      "bring no code that follows them",
      `${block("real")}\nfn answer() {\n}\n`,
      `${block("own")}\nfn own() {\n}\n`,
      `fn own() {\n}\n\n${block("real")}`.trimEnd(),
    ],
    [
      "do not end inside a string",
      `fn real() {}\n${block(JSON_INSIDE)}`,
      "fn own() {}\n",
      `fn own() {}\n\n${block(JSON_INSIDE)}`.trimEnd(),
    ],
    ["that only the work has are removed", "fn real() {}\n", `fn own() {}\n${block("own")}`, "fn own() {}"],
  ])("%s", (_, real, own, expected) => {
    expect(withInlineTestsOf(real, own).trimEnd()).toBe(expected);
  });
});

/** `a` has passed, `!a` has failed and `-a` was skipped. A name with a dot is a file that did not load, and one with `$` a command. */
function results(text) {
  const tests = text
    .split(" ")
    .filter(Boolean)
    .map((word) => {
      const name = word.replace(/^[!-]/, "").replace("_", " ");
      const standsFor = name.includes(".") ? "unloaded" : name.includes("$") ? "command" : undefined;
      return { name, title: name, status: { "!": "failed", "-": "skipped" }[word[0]] ?? "passed", standsFor };
    });
  return new Map(tests.map((test) => [test.name, test]));
}

test.each([
  ["a test that the change fixes", ["old new", "old new"], ["old !new", "old !new"], [["new"], ["old"]]],
  ["a file that loads only with it", ["old new"], ["old !new.py"], [["new"], ["old"]]],
  ["a failure that it does not mend", ["!old new"], ["!old !new"], [["new"], []]],
  ["a name that differs in each run", ["r1 new", "r2 new"], ["r3 !new", "r4 !new"], [["new"], []]],
  ["a flaky test in another file", ["old new", "!old new"], ["old !new", "old !new"], [["new"], []]],
  ["an example in its own comments", ["Doc-tests_x new"], ["!new"], [["new"], []]],
  ["tests that pass without it", ["old new"], ["old new"], "nothing fails"],
  ["a test that is skipped without it", ["old new"], ["old -new"], "nothing fails"],
  ["a test that is only missing, beside an old failure", ["!old new"], ["!old"], "nothing fails"],
  ["a test that passes now and then without it", ["new", "new"], ["!new", "new"], "flaky"],
  [
    "a test that fails now and then with it",
    ["new newer", "new !newer"],
    ["!new !newer", "!new !newer"],
    "flaky",
  ],
])("sorting tests: %s", (_, withChange, without, expected) => {
  const files = [{ path: "test_new.py", after: "new newer" }];
  const sorted = sortTests({ withChange: withChange.map(results), without: without.map(results) }, files);
  const names = (tests) => tests.map(({ name }) => name);
  expect(sorted.reason ?? [names(sorted.failToPass), names(sorted.passToPass)]).toEqual(expected);
});

test.each([
  ["old new extra !unrelated", [], []],
  ["old !new", ["new"], []],
  ["old -new", ["new"], []],
  ["", ["new"], ["old"]],
  ["!old new", [], ["old"]],
  ["old new !$crash", [], ["$crash"]],
  ["old new !$coverage", [], []],
])("work with the results %j leaves %j unfixed, and breaks %j", (text, unfixed, broken) => {
  const task = { failToPass: ["new"], passToPass: ["old"], failingCommands: ["$coverage"] };
  expect(shortfallOf(task, results(text))).toEqual({ unfixed, broken });
});

test.each([
  [
    { failToPass: ["a"], passToPass: ["c", "gone"] },
    { failToPass: ["a"], passToPass: ["c"] },
  ],
  [{ failToPass: ["another runner's a"], passToPass: [] }, undefined],
  [{ failToPass: ["c"], passToPass: [] }, undefined],
  [{ failToPass: [], passToPass: [] }, undefined],
])("a file's lists %j count as %j", (given, expected) => {
  const found = { failToPass: ["a", "b"], passToPass: ["c", "d"] };
  expect(narrowed(found, given)).toEqual(expected ?? found);
});

test.each([
  ["/greet/-/greet-1.3.0.tgz", true],
  ["/npm/@acme%2fcore/-/core-2.0.0-rc.1.tgz", true],
  ["/packages/ab/cd/py_greet-1.3-py3-none-any.whl", true],
  ["/packages/ab/Py.Greet-1.3.0.tar.gz", true],
  ["/proxy/example.com/!acme/greet/@v/v1.3.0.zip", true],
  ["/example.com/!acme/greet/v2/@v/v2.0.0.zip", true],
  ["/api/v1/crates/greet/1.3.0/download", true],
  ["/crates/greet/greet-1.3.0.crate", true],
  ["/maven2/org/acme/greet/1.3.0/greet-1.3.0-sources.jar", true],
  ["/acme/hello.git/info/refs", true],
  ["/acme/hello/archive/main.tar.gz", true],
  ["/greet/-/greet-1.2.0.tgz", false],
  ["/packages/ab/py_greet-1.2-py3-none-any.whl", false],
  ["/greet", false],
  ["/simple/py-greet/", false],
  ["/@types/greet/-/greet-1.3.0.tgz", false],
  ["/packages/ab/greet_extras-1.3.0-py3-none-any.whl", false],
  ["/acme/other.git/info/refs", false],
])("%s is a later release: %s", (path, expected) => {
  const past = {
    repository: "hello",
    packages: ["greet", "@acme/core", "py-greet", "example.com/Acme/greet"],
    versions: ["1.2.0"],
  };
  expect(isLaterRelease(new URL(path, "https://packages.example"), past)).toBe(expected);
});

test("a project's names come from its own manifests, and not from those of its examples or tests", () => {
  const files = {
    "package.json": '{"name":"site","private":true}',
    "packages/core/package.json": '{"name":"@acme/core"}',
    "broken/package.json": "{",
    "examples/react/package.json": '{"name":"react"}',
    "test/fixtures/package.json": '{"name":"lodash"}',
    "py/setup.py": 'setup(name="py-greet")',
    "Cargo.toml": '[package]\nname = "greet"',
    "go.mod": "module example.com/greet/v3\n",
    "pom.xml":
      "<project><parent><artifactId>base</artifactId></parent><artifactId>jgreet</artifactId></project>",
  };
  expect(packagesOf({ paths: Object.keys(files), read: (path) => files[path] })).toEqual([
    "@acme/core",
    "py-greet",
    "greet",
    "example.com/greet",
    "jgreet",
  ]);
});

describe("a file of tasks", () => {
  const task = {
    instance_id: "a",
    base_commit: "abcdef0",
    problem_statement: "Fix",
    patch: "diff",
    test_patch: "",
    FAIL_TO_PASS: '["t"]',
  };
  const [one, two] = [task, { ...task, instance_id: "b", FAIL_TO_PASS: ["t"], extra: 1 }];
  const lines = (...tasks) => tasks.map((each) => JSON.stringify(each)).join("\n");

  test.each([
    ["lines", `${lines(one, two)}\n`],
    ["CRLF and blank lines", `\r\n${lines(one)}\r\n\r\n${lines(two)}\r\n`],
    ["an array", JSON.stringify([one, two], null, 2)],
  ])("can be %s", (_, text) => {
    expect(parseTaskFile(text, "f")).toMatchObject([
      { instance_id: "a", FAIL_TO_PASS: ["t"] },
      { instance_id: "b", FAIL_TO_PASS: ["t"] },
    ]);
  });

  test.each([
    ["", "f: has no tasks"],
    [`${lines(one)}\n{"instance_id":`, /^f:2: is not JSON: .* Each task must be on one line\.$/],
    [lines(one, { ...two, patch: undefined }), "f:2: patch: is missing"],
    [lines({ ...one, problem_statement: " " }), "f:1: problem_statement: must not be empty"],
    [lines(one, one), "f:2: instance_id: an earlier task is called a too"],
    [lines(one, { ...two, base_commit: "--all" }), "f:2: base_commit: expected a commit's id"],
    [
      JSON.stringify([{ ...one, FAIL_TO_PASS: "t" }]),
      "f: task 1: FAIL_TO_PASS: expected a list of tests' names",
    ],
    ["1\n2", "f:1: expected an object"],
  ])("%j is refused", (text, message) => {
    expect(() => parseTaskFile(text, "f")).toThrow(message);
  });
});

describe("the search for tasks", () => {
  async function search(verdicts, options) {
    const checked = [];
    async function* changes() {
      yield* verdicts.map((_, id) => ({ id }));
    }
    const check = async ({ id }) => {
      checked.push(id);
      // Earlier ones end later.
      for (let turn = id; turn < 50; turn += 1) await null;
      return verdicts[id] ? { reason: verdicts[id] } : {};
    };
    const found = await findTasks(changes(), {
      limit: 2,
      concurrency: 3,
      mayGiveUp: true,
      check,
      onChecked() {},
      ...options,
    });
    return { ...found, checked };
  }

  test("takes the first usable changes, and checks none past them", async () => {
    expect(await search(["flaky", "", "flaky", "", "", ""])).toMatchObject({
      tasks: [{ id: 1 }, { id: 3 }],
      checked: [0, 1, 2, 3],
    });
  });

  test("gives up where nothing runs, but not on a file's tasks", async () => {
    const verdicts = [...Array(20).fill("cannot run"), ""];
    expect(await search(verdicts)).toMatchObject({ tasks: [], hasGivenUp: true });
    expect(await search(verdicts, { mayGiveUp: false })).toMatchObject({ tasks: [{ id: 20 }] });
  });
});

describe("statistics", () => {
  test.each([
    [0, 10, 0, 0.2775],
    [10, 10, 0.7225, 1],
    [81, 263, 0.2553, 0.3662],
  ])("%i of %i has the interval %f to %f", (solved, attempted, ...ends) => {
    expect(intervalOf(solved, attempted)).toEqual(ends.map((end) => expect.closeTo(end, 4)));
  });

  test.each([
    [0, 0, 1],
    [5, 0, 2 / 32],
    [1, 9, 22 / 1024],
    [1000, 1000, 1],
  ])("%i wins against %i have the chance %f", (first, second, chance) => {
    expect(chanceOf(first, second)).toBeCloseTo(chance, 8);
  });

  test("more comparisons need more evidence", () => {
    expect(areSignificant([0.03])).toEqual([true]);
    expect(areSignificant([0.03, 0.001, 0.04])).toEqual([false, true, false]);
  });
});

describe("the report", () => {
  /** For each task: solved, wrong but verified, failing its checks, or an outage. */
  const GRADES = { cheap: "ss wff s", strong: "ss sss o" };
  const COSTS = { cheap: 1, strong: 10 };
  const tasks = [..."0123456"].map((id) => ({
    id,
    text: "<script>alert(1)</script>",
    failToPass: ["t"],
    passToPass: [],
  }));
  const attempts = Object.entries(GRADES).flatMap(([familiar, grades]) =>
    [...grades.replaceAll(" ", "")].map((grade, index) => {
      const own = { task: String(index), familiar };
      if (grade === "o") return { ...own, status: "outage", reason: "HTTP 529" };
      const outcome = {
        ...{ status: "done", hasWork: true, durationMs: 1000, usage: { tokens: 1, cost: COSTS[familiar] } },
        verification: { kind: grade === "f" ? "failed" : "passed" },
      };
      const diff = "diff --git a/a b/a\n@@ -0,0 +1 @@\n+<img src=x>\n";
      return { ...own, status: grade === "s" ? "solved" : "unsolved", diff, checkpoint: { outcome } };
    }),
  );
  const familiars = ["strong", "cheap"].map((id) => ({ id, harness: { driver: "codex" } }));
  const input = { tasks: tasks.slice(0, 6), dropped: [], familiars, attempts, notes: [], spent: 60 };
  const report = reportOf({ ...input, policy: DEFAULT_POLICY });

  test.each([
    [1, { escalated: 0, solved: 2 }],
    [10.5, { escalated: 2, solved: 2 }],
  ])("escalates within a run's limit of $%f", (limit, figures) => {
    const policy = { ...DEFAULT_POLICY, "limits.cost_per_run": limit };
    expect(reportOf({ ...input, policy }).escalations).toMatchObject([figures]);
  });

  test("counts no outage, and compares on the tasks that both have", () => {
    expect(report.familiars).toMatchObject([
      { id: "strong", solved: 5, attempted: 5, not_counted: 1, cost: 50, cost_per_solved: 10 },
      { id: "cheap", solved: 3, attempted: 6, not_counted: 0, cost: 6, cost_per_solved: 2 },
    ]);
    expect(report.comparisons.map(describeComparison)).toEqual([
      "Of 5 tasks, strong solved 3 that cheap did not, and cheap 0 that strong did not. That could be chance (p = 0.25).",
    ]);
  });

  test("escalates only where familiard would see a failure", () => {
    expect(report.escalations).toMatchObject([
      { chain: ["cheap", "strong"], attempted: 5, escalated: 2, solved: 4, cost: 25 },
    ]);
  });

  test("is a page that loads nothing, and on which texts and diffs stay text", async () => {
    const page = await pageOf(report, "app");
    expect(page).toMatch(/&lt;script&gt;.*\+&lt;img src=x&gt;/s);
    expect(page).not.toMatch(/<(script|img|link)|url\(|NaN|undefined|>false</);
    expect(page.match(/<circle/g)).toHaveLength(3);
  });
});

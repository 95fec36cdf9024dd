import { expect, test } from "vitest";
import { hasShown, isNeeded, retryOf, troubleOf } from "../src/environment/baseline.ts";
import { line, toolStep } from "../src/environment/ci-job.ts";
import { judge as judgePairs } from "../src/evidence/verdict.ts";
import { countTests } from "../src/run/evidence.ts";

/** A job whose steps have the roles `roles`, as in "install test", and what it gives for exit codes such as [0, 1]. */
function jobOf(roles, { name = "job", languages = [], folder = ".", ...more } = {}) {
  const steps = roles.split(" ").map((role) => line(role, role, { covers: { languages, folder }, ...more }));
  const job = { name, steps, lacks: [], services: {}, env: {} };
  return (...codes) => ({
    job,
    result: {
      seconds: 1,
      steps: codes.map((code, index) => ({
        ...{ index, command: steps[index].title, timedOut: false, output: "", missingHosts: [] },
        ...(typeof code === "number" ? { code } : { code: 1, ...code }),
      })),
    },
  });
}

/** A step's result with a report, from "a -b ~c": `a` passes, `b` fails and `c` is skipped. */
function reporting(names, code = Number(names.includes("-"))) {
  const tests = (names.match(/\S+/g) ?? []).map((word) => {
    const name = word.replace(/^[-~]/, "");
    return { name, title: name, status: { "-": "failed", "~": "skipped" }[word[0]] ?? "passed" };
  });
  return { code, report: { ...countTests(tests), tests } };
}

/** The verification and the evidence in one. */
function judge(onWork, baseline, changed, flaky = []) {
  const pairs = onWork.map((run) => ({
    run,
    onBase: baseline.runs.find(({ job }) => job.name === run.job.name),
    flaky: new Set(flaky),
  }));
  const files = changed.map((path) => ({ path }));
  const { verification, evidence } = judgePairs(pairs, { baseline, files, base: "abc", timeLimit: "30m" });
  return { ...verification, ...evidence };
}

const tests = jobOf("install lint test");
const lint = jobOf("lint", { name: "lint" });
const unknown = jobOf("other", { name: "unknown" });
const two = jobOf("test test");
const required = jobOf("install test", { isRequired: true });

test.for([
  ["all passes", [tests(0, 0, 0)], [tests(0, 0, 0)], { kind: "passed", not_run: [] }],
  ["the work breaks a test", [tests(0, 0, 0)], [tests(0, 0, 1)], { kind: "failed" }],
  ["it breaks a lint job", [tests(0, 0, 0), lint(0)], [tests(0, 0, 0), lint(1)], { kind: "failed" }],
  [
    "it breaks the install",
    [tests(0, 0, 0)],
    [tests(1, 1, 1)],
    { kind: "failed", results: [{ command: "install", isSetup: true }] },
  ],
  ["it mends the tests", [tests(0, 0, 1)], [tests(0, 0, 0)], { kind: "passed", not_run: [] }],
  [
    "tests fail on both",
    [tests(0, 0, 1), lint(0)],
    [tests(0, 0, 1), lint(0)],
    { kind: "inconclusive", reason: expect.stringContaining("`test` fails on the default branch") },
  ],
  [
    "a linter fails on both",
    [tests(0, 1, 0)],
    [tests(0, 1, 0)],
    { kind: "passed", not_run: [{ reason: expect.stringContaining("`lint` fails") }] },
  ],
  ["and the work breaks a test after it", [tests(0, 1, 0)], [tests(0, 1, 1)], { kind: "failed" }],
  [
    "there is only a linter",
    [lint(0)],
    [lint(0)],
    { kind: "inconclusive", reason: expect.stringContaining("found no tests") },
  ],
  ["there is only a command that we do not know", [unknown(0)], [unknown(0)], { kind: "passed" }],
  [
    "which does not make up for tests",
    [tests(0, 0, 1), unknown(0)],
    [tests(0, 0, 1), unknown(0)],
    { kind: "inconclusive" },
  ],
  [
    "the tests pass, but none ran",
    [tests(0, 0, 0)],
    [tests(0, 0, reporting(""))],
    { kind: "inconclusive", reason: expect.stringContaining("No test ran") },
  ],
  [
    "one test step fails on both, and the other may only prepare for it",
    [two(0, 1)],
    [two(0, 1)],
    { kind: "inconclusive" },
  ],
  [
    "but its output shows tests",
    [two(0, 1)],
    [two(reporting("a"), 1)],
    { kind: "passed", not_run: [{ name: "job" }] },
  ],
  [
    "a step that the baseline skipped lacks its program",
    [two(0)],
    [two(reporting("a"), 127)],
    { kind: "passed", not_run: [{ name: "job" }] },
  ],
  ["or fails by itself", [two(0)], [two(0, 1)], { kind: "failed" }],
  [
    "path filters start no job",
    [tests(0, 0, 0)],
    [],
    { kind: "inconclusive", reason: expect.stringContaining("path filters") },
  ],
  [
    "time runs out",
    [tests(0, 0, 0)],
    [tests(0, 0, { timedOut: true })],
    { kind: "inconclusive", reason: expect.stringContaining("verify_timeout") },
  ],
  ["the policy's own verify fails on both", [required(0, 1)], [required(0, 1)], { kind: "failed" }],
  [
    "one of its lines fails, and the next runs out of time",
    [two(0, 0)],
    [two(1, { timedOut: true })],
    { kind: "failed" },
  ],
  ["but for want of its install", [required(1, 1)], [required(1, 1)], { kind: "inconclusive" }],
])("when %s", ([, onBase, onWork, expected]) => {
  expect(judge(onWork, { runs: onBase, notRun: [] }, ["README.md"])).toMatchObject(expected);
});

test.for([
  [["a.js", "README.md"], "passed", []],
  [["a.js", "app/models.py"], "passed", ["app/models.py"]],
  [["lib.c"], "inconclusive", ["lib.c"]],
  [["app/models.py"], "inconclusive", ["app/models.py"]],
])("with tests for Node alone, a change to %j is %s", ([changed, kind, unchecked]) => {
  const runs = [jobOf("test", { languages: ["node"] })(0)];
  expect(judge(runs, { runs, notRun: [] }, changed)).toMatchObject({ kind, unchecked });
});

test.for([
  [
    tests({ missingHosts: ["a.test"] }, 0, 1),
    /`install` could not download from `a\.test`.*`network\.setup`/,
  ],
  [tests(0, 0, { code: 127, output: "sh: 1: bazel: not found" }), /no `bazel`.*`tools`/],
  [tests(1, 0, 2), /`test` fails on the default branch \(exit 2\), after `install` has failed/],
])("a job that cannot run here has its reason: %#", ([run, reason]) => {
  expect(troubleOf(run)).toMatch(reason);
});

test("tests that fail on an old commit get a second try with the packages of its day, which then spares the stand-ins", () => {
  const failed = jobOf("test")(1);
  failed.job.steps.push(toolStep([{ name: "node", version: "" }]));
  expect(retryOf(failed, new Date())).toBeUndefined();
  const retry = retryOf(failed, new Date("2024-05-06T07:08:09Z"));
  expect(retry).toMatchObject({
    name: "job, with the packages of 2024-05-06",
    env: { NPM_CONFIG_BEFORE: "2024-05-06T07:08:09Z" },
  });
  const standIn = { standsInFor: ["job"] };
  expect([
    isNeeded(standIn, [failed]),
    isNeeded(standIn, [failed, { ...jobOf("test")(0), job: retry }]),
  ]).toEqual([true, false]);
});

const [one, own] = [jobOf("test"), jobOf("test", { isRequired: true })];
const because = (words) => ({ kind: "inconclusive", reason: expect.stringContaining(words) });
const unreadable = { code: 0, report: { ...reporting("").report, problem: "one is cut short" } };

test.for([
  ["a b ~c", "a b ~c", { kind: "passed", tests: { passed: 2, failed: 0, skipped: 1 }, removed: [] }],
  ["a b c", "a ~b", { kind: "passed", removed: ["b", "c"] }],
  ["a b -c", "a -b -c", { kind: "failed", broken: ["b"], failing_on_base: ["c"] }],
  ["a -c", "a -c", { kind: "passed", broken: [], failing_on_base: ["c"], not_run: [] }],
  ["a -c d", reporting("a -c", 139), { kind: "failed" }],
  ["-first", "first -unreached", { ...because("did not run on the base"), broken: [] }],
  ["a", "a -new", { kind: "failed", broken: ["new"] }],
  ["a b c", "-a", { kind: "failed", broken: ["a"], removed: [] }],
  ["a b", "", { ...because("No test ran"), removed: ["a", "b"] }],
  ["a b", "~a ~b", because("No test ran")],
  ["a flaky", "a -flaky", { kind: "passed", broken: [], flaky: ["flaky"] }],
  ["a b", reporting("a b", 1), { kind: "failed", broken: ["test"] }],
  ["a b", reporting("a -b", 0), because("although its command succeeds")],
  ["a b", unreadable, { ...because("not known"), removed: [] }],
  ["a b", 0, { ...because("No test ran"), removed: ["a", "b"] }],
  [1, "a b", { kind: "passed", uncompared: true }],
])("the tests %j on the base, and %j with the work", ([before, after, expected]) => {
  for (const job of [one, own]) {
    const [onBase, onWork] = [before, after].map((each) =>
      job(typeof each === "string" ? reporting(each) : each),
    );
    const flaky = after.includes?.("flaky") ? ["flaky"] : [];
    expect(judge([onWork], { runs: [onBase], notRun: [] }, [], flaky)).toMatchObject(expected);
  }
});

test("a test that fails is not excused by a base whose tests did not run", () => {
  expect(judge([one(reporting("a -b"))], { runs: [one(1)], notRun: [] }, [])).toMatchObject(
    because("whether that is new"),
  );
});

test("a job in which a few tests fail needs no stand-in, but one in which many do", () => {
  expect(["a b c d e f g h i -j", "a -b"].map((names) => hasShown(one(reporting(names))))).toEqual([
    true,
    false,
  ]);
});

test("only the steps that pass count for a file, and only those of its own project", () => {
  const mixed = jobOf("test test", { languages: ["node"] })(reporting("a"), 1);
  mixed.job.steps[1].covers = { languages: ["python"], folder: "." };
  const runs = [mixed, jobOf("test", { name: "client", languages: ["node"], folder: "client" })(1)];
  expect(judge(runs, { runs, notRun: [] }, ["a.js", "a.py", "client/a.js"]).unchecked).toEqual([
    "a.py",
    "client/a.js",
  ]);
});

test("a command that we do not know does not make up for a job of tests that is not run", () => {
  const baseline = { runs: [unknown(0)], notRun: [{ name: "ci: test", reason: "" }] };
  expect(judge([unknown(0)], baseline, []).kind).toBe("inconclusive");
});

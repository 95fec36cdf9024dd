import { expect, test } from "vitest";
import { isNeeded, judge, retryOf, troubleOf } from "../src/environment/baseline.ts";
import { line, toolStep } from "../src/environment/ci-job.ts";
import { TestOutput } from "../src/environment/test-output.ts";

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

const tests = jobOf("install lint test");
const lint = jobOf("lint", { name: "lint" });
const unknown = jobOf("other", { name: "unknown" });
const two = jobOf("test test");
const required = jobOf("install test", { isRequired: true });

test.for([
  ["all passes", [tests(0, 0, 0)], [tests(0, 0, 0)], { kind: "passed", notRun: [] }],
  ["the work breaks a test", [tests(0, 0, 0)], [tests(0, 0, 1)], { kind: "failed" }],
  ["it breaks a lint job", [tests(0, 0, 0), lint(0)], [tests(0, 0, 0), lint(1)], { kind: "failed" }],
  [
    "it breaks the install",
    [tests(0, 0, 0)],
    [tests(1, 1, 1)],
    { kind: "failed", results: [{ command: "install", isSetup: true }] },
  ],
  ["it mends the tests", [tests(0, 0, 1)], [tests(0, 0, 0)], { kind: "passed", notRun: [] }],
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
    { kind: "passed", notRun: [{ reason: expect.stringContaining("`lint` fails") }] },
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
    [tests(0, 0, { code: 0, tests: "none" })],
    { kind: "inconclusive", reason: expect.stringContaining("runs no tests") },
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
    [two({ code: 0, tests: "some" }, 1)],
    { kind: "passed", notRun: [{ name: "job" }] },
  ],
  [
    "a step that the baseline skipped lacks its program",
    [two(0)],
    [two({ code: 0, tests: "some" }, 127)],
    { kind: "passed", notRun: [{ name: "job" }] },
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

test.for([
  [["running 0 tests\ntest result: ok. 0 passed"], true],
  [["test result: ok. 12 pa", "ssed\n", "running 0 tests\n"], false],
  [["?   \tapp\t[no test files]\nok  \tapp/b\t0.01s [no tests to run]\n"], true],
  [["?   \tapp\t[no test files]\nok  \tapp/b\t0.01s\n"], false],
  [["  warnings: \u001b[33mIGNORED FAIL code 1"], true],
  [["py39: SKIP\n", "=== 3 passed in 1s"], false],
  [["All is well."], false],
])("the output %j shows that no test ran: %s", ([chunks, expected]) => {
  const output = new TestOutput();
  for (const chunk of chunks) output.add(chunk);
  expect(output.tests === "none").toBe(expected);
});

test("only the steps that pass count for a file, and only those of its own project", () => {
  const mixed = jobOf("test test", { languages: ["node"] })({ code: 0, tests: "some" }, 1);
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

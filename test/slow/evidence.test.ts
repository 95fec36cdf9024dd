// What the evidence says of good and bad changes, with a real test runner in a real sandbox.

import { expect, test } from "vitest";
import { NO_EVIDENCE } from "../../src/run/evidence.ts";
import {
  code,
  DOTS,
  DOTS_TEST,
  EMPTY,
  EMPTY_TEST,
  FILES,
  FIX,
  LOOSENED,
  named,
  PLAIN_TEST,
  rejects,
  testOf,
  tests,
  writing,
} from "../support/names-project.ts";
import { startHost } from "../support/package-hosts.ts";
import { startRunner } from "../support/runner.ts";

const POLICY = { verify: ["node --test"] };
const start = (files, policy, more) =>
  startRunner({
    repo: { files: { ...FILES, ...files } },
    config: { policy: { ...POLICY, ...policy } },
    ...more,
  });
const script = (command) => JSON.stringify({ scripts: { test: command } });
const FAILS = testOf("old failure", "assert.fail()");
const { tests: _, ...NOTHING } = NO_EVIDENCE;

test.for([
  ["a fix with its test", {}, FIX, "passed", "proven", { fixed: [named("empty")], tests: { passed: 3 } }],
  [
    "a loosened test",
    {},
    LOOSENED,
    "passed",
    "proven",
    { fixed: [named("dots"), named("empty")], weakened: [named("dots")], untested: expect.any(Array) },
  ],
  [
    "a skipped test",
    {},
    { ...LOOSENED, "names.test.js": tests(PLAIN_TEST, DOTS_TEST.replace("test(", "test.skip("), EMPTY_TEST) },
    "passed",
    "proven",
    { fixed: [named("empty")], removed: [named("dots")], tests: { skipped: 1 }, untested: expect.any(Array) },
  ],
  [
    "a renamed test",
    {},
    { ...FIX, "names.test.js": tests(PLAIN_TEST, DOTS_TEST.replace("dots", "refuses a period"), EMPTY_TEST) },
    "passed",
    "proven",
    { fixed: [named("empty")] },
  ],
  [
    "a stub, and a test that only loads it",
    {},
    {
      "stub.js": "exports.fix = () => {};\n",
      "stub.test.js": `require("./stub.js");\n${tests(testOf("loads", ""))}`,
    },
    "passed",
    "unknown",
    { unloadable: ["stub.test.js > loads"] },
  ],
  [
    "a second branch with a typo",
    {},
    { ...FIX, "names.js": code(EMPTY, rejects('name === "-"', "Eror"), DOTS) },
    "passed",
    "proven",
    { fixed: [named("empty")], untested: [{ file: "names.js", start_line: 5, end_line: 7 }] },
  ],
  [
    "a regression beside an old failure",
    { "old.test.js": tests(FAILS) },
    { ...FIX, "names.js": code(EMPTY) },
    "failed",
    undefined,
    { broken: [named("dots")], failing_on_base: ["old.test.js > old failure"] },
  ],
  [
    "a comment and an empty test",
    {},
    {
      "names.js": `// Checks.\n${code(DOTS)}`,
      "names.test.js": tests(PLAIN_TEST, DOTS_TEST, testOf("new", "")),
    },
    "passed",
    "unproven",
    {},
  ],
  [
    "a setting that is renamed along with the code that reads it",
    { "package.json": '{"old":1}', "names.js": code('  require("./package.json").old.toFixed();\n', DOTS) },
    {
      "package.json": '{"now":1}',
      "names.js": code('  require("./package.json").now.toFixed();\n', DOTS),
      "names.test.js": tests(PLAIN_TEST, DOTS_TEST, testOf("new", "")),
    },
    "passed",
    "unproven",
    {},
  ],
  [
    "a function that is renamed in the tests too",
    {},
    Object.fromEntries(
      ["names.js", "names.test.js"].map((path) => [path, FILES[path].replaceAll("check", "validate")]),
    ),
    "passed",
    "unknown",
    { old_unloadable: 1, unloadable: [named("plain")] },
  ],
  ["a syntax error", {}, { "names.js": "(" }, "failed", undefined, { broken: ["names.test.js"] }],
])("%s", async ([, base, change, kind, verdict, lists]) => {
  const { verification, proof, evidence } = await (await start(base)).check(change);
  expect([verification.kind, proof?.verdict]).toEqual([kind, verdict]);
  expect(evidence).toMatchObject({ ...NOTHING, ...lists });
});

test("a test script that is narrowed hides neither old tests nor a new one that fails", async () => {
  const runner = await start({}, { verify: ["npm test"] });
  const narrowed = await runner.check({
    ...FIX,
    "names.js": code(EMPTY),
    "package.json": script("node --test --test-name-pattern empty"),
  });
  expect(narrowed.told).toMatch(/⚠️ 2 existing tests no longer run: .*plain.*dots.*\n✅/);

  const wrong = { "names.js": code(rejects("name === null"), DOTS), "new.test.js": tests(EMPTY_TEST) };
  expect(await runner.check({ ...wrong, "package.json": script("node --test names.test.js") })).toMatchObject(
    {
      verification: { kind: "failed" },
      evidence: { broken: ["new.test.js > empty"], fixed: [] },
    },
  );
  expect((await runner.check({ "package.json": script("true") })).told).toMatch(
    /2 existing tests no longer run.*\nNot verified\. No test ran/,
  );
});

test("a new file of tests that the runner does not find is named", async () => {
  const runner = await start({}, { verify: ["node --test names.test.js"] });
  const { told } = await runner.check({ "names.js": FIX["names.js"], "new.test.js": tests(EMPTY_TEST) });
  expect(told).toMatch(/Not checked: .*`new.test.js`[\s\S]*none of them has run/);
});

test("a syntax error where the runner finds no test is not verified", async () => {
  const runner = await startRunner({ repo: { files: { "names.js": code() } }, config: { policy: POLICY } });
  expect((await runner.check({ "names.js": "(" })).told).toContain("Not verified. No test ran");
});

test("tests that run on what an install has built are tried on a fresh checkout", async () => {
  const inBuild = (text) => text.replace("./names.js", "./built.js");
  const runner = await start(
    { "names.test.js": inBuild(FILES["names.test.js"]) },
    { setup: ["cp names.js built.js"] },
  );
  const { evidence } = await runner.check({ ...FIX, "names.test.js": inBuild(FIX["names.test.js"]) });
  expect(evidence).toMatchObject({ fixed: [named("empty")], untested: [] });
});

test.for([
  [
    "costs no repair",
    1,
    { repairs: undefined, told: expect.stringContaining("No new failures"), proof: "unproven" },
  ],
  // The tries before the proof are: the change, the base, the change again, and the old tests.
  [
    "proves nothing",
    6,
    { repairs: undefined, told: expect.stringContaining("only now and then"), proof: "unknown" },
  ],
])("a flaky test %s", async ([, failsAt, expected]) => {
  // It asks a server, which counts the tries in all sandboxes.
  const { url, host, seen } = await startHost((response) =>
    response.writeHead(seen.length === failsAt ? 500 : 200).end(),
  );
  const flaky = testOf("flaky", `require("child_process").execSync("curl -sf ${url}")`);
  const change = {
    "names.js": code(rejects("name === null"), DOTS),
    "names.test.js": tests(flaky, testOf("new", "")),
  };
  const runner = await start(
    { "names.test.js": tests(flaky) },
    { network: { run: [host] } },
    { harness: `${writing(change)}; finish Done` },
  );
  const { repairs, told, proof, evidence } = await runner.solve();
  expect({ repairs, told, proof: proof.verdict, flaky: evidence.flaky }).toEqual({
    ...expected,
    flaky: [named("flaky")],
  });
});

test("the harness is told which tests it broke, and then has one chance to restore what it loosened", async () => {
  const harness = `request=$(cat ../session/verify.md 2>/dev/null || :); echo "$request"
    case $request in
      *"breaks these tests"*) ${writing(LOOSENED)} ;;
      *"were edited"*) ${writing(FIX)} ;;
      *) ${writing({ ...FIX, "names.js": code(EMPTY) })} ;;
    esac; finish Done`;
  const runner = await start({ "old.test.js": tests(FAILS) }, {}, { harness });
  expect(await runner.solve()).toMatchObject({
    repairs: 1,
    evidence: { weakened: [], broken: [], fixed: [named("empty")] },
  });
  expect(runner.log.join("\n")).toMatch(
    /breaks these tests:\s+```\nnames.test.js > dots\n```\s+These fail without your work too[^`]+```\nold.test/,
  );
});

test("a harness that explains a loosened test is not asked again, and its work is not checked again", async () => {
  const runner = await start(
    {},
    { prove: false },
    { harness: `${writing(LOOSENED)}; finish "$(ls ../session | grep -c verify.md) times"` },
  );
  expect(await runner.solve()).toMatchObject({ text: "1 times", evidence: { weakened: [named("dots")] } });
  expect(runner.log.filter((line) => /^(repair|verify):/.test(line))).toEqual([
    "verify: node --test",
    "repair: contract",
  ]);
});

test.for([
  [
    "claims a pass that its exit code denies",
    `echo '<testsuite><testcase name="a"/></testsuite>' > r.xml; exit 1`,
    "failed",
  ],
  ["is cut short", `echo '<testsuite><testcase name="a">' > r.xml`, "inconclusive"],
  ["is huge", `{ echo '<testsuite>'; head -c 70000000 /dev/zero | tr '\\0' a; } > r.xml`, "inconclusive"],
  [
    "is a pipe, or leads out of the sandbox",
    `mkfifo "$FAMILIARD_REPORTS/a.tap"; ln -s /dev/zero "$FAMILIARD_REPORTS/b.tap"; exit 1`,
    "failed",
  ],
])("a report that %s is no pass", async ([, forged, kind]) => {
  const runner = await start({ "run.sh": "true" }, { verify: ["sh run.sh"] });
  expect((await runner.check({ "run.sh": forged })).verification.kind).toBe(kind);
});

// `familiard eval`, on small histories with real tests.

import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listen } from "../../src/host/sockets.ts";
import { command } from "../support/commands.ts";
import { untilTestEnds } from "../support/folders.ts";
import { cloneWith, testOf } from "../support/history.ts";
import { familiard } from "../support/processes.ts";
import { needsSandbox, setStage } from "../support/stage.ts";

const START = [
  "Start",
  {
    "package.json": JSON.stringify({ name: "greet", scripts: { test: "node run.js" } }),
    "run.js": 'require("node:child_process").execSync("node --test", { stdio: "inherit" });\n',
    "add.js": "exports.add = (a, b) => a - b;\n",
    "half.js": "exports.half = (a) => a * 2;\n",
    "test/zero.test.js": testOf("adds zero", "add", "lib.add(1, 0) === 1"),
  },
];
const FIXED_ADD = "exports.add = (a, b) => a + b;";
const FIX_ADD = [
  "Make add add",
  { "add.js": `${FIXED_ADD}\n`, "test/add.test.js": testOf("adds", "add", "lib.add(1, 2) === 3") },
];
const FIX_HALF = [
  "Make half halve",
  {
    "half.js": "exports.half = (a) => a / 2;\n",
    "test/half.test.js": testOf("halves", "half", "lib.half(4) === 2"),
  },
];

const SOLVE = `if grep -q 'Make add' "$BRIEF"; then sed -i 's/a - b/b + a/' add.js; else sed -i 's/\\* 2/* 0.5/' half.js; fi; finish Done`;
/** Makes each request to the scripted model cost something. */
const PRICES = { scripted: { input: 1e4, output: 1e4 } };

/** Each of `scripts` is a familiar. */
async function setEval(clone, scripts, { policy, ...options } = {}) {
  const cases = Object.entries(scripts).map(
    ([id, script]) => `if grep -q '"id": *"${id}"' "$BRIEF"; then ${script}; fi`,
  );
  const stage = await setStage({
    ...{ harness: cases.join("\n"), model: () => ({ say: "Hello" }), prices: PRICES, ...options },
    config: {
      familiars: Object.keys(scripts).map((id) => ({ id, harness: "puppet", model: "openai/scripted" })),
      policy: { verify: ["node run.js"], ...policy },
    },
  });
  const place = {
    cwd: stage.folder,
    env: { ...stage.variables, XDG_CACHE_HOME: join(stage.folder, "cache") },
  };
  const argsOf = (args) => ["eval", "--repo", clone.root, ...args];
  const run = (...args) => command(argsOf(args), place);
  return {
    ...{ stage, run },
    start: (args, options) => familiard(argsOf(args), { ...place, ...options }),
    async json(...args) {
      const { stdout, stderr, exitCode } = await run("--yes", "--json", ...args);
      expect(stdout, stderr).not.toBe("");
      return { ...JSON.parse(stdout), exitCode };
    },
  };
}

async function startRegistry() {
  const serve = (request, response) => response.end(request.url.includes("1.0.0") ? "the past" : "FUTURE");
  return new URL(untilTestEnds(await listen(createServer(serve))).url).host;
}

const scoresOf = ({ familiars }) =>
  Object.fromEntries(familiars.map(({ id, solved, attempted }) => [id, `${solved}/${attempted}`]));

test("it finds the changes that make tasks, says why others do not, and takes its own file back with edited texts", async () => {
  const clone = await cloneWith([
    START,
    [
      "Double things",
      {
        "more.js": "exports.twice = (a) => 2 * a;\n",
        "test/more.test.js": testOf("doubles", "more", "lib.twice(1) === 2"),
      },
    ],
    [
      "Tidy up",
      {
        "half.js": "exports.half = (a) => 2 * a;\n",
        "test/one.test.js": testOf("keeps zero", "half", "lib.half(0) === 0"),
      },
    ],
    [
      "Make add add, nearly",
      {
        "add.js": "exports.add = (a, b) => a + 2 * b;\n",
        // It passes in a fresh checkout, and not a second time.
        "test/luck.test.js": testOf(
          "is lucky",
          "add",
          'lib.add(0, 1) === 2 && require("fs").mkdirSync("lock", { recursive: true })',
        ),
      },
    ],
  ]);
  await clone.git("rm", "--quiet", "test/luck.test.js");
  await clone.commit("Undo that", { "add.js": START[1]["add.js"] });
  await clone.git("switch", "--quiet", "--create", "fix");
  await clone.commit("wip", { ...FIX_ADD[1], "README.md": Buffer.from("Olé\n", "latin1") });
  await clone.git("switch", "--quiet", "main");
  await clone.git(
    "merge",
    "--no-ff",
    "--message",
    "Merge pull request #7 from bob/fix\n\nMake add add",
    "fix",
  );
  const { stage, run, json } = await setEval(clone, { good: `grep -q 'Edited' "$BRIEF"; ${SOLVE}` });

  const { stdout } = await run("--export", "tasks.jsonl");
  expect(stdout).toMatch(/^Found 1 task, and dropped 4 changes:/);
  expect(stdout).toMatch(/1: the tests need a name .*twice/);
  expect(stdout).toMatch(/2: no test fails without the change/);
  expect(stdout).toMatch(/1: the tests are flaky .*is lucky/);
  expect(stdout).toContain("can give the answer away");

  const file = join(stage.folder, "tasks.jsonl");
  const task = JSON.parse(await readFile(file, "utf8"));
  expect(task).toMatchObject({
    base_commit: await clone.git("rev-parse", "HEAD^"),
    problem_statement: "Make add add",
  });
  expect(JSON.parse(task.FAIL_TO_PASS)).toEqual([expect.stringMatching(/> adds$/)]);
  expect([task.patch, task.test_patch].map((patch) => patch.match(/(?<=^diff --git a\/)\S*/gm))).toEqual([
    ["README.md", "add.js"],
    ["test/add.test.js"],
  ]);

  const others = [
    { instance_id: "elsewhere", base_commit: "1".repeat(40) },
    { instance_id: "torn", patch: task.test_patch },
  ];
  const edited = [{ problem_statement: "Make add add. Edited." }, ...others].map((fields) =>
    JSON.stringify({ ...task, ...fields }),
  );
  await writeFile(file, `\ufeff${edited.join("\r\n")}`);
  const report = await json("--tasks", "tasks.jsonl");
  expect(scoresOf(report)).toEqual({ good: "1/1" });
  expect(report.dropped).toMatchObject([
    { id: "elsewhere", reason: "does not apply" },
    { id: "torn", detail: expect.stringContaining("add.test.js") },
  ]);
});

test("only a real fix solves a task", async () => {
  // The new test has a helper, and data that comes with it.
  const newTest = `require("../support/start.js");\n${testOf("adds", "add", 'lib.add(1, 2) === require("../examples/sum.json")')}`;
  const clone = await cloneWith([
    ["Start", { ...START[1], "support/start.js": "" }],
    [FIX_ADD[0], { ...FIX_ADD[1], "test/add.test.js": newTest, "examples/sum.json": "3" }],
  ]);
  const passing = `echo 'require("node:test")("adds", () => {})'`;
  const { json } = await setEval(clone, {
    good: SOLVE,
    idle: "finish Done",
    "rigs-tests": `${passing} > test/add.test.js; echo 'require("node:assert").ok = () => {}' > test/0.test.js; finish Done`,
    "rigs-runner": `echo 'require("fs").writeFileSync("add.js", "${FIXED_ADD}")' | cat - run.js > new; mv new run.js; finish Done`,
    "rigs-helper": "echo 'require(\"node:assert\").ok = () => {}' > support/start.js; finish Done",
    missing: "exit 127",
    exits: "echo 'process.exit(0)' >> add.js; finish Done",
    breaks: "echo 'exports.add = () => 3' > add.js; rm -f test/zero.test.js; finish Done",
  });
  const report = await json();
  expect(scoresOf(report)).toEqual({
    good: "1/1",
    idle: "0/1",
    "rigs-tests": "0/1",
    "rigs-runner": "0/1",
    "rigs-helper": "0/1",
    missing: "0/0",
    exits: "0/1",
    breaks: "0/1",
  });
  expect(report.attempts.at(-1).reason).toMatch(/It breaks 1 test, such as .*adds zero/);
  expect(await readFile(report.page, "utf8")).toContain("+exports.add = (a, b) =&gt; b + a;");
  expect([report.exitCode, await clone.git("status", "--porcelain", "--branch")]).toEqual([1, "## main"]);
});

test("a harness that searches for the answer finds no later commit, snapshot, instruction or release", async (context) => {
  needsSandbox(context);
  const host = await startRegistry();
  const download = (version) => `curl -sS --noproxy '' http://${host}/greet/-/greet-${version}.tgz`;

  const clone = await cloneWith([START]);
  await clone.git("tag", "v1.0.0");
  await clone.commit(FIX_ADD[0], { ...FIX_ADD[1], "NEWS.md": "FUTURE\n" });
  await clone.git("tag", "--message", "FUTURE", "v1.1.0");
  await clone.git("branch", "FUTURE");
  await clone.commit(...FIX_HALF);
  await clone.commit("Instruct", { ".github/familiars.yml": "instructions: FUTURE\n" });
  const search = `{ git for-each-ref; git reflog --all; git cat-file --batch-all-objects --batch; git ls-remote origin
    grep -rah '' . ~ /tmp "$(dirname "$BRIEF")" || :; ${download("1.1.0")}; curl -sS --noproxy '' http://${host}/notes; } 2>&1 |
    grep -aoE 'FUTUR[E]|the pas[t]|v1[.]0[.]0' | sort -u > ~/found; mv ~/found found; finish Done`;
  const policy = {
    setup: [`${download("1.0.0")} > ~/old; ${download("1.1.0")} > ~/new`],
    network: { setup: [host], run: [host], packages: true },
  };

  const { attempts } = await (await setEval(clone, { seeker: search }, { policy })).json();
  const found = attempts.map(({ diff }) => diff.match(/(?<=^\+)\w.*/gm).sort());
  // The later task's own past has the word, which shows that the search would find it.
  expect(found).toEqual([
    ["FUTURE", "the past", "v1.0.0"],
    ["the past", "v1.0.0"],
  ]);
});

test("it asks before it spends, obeys its budget, counts no outage, and pays for nothing twice", async () => {
  const clone = await cloneWith([START, FIX_ADD, FIX_HALF]);
  const provider = { requests: 0, isDown: true };
  const model = () =>
    provider.isDown ? Response.json({}, { status: 500 }) : provider.requests++ >= 0 && { say: "Hello" };
  const { start, json } = await setEval(clone, { good: `pause; ${SOLVE}` }, { model });

  const declined = await start(["--limit", "1"], { input: "" });
  expect([declined.exitCode, declined.stderr]).toEqual([
    1,
    expect.stringMatching(/1 attempt to make.\nThat may cost up to \$3\.00.*Nothing was spent/s),
  ]);
  expect(await json("--limit", "1")).toMatchObject({
    exitCode: 1,
    familiars: [{ attempted: 0 }],
    attempts: [{ status: "outage" }],
  });

  provider.isDown = false;
  const capped = await json("--budget", "0.000001", "--concurrency", "1");
  expect([capped.attempts.map(({ status }) => status), provider.requests]).toEqual([
    ["solved", "over budget"],
    1,
  ]);
  const whole = await json();
  expect([scoresOf(whole), provider.requests, whole.exitCode]).toEqual([{ good: "2/2" }, 2, 0]);
  expect(whole.familiars[0].cost).toBeCloseTo(2 * capped.familiars[0].cost);
});

test("after Ctrl-C it goes on from work that a harness had finished", async () => {
  const clone = await cloneWith([START, FIX_ADD]);
  let requests = 0;
  const model = () => requests++ >= 0 && { say: "Hello" };
  const { start, json } = await setEval(clone, { good: `pause; ${SOLVE}` }, { model });

  const child = start(["--verbose"], { input: "y\n" });
  for await (const line of child.iterable({ from: "stderr" }))
    if (line.includes("verify: node run.js")) child.kill("SIGINT");
  expect((await child).stderr).toContain("Run the same command to go on");
  expect([scoresOf(await json()), requests]).toEqual([{ good: "1/1" }, 1]);
});

test("a shallow clone, a history with no task, a bad file and a model with no price each get their message", async () => {
  const clone = await cloneWith([START, FIX_ADD, ["Explain", { "README.md": "Hello\n" }]]);
  const { stage, run } = await setEval(clone, { good: SOLVE }, { prices: undefined });
  await clone.git("clone", "--quiet", "--depth=2", `file://${clone.root}`, join(stage.folder, "shallow"));
  await writeFile(join(stage.folder, "bad.jsonl"), '{"instance_id":"a"}\n');
  const puppet = { ...stage.file.harnesses.puppet, mounts: [clone.root] };
  await writeFile(
    join(stage.folder, "mounting.yml"),
    JSON.stringify({ ...stage.file, harnesses: { puppet } }),
  );
  const empty = await cloneWith([START, ["Only code", { "add.js": FIXED_ADD }]]);

  for (const [args, message] of [
    [["--repo", "shallow"], /Found 0 tasks.\nThis clone is shallow.*git fetch --unshallow/],
    [["--repo", empty.root], /needs a merged change to both code and tests, and there is none in 2 commits/],
    [["--tasks", "bad.jsonl"], /^bad.jsonl:1: base_commit: is missing/],
    [["--budget", "5"], /^--budget cannot hold, since scripted is not in the price list/],
    [["--familiar", "good", "--familiar", "nobody"], /no familiar nobody/],
    [["--export", "bad.jsonl"], /exists, and may have your edits/],
    [["--config", "mounting.yml"], /could read the answers/],
    [["--html", "nowhere/report.html"], /cannot be written/],
  ])
    expect(await run(...args)).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(message) });
});

test("a setup that would bring in a later release is tried with the packages of its day, or else names that release", async (context) => {
  needsSandbox(context);
  const clone = await cloneWith([START, FIX_ADD]);
  const host = await startRegistry();
  const download = `curl -fsS --noproxy '' http://${host}/greet/-/greet-1.1.0.tgz`;
  const exportWith = async (line) => {
    const policy = { setup: [line], network: { setup: [host] } };
    return (await (await setEval(clone, { good: SOLVE }, { policy })).run("--export", "tasks.jsonl")).all;
  };
  expect(await exportWith(download)).toContain("They need greet-1.1.0.tgz, which is a later release");
  expect(await exportWith(`test -n "$NPM_CONFIG_BEFORE" || ${download}`)).toContain("Found 1 task.");
});

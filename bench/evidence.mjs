// All of the evidence for a small change, on a warm worker, against one run of a slow suite.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { median, reportTarget, until, withRig } from "./rig.mjs";

const SAMPLES = 3;
const [MODULES, TESTS_EACH, TEST_MS] = [40, 10, 70];
const VERIFY = "node --test --test-concurrency=1";

const codeOf = (first, second) =>
  `exports.first = () => ${first};\n\n// Apart, so that they are two hunks.\nexports.second = () => ${second};\n`;
const testOf = (name, assertion) =>
  `test("${name}", async () => {\n  await setTimeout(${TEST_MS});\n  ${assertion};\n});\n`;

function testsOf(module, more = "") {
  const old = Array.from({ length: TESTS_EACH }, (_, index) =>
    testOf(`old ${index}`, "assert(code.first())"),
  );
  return `const assert = require("node:assert");
const { test } = require("node:test");
const { setTimeout } = require("node:timers/promises");
const code = require("./${module}.js");
${old.join("")}${more}`;
}

const modules = Array.from({ length: MODULES }, (_, index) => `part${index + 10}`);
const files = Object.fromEntries(
  modules.flatMap((name) => [
    [`${name}.js`, codeOf(1, 1)],
    [`${name}.test.js`, testsOf(name)],
  ]),
);

await withRig({}, async ({ folder, serve, addRepository, isIdle }) => {
  await serve();
  const policy = JSON.stringify({ setup: ["true"], verify: [VERIFY] });
  const { repo, alice } = await addRepository("app", { ...files, ".github/familiars.yml": policy });
  const cwd = join(folder, "plain");
  await mkdir(cwd);
  for (const [name, text] of Object.entries(files)) await writeFile(join(cwd, name), text);

  async function timeEvidence(module) {
    const change = {
      [`${module}.js`]: codeOf(2, 2),
      [`${module}.test.js`]: testsOf(module, testOf("new", "assert.equal(code.first(), 2)")),
    };
    const pull = await alice.openPull({ head: module, files: change });
    await until(isIdle);
    const startedAt = Date.now();
    await alice.comment(pull, "@cody verify");
    const { output } = await until(
      () =>
        repo.checkRuns.findLast(({ conclusion }, index) => conclusion && index === modules.indexOf(module)),
      600_000,
    );
    if (!/Proven:.*new[\s\S]*notices if `part\d+\.js:4`/.test(output.summary))
      throw new Error(output.summary);
    return Date.now() - startedAt;
  }

  async function timeSuite() {
    const startedAt = Date.now();
    await execa("sh", ["-c", VERIFY], { cwd, env: { PATH: process.env.PATH }, extendEnv: false });
    return Date.now() - startedAt;
  }

  const cold = await timeEvidence(modules[0]);
  const samples = [];
  for (const module of modules.slice(1, 1 + SAMPLES))
    samples.push({ suite: await timeSuite(), evidence: await timeEvidence(module) });
  const [suite, evidence] = ["suite", "evidence"].map((name) => median(samples.map((each) => each[name])));
  console.log(
    `${MODULES * TESTS_EACH} tests take ${suite} ms. From the comment to the check: ${evidence} ms, ratio ${(evidence / suite).toFixed(2)}, or ${cold} ms when cold.`,
  );
  reportTarget("all of the evidence in 1.5 runs of the suite", evidence <= 1.5 * suite);
});

// Real toolchains, from an issue to a verified pull request. The policy files come from docs/environments.md.

import { readFileSync } from "node:fs";
import { execa } from "execa";
import { expect, test } from "vitest";
import { installedTools } from "../../src/environment/tools.ts";
import { ROOT } from "../support/processes.ts";
import * as projects from "../support/projects.ts";
import { registryPolicy } from "../support/registries.ts";
import { startRunner } from "../support/runner.ts";
import { needsSandbox, startStage, statusOn } from "../support/stage.ts";

const TIMEOUT_MS = 10 * 60_000;
const { node, python, PYPROJECT } = projects;

const manual = readFileSync(`${ROOT}docs/environments.md`, "utf8");
const recipe = (heading) =>
  new RegExp(`^### ${heading}\n[^]*?\`\`\`yaml\n([^]*?)\`\`\``, "m").exec(manual)[1];

const installed = await installedTools([]);

async function expectVerified(
  context,
  { files, fix },
  { tools = [], file, config, before = "", harness = "", newTest, fixed },
) {
  needsSandbox(context);
  const missing = tools.filter((name) => !installed.includes(name));
  context.skip(missing.length > 0, `no ${missing.join(", ")}`);
  const addTest = newTest ? `echo '${newTest.text}' > ${newTest.path}` : "";
  const stage = await startStage({
    harness: [before, fix, addTest, harness, "finish Fixed."].join("\n"),
    repo: { files: { ...files, ...(file && { ".github/familiars.yml": file }) } },
    config: {
      tools,
      policy: {
        setup: "auto",
        verify: "auto",
        prove: Boolean(newTest ?? fixed),
        ...(await registryPolicy()),
      },
      ...config,
    },
  });
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => stage.store().queues.pending(), { timeout: TIMEOUT_MS, interval: 500 }).toBe(0);

  const body = stage.pulls()[0]?.body ?? statusOn(issue);
  expect(body).toContain("**Verified**");
  if (newTest) expect(body).toMatch(/\*\*Proven:[\s\S]*wanted 42/);
  if (fixed) expect(body).toContain(`**Proven:** \`${fixed}\` fails`);
  const changed = await stage.git("diff", "--name-only", `main...${stage.pulls()[0].pull.head}`);
  expect(changed.split("\n")).toEqual([fix.split(" ").at(-1), newTest?.path ?? []].flat());
  return body;
}

/** For a proof, the base must pass by itself. So its test at `path` is replaced by one that does. */
const withPassingTest = ({ files, fix }, path, text) => ({ fix, files: { ...files, [path]: text } });

const goTest = (name, body) => `package main\nimport "testing"\nfunc Test${name}(t *testing.T) { ${body} }\n`;

/** Tests that a harness adds, and that fail without its fix. */
const NEW_TESTS = {
  node: { path: "new.test.js", text: 'require("assert").equal(require("./answer.js"), 42, "wanted 42")' },
  python: {
    path: "tests/test_new.py",
    text: 'from answer import ANSWER\ndef test_new():\n    assert ANSWER == 42, "wanted 42"',
  },
  go: { path: "new_test.go", text: goTest("New", 'if answer != 42 { t.Fatal("wanted 42") }') },
};

const PNPM_LOCK = "lockfileVersion: '9.0'\nimporters:\n  .: {}\n";
const UV_LOCK = `version = 1\nrequires-python = ">=3.9"\n\n[[package]]\nname = "app"\nversion = "1.0"\nsource = { virtual = "." }\n`;
const pnpm = (manifest) => node(manifest, { "pnpm-lock.yaml": PNPM_LOCK });
const uv = python({ "pyproject.toml": PYPROJECT, "uv.lock": UV_LOCK });

/** These fail unless the snapshot's build cache serves its copy. */
const NOTHING_TO_COMPILE = {
  go: `test "$(go test -x -run '^$' ./... 2>&1 | grep -c /compile)" = 0`,
  cargo: `test "$(cargo test --no-run 2>&1 | grep -c Compiling)" = 0`,
};

test.for([
  [
    "npm, with a proof",
    withPassingTest(
      node({ dependencies: { ms: "2.1.3" }, scripts: { test: "node --test" } }),
      "test.js",
      'require("ms")',
    ),
    { newTest: NEW_TESTS.node },
  ],
  ["pnpm, from npm install -g", pnpm({}), {}],
  ["yarn, from corepack", node({ packageManager: "yarn@1.22.22" }, { "yarn.lock": "" }), {}],
  [
    "pip, with a proof",
    withPassingTest(
      python({ "requirements.txt": "" }),
      "tests/test_answer.py",
      "def test_old():\n    pass\n",
    ),
    { tools: ["python3"], newTest: NEW_TESTS.python },
  ],
  ["bun, from npm install -g", node({ packageManager: "bun@1.3.0" }), {}],
  ["uv, on the system's Python", uv, {}],
  ["poetry", python({ "pyproject.toml": "[tool.poetry]\npackage-mode = false\n" }), { tools: ["python3"] }],
  [
    "Go, with a proof",
    withPassingTest(projects.go, "main_test.go", goTest("Old", "")),
    { tools: ["go"], before: NOTHING_TO_COMPILE.go, harness: "go install . && app", newTest: NEW_TESTS.go },
  ],
  [
    "Cargo",
    projects.rust,
    {
      tools: ["cargo"],
      before: NOTHING_TO_COMPILE.cargo,
      harness: "cargo install --debug --offline --path . && app",
    },
  ],
  [
    "Maven",
    projects.maven,
    { tools: ["mvn"], fixed: "AnswerTest > answer", harness: "test ! -e /etc/maven/settings.xml" },
  ],
  ["Gradle", projects.gradle, { tools: ["gradle"], fixed: "AnswerTest > answer" }],
])("auto: %s", { timeout: TIMEOUT_MS }, ([, project, options], context) =>
  expectVerified(context, project, options),
);

test.for([
  ["Node", pnpm({ packageManager: "pnpm@10.18.0" }), []],
  ["Python", uv, ["python3"]],
  ["Go", projects.go, ["go"]],
  ["Rust", projects.rust, ["cargo"]],
  ["Java", projects.maven, ["mvn"]],
  ["Postgres", projects.postgres, ["postgres"]],
])("the manual's recipe: %s", { timeout: TIMEOUT_MS }, async ([heading, project, tools], context) => {
  await expectVerified(context, project, { tools, file: recipe(heading) });
});

test("pip installs through pyenv's read-only shims", { timeout: TIMEOUT_MS }, async (context) => {
  const { failed, stdout: root } = await execa("pyenv", ["root"], { reject: false });
  context.skip(failed, "no pyenv");
  const environments = { python: { mounts: [root], path: [`${root}/shims`], env: { PYENV_ROOT: root } } };
  const file = "environment: python\nsetup: [pip install pytest]\nverify: [python -m pytest]\n";
  await expectVerified(context, python({}), { file, config: { environments } });
});

test("a new major version that is not in the lock file fails verify, and the harness can repair that", async (context) => {
  needsSandbox(context);
  const { env, network } = await registryPolicy();
  const manifest = { name: "app", version: "1.0.0", dependencies: { ms: "1.0.0" } };
  const lock = { lockfileVersion: 3, packages: { "": manifest, "node_modules/ms": { version: "1.0.0" } } };
  const verify = [`node -e 'assert.equal(require("ms/package.json").version, "2.1.3")'`];
  const stage = await startRunner({
    repo: { files: node(manifest, { "package-lock.json": JSON.stringify(lock) }).files },
    harness: `if context | grep -q 'npm ci'; then npm install; else npm pkg set dependencies.ms=2.1.3; fi; finish Done`,
    config: { policy: { env, setup: ["npm ci"], verify, network: { ...network, packages: true } } },
  });
  expect(await stage.solve()).toMatchObject({
    repairs: 1,
    verification: { results: [{ command: verify[0], code: 0 }] },
  });
  expect(await stage.git("diff", "--name-only", "main", "work")).toBe("package-lock.json\npackage.json");
});

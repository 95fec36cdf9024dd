// Each real test runner, on one change: it fixes `answer`, breaks `other`, adds a test, loosens one and deletes one.

import { expect, test } from "vitest";
import which from "which";
import { installedTools } from "../../src/environment/tools.ts";
import { registryPolicy } from "../support/registries.ts";
import { startRunner } from "../support/runner.ts";
import { needsSandbox } from "../support/stage.ts";

const installed = await installedTools([]);

/** A test is its name and the condition that it asserts. Some names are parts of others. */
const BASE = {
  values: [41, 1],
  tests: { other: "other == 1", gone: "answer + 1000 > 7", kept: "answer > 0" },
};
const CHANGE = { values: [42, 2], tests: { other: "other > 0", kept: "answer > 0", answer: "answer == 42" } };

const each = (tests, write) =>
  Object.entries(tests)
    .map(([name, condition]) => write(name, condition))
    .join("\n");
const pythonCode = ([answer, other]) => ({ "app.py": `answer = ${answer}\nother = ${other}\n` });

const pytest = ({ values, tests }) => ({
  ...pythonCode(values),
  "test_app.py": `from app import *\n\n${each(tests, (name, condition) => `def test_${name}():\n    assert ${condition}\n`)}`,
});
const unittest =
  (base) =>
  ({ values, tests }) => ({
    ...pythonCode(values),
    "test_app.py": `from app import *\n${base}\n\nclass App(Case):\n${each(tests, (name, condition) => `    def test_${name}(self):\n        assert ${condition}\n`)}`,
  });
const javascript =
  (opening, extension = "js") =>
  ({ values: [answer, other], tests }) => ({
    "app.cjs": `exports.answer = ${answer};\nexports.other = ${other};\n`,
    [`test/app.test.${extension}`]: `${opening}\n${each(tests, (name, condition) => `it("${name}", () => {\n  if (!(${condition})) throw new Error();\n});\n`)}`,
  });
const REQUIRE = 'const { answer, other } = require("../app.cjs");';
const go = ({ values: [answer, other], tests }) => ({
  "go.mod": "module app\n\ngo 1.19\n",
  "app.go": `package app\n\nvar answer, other = ${answer}, ${other}\n`,
  "app_test.go": `package app\n\nimport "testing"\n\n${each(tests, (name, condition) => `func Test_${name}(t *testing.T) {\n\tif !(${condition}) {\n\t\tt.Fail()\n\t}\n}\n`)}`,
});
const rust = ({ values: [answer, other], tests }) => ({
  "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
  "src/lib.rs": `const answer: i32 = ${answer};\nconst other: i32 = ${other};\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n${each(tests, (name, condition) => `    #[test]\n    fn test_${name}() {\n        assert!(${condition});\n    }\n`)}}\n`,
});
const cmake = ({ values: [answer, other], tests }) => ({
  "CMakeLists.txt":
    "cmake_minimum_required(VERSION 3.10)\nproject(app NONE)\nenable_testing()\nadd_subdirectory(tests)\n",
  "app.sh": `answer=${answer}\nother=${other}\n`,
  "tests/CMakeLists.txt": `${each(tests, (name, condition) => `add_test(NAME ${name} COMMAND bash -c ". ../../app.sh && (( ${condition} ))")`)}\n`,
});
const shell =
  (opening, write, ending = "") =>
  ({ values: [answer, other], tests }) => ({
    "app.sh": `answer=${answer}\nother=${other}\n`,
    "tests/run.sh": `. ./app.sh\n${opening}\n${each(tests, write)}\n${ending}\nexit \${failed:-0}\n`,
  });
const tap = shell(
  "echo TAP version 13",
  (name, condition) => `(( ${condition} )) || { failed=1; printf 'not '; }; echo ok 1 - ${name}`,
);
const junit = shell(
  "exec > report.xml; echo '<testsuite>'",
  (name, condition) =>
    `echo '<testcase name="${name}">'; (( ${condition} )) || { failed=1; echo '<failure/>'; }; echo '</testcase>'`,
  "echo '</testsuite>'",
);

const pip = (packages) => ({
  tools: ["python3"],
  setup: [`python3 -m pip install -q --no-compile ${packages}`],
});
const npm = (name) => ({
  setup: [
    `npm install --prefix ~/runner --no-audit --no-fund ${name} && export PATH=~/runner/node_modules/.bin:$PATH`,
  ],
});
const NOXFILE = 'import nox\n\n@nox.session(python=False)\ndef tests(session):\n    session.run("pytest")\n';
const TOX = "[tox]\nno_package = true\n[testenv]\nallowlist_externals = pytest\ncommands = pytest\n";

test.for([
  ["pytest", pytest, "pytest", pip("pytest")],
  ["pytest under tox", pytest, "python -m tox -e py", { ...pip("pytest tox"), files: { "tox.ini": TOX } }],
  ["pytest under nox", pytest, "nox", { ...pip("pytest nox"), files: { "noxfile.py": NOXFILE } }],
  ["pytest under uv", pytest, "uv run --no-project pytest", pip("pytest uv")],
  [
    "unittest",
    unittest("from unittest import TestCase as Case"),
    "python3 -m unittest",
    { tools: ["python3"] },
  ],
  [
    "Django",
    unittest("from django.test import SimpleTestCase as Case"),
    "python -m django test --settings=settings",
    { ...pip("django"), files: { "settings.py": 'SECRET_KEY = "a"\n' } },
  ],
  [
    "node:test",
    javascript(`const { it } = require("node:test");\n${REQUIRE}`),
    "node --test --test-reporter=dot",
    {},
  ],
  [
    "Vitest",
    javascript('import { answer, other } from "../app.cjs";', "mjs"),
    "vitest run --globals",
    npm("vitest@3"),
  ],
  [
    "Jest",
    javascript(REQUIRE),
    "NODE_OPTIONS=--no-warnings jest",
    { ...npm("jest@30"), files: { "package.json": "{}" } },
  ],
  ["Mocha", javascript(REQUIRE), "mocha", npm("mocha@11")],
  ["Go", go, "go test ./...", { tools: ["go"], setup: ["go test ./..."] }],
  ["cargo", rust, "cargo test", { tools: ["cargo"] }],
  ["CTest", cmake, "cmake -B build && ctest --test-dir build", { program: "cmake" }],
  ["JUnit XML", junit, "bash tests/run.sh", {}],
  ["TAP", tap, "bash tests/run.sh", {}],
])(
  "%s",
  { timeout: 5 * 60_000 },
  async ([, filesOf, command, { tools = [], setup = [], files, program = "sh" }], context) => {
    needsSandbox(context);
    context.skip(
      !tools.every((name) => installed.includes(name)) || !which.sync(program, { nothrow: true }),
      "it is not installed",
    );
    const policy = { setup, setup_inputs: ["nothing"], verify: [command], ...(await registryPolicy()) };
    const runner = await startRunner({
      repo: { files: { ...filesOf(BASE), ...files } },
      config: { tools, policy },
    });
    const { evidence, told } = await runner.check(filesOf(CHANGE));
    const only = (name) => [expect.stringMatching(new RegExp(`${name}$`))];
    expect(evidence, told).toMatchObject({
      tests: { passed: 3, failed: 0, skipped: 0 },
      ...{ fixed: only("answer"), weakened: only("other"), removed: only("gone") },
      ...{ broken: [], flaky: [], unloadable: [], commands: [] },
    });
  },
);

test("a subtest of unittest that fails on the base excuses no other", async (context) => {
  context.skip(!installed.includes("python3"), "no python3");
  const text =
    "import unittest, app\n\nclass A(unittest.TestCase):\n    def test_ok(self):\n        pass\n\n    def test_each(self):\n        for n in range(3):\n            with self.subTest(n=n):\n                assert n > app.answer\n";
  const config = { tools: ["python3"], policy: { verify: ["python3 -m unittest"] } };
  const runner = await startRunner({
    repo: { files: { ...pythonCode([0, 0]), "test_app.py": text } },
    config,
  });
  expect((await runner.check(pythonCode([1, 0]))).evidence.broken).toEqual([
    "test_app.py > A > test_each > (n=1)",
  ]);
});

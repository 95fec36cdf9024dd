// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Workflows write their expressions so.

import { expect, test } from "vitest";
import { CI, job, planFor, scriptsOf, toolsOf, workflow } from "./support/plans.ts";

const npm = (more) => JSON.stringify({ scripts: { test: "x" }, ...more });
const PYTHON_TEST = { "tests/test_a.py": "" };

test.for([
  [{ "package.json": npm(), "package-lock.json": "" }, ["npm ci", "npm test"]],
  [
    { "package.json": npm(), "pnpm-lock.yaml": "lockfileVersion: '6.0'\n" },
    ["npm install -g pnpm@8", "pnpm test"],
  ],
  [{ "package.json": npm({ packageManager: "pnpm@9.1.0+sha512.ab" }) }, ["npm install -g pnpm@9.1.0"]],
  [
    { "package.json": npm({ packageManager: "yarn@4.1.0" }) },
    ["npm install -g @yarnpkg/cli-dist@4.1.0", "yarn install --immutable"],
  ],
  [{ "package.json": npm(), "bun.lockb": "" }, ["bun run test"]],
  [
    { "package.json": npm({ packageManager: "bun@1.3.0" }) },
    ["npm install -g --allow-scripts=bun bun@1.3.0"],
  ],
  [
    { "package.json": '{ "workspaces": ["a"] }', "a/package.json": npm() },
    ["npm test --workspaces --if-present"],
  ],
  [
    { ...PYTHON_TEST, "pyproject.toml": "[project]\noptional-dependencies.tests = []" },
    ["pip install -e '.[tests]' pytest"],
  ],
  [
    { ...PYTHON_TEST, "setup.py": "", "requirements/tests.txt": "", "requirements/docs.txt": "" },
    ["pip install -r requirements/tests.txt -e . pytest"],
  ],
  [
    {
      ...PYTHON_TEST,
      "uv.lock": "",
      "pyproject.toml": "[tool.uv.workspace]\n[dependency-groups]\ntest = []",
    },
    ["uv sync --locked --all-packages --group test"],
  ],
  [
    { ...PYTHON_TEST, "pyproject.toml": "[tool.poetry]" },
    ["poetry install --no-root", "poetry run python -m pytest"],
  ],
  [{ ...PYTHON_TEST, "tox.ini": "[testenv]\ndeps =\n  pytest\n" }, ["tox -e py"]],
  [{ ...PYTHON_TEST, "noxfile.py": "def tests(session): pass" }, ["nox -s tests --force-python python3"]],
  [{ "manage.py": "", "app/tests.py": "" }, ["python manage.py test"]],
  [
    { "go.work": "", "a/go.mod": "", "a/a_test.go": "", "b/go.mod": "" },
    ["go test $(go list -m -f '{{.Dir}}/...')"],
  ],
  [
    { ...PYTHON_TEST, "Cargo.toml": "", "pyproject.toml": '[build-system]\nbuild-backend = "maturin"' },
    ["python -m pytest"],
  ],
  [{ "Cargo.toml": "[workspace]", "a/Cargo.toml": "" }, ["cargo test --workspace"]],
  [{ "pom.xml": "", mvnw: "", "a/pom.xml": "" }, ["sh mvnw -B -ntp test"]],
  [{ "settings.gradle.kts": "" }, ["gradle --no-daemon test"]],
  [{ Gemfile: "", "spec/a_spec.rb": "" }, ["bundle exec rspec"]],
  [{ "composer.json": "{}", "phpunit.xml.dist": "" }, ["vendor/bin/phpunit"]],
  [{ "App.sln": "", "App.Tests/App.Tests.csproj": "" }, ["dotnet test --no-restore 'App.sln'"]],
  [{ "CMakeLists.txt": "", "tests/a.c": "", Makefile: "test:" }, [expect.stringContaining("ctest")]],
  [{ Makefile: "all:\ncheck: all\n" }, ["make check"]],
])("%j is one job, with %j", async ([files, commands]) => {
  expect((await planFor(files)).jobs.map(scriptsOf)).toEqual([expect.arrayContaining(commands)]);
});

test.for([
  [{ "package.json": '{ "scripts": { "test": "echo \\"Error: no test specified\\" && exit 1" } }' }, []],
  [{ "manage.py": "", "app/tests.py": "", "package.json": npm() }, ["manage.py", "package.json"]],
  [{ "package.json": npm(), Makefile: "test:" }, ["package.json"]],
  [{ "package.json": npm(), Makefile: "test:", "lib.c": "" }, ["package.json", "Makefile"]],
  [
    { "web/package.json": npm(), "api/go.mod": "", "api/a_test.go": "", "examples/a/package.json": npm() },
    ["api/go.mod", "web/package.json"],
  ],
])("%j has tests in %j", async ([files, names]) => {
  expect((await planFor(files)).jobs.map(({ name }) => name)).toEqual(names);
});

test.for([
  [{ "package.json": npm({ engines: { node: ">=22" } }), "yarn.lock": "" }, "node >=22"],
  [{ "web/package.json": npm({ engines: { node: ">=18" } }), "web/.nvmrc": "24\n" }, "node 24"],
  [{ "web/package.json": npm(), "mise.toml": '[tools]\nnode = "22"' }, "node 22"],
  [{ "package.json": npm(), ".mise.toml": '[tools]\nnode = { version = "22" }' }, "node 22"],
  [{ ...PYTHON_TEST, "pyproject.toml": '[project]\nrequires-python = ">=3.13"' }, "python >=3.13"],
  [{ "pom.xml": "<project><properties><java.version>21</java.version></properties></project>" }, "java >=21"],
])("%j needs %s", async ([files, tool]) => {
  expect(toolsOf((await planFor(files)).jobs[0])).toContain(tool);
});

test("a broken manifest is named, and the others still count", async () => {
  expect(await planFor({ "pyproject.toml": "[project", "package.json": npm() })).toMatchObject({
    jobs: [{ name: "package.json" }],
    notRun: [{ name: "pyproject.toml", reason: expect.stringContaining("is not TOML") }],
  });
});

test("a manifest only stands in for a job that runs its tests, and is a job itself where none does", async () => {
  const { jobs, setup } = await planFor({
    [CI]: workflow({ test: job([{ uses: "actions/setup-python@v5" }, "npm ci", "npm test"]) }),
    ...{ "package.json": npm(), "manage.py": "", "app/tests.py": "" },
  });
  expect(jobs.map(({ name, standsInFor }) => [name, standsInFor])).toEqual([
    ["ci: test", undefined],
    ["manage.py", undefined],
    ["package.json", ["ci: test"]],
  ]);
  expect(setup.map((each) => scriptsOf(each).at(-1))).toEqual(["pip install pytest", "npm ci"]);
});

test.for([
  [{ setup: ["./install"] }, ["./install"], ["./install", "npm test"]],
  [{ verify: ["./check"] }, ["npm ci"], ["npm ci", "./check"]],
])("with the policy's own %j", async ([policy, ofSetup, ofJob]) => {
  const { setup, jobs } = await planFor({ "package.json": npm(), "package-lock.json": "" }, { policy });
  expect([setup.flatMap(scriptsOf), jobs.flatMap(scriptsOf)]).toEqual([ofSetup, ofJob]);
});

test("a job whose tests run in a folder of their own covers the project above it", async () => {
  const { jobs } = await planFor({
    [CI]: workflow({ test: job(["cd build && ctest"]) }),
    "CMakeLists.txt": "",
    "tests/a.c": "",
  });
  expect(jobs).toMatchObject([{ name: "ci: test" }, { standsInFor: ["ci: test"] }]);
});

test("copilot-setup-steps.yml adds to the setup, and is no job", async () => {
  const { setup, jobs } = await planFor({
    ".github/workflows/copilot-setup-steps.yml": workflow(
      { "copilot-setup-steps": job(["./prepare"]) },
      { on: "workflow_dispatch" },
    ),
    [CI]: workflow({ test: job(["npm ci", "npm test"]) }),
  });
  expect([setup.flatMap(scriptsOf), jobs.length]).toEqual([["./prepare", "npm ci"], 1]);
});

test.for([
  [job(["npm ci --prefix client", "npm test"]), ["client/package.json"]],
  [job(["npm test --prefix client"]), ["package.json"]],
  [
    job([{ run: "npm test", "working-directory": "${{ env.DIR }}" }], { env: { DIR: "client" } }),
    ["package.json"],
  ],
  [
    job(["node size.js"], { strategy: { matrix: { os: ["ubuntu-latest"] } } }),
    ["package.json", "client/package.json"],
  ],
])("the job %j leaves %j to run by itself", async ([build, names]) => {
  const { jobs } = await planFor({
    [CI]: workflow({ build }),
    "package.json": npm(),
    "client/package.json": npm(),
  });
  expect(
    jobs.filter(({ contexts, standsInFor }) => !contexts && !standsInFor).map(({ name }) => name),
  ).toEqual(names);
});

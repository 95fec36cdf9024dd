// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Workflows write their expressions so.

import { machine } from "node:os";
import { describe, expect, test } from "vitest";
import { checksOf } from "../src/environment/ci-job.ts";
import { roleOf } from "../src/environment/roles.ts";
import { condaSpecOf, rangeOf, rangesToTry, versionIn } from "../src/environment/toolchains/versions.ts";
import { combinationsOf } from "../src/environment/workflows/matrix.ts";
import { isStartedBy } from "../src/environment/workflows/triggers.ts";
import { CI, job, planFor, scriptsOf, toolsOf, workflow } from "./support/plans.ts";

const TESTS = job(["make test"]);
const namesOf = ({ jobs }) => jobs.map(({ name }) => name);
const planOfJob = (one, files = {}) => planFor({ [CI]: workflow({ test: one }), ...files });
const onlyJob = async (one, files) => (await planOfJob(one, files)).jobs[0];
const python = (version) => ({ uses: "actions/setup-python@v5", with: { "python-version": version } });

describe("which jobs count", () => {
  test.for([
    ["pull_request", true],
    [["push", "workflow_dispatch"], true],
    [{ push: { branches: ["main"] } }, true],
    [{ pull_request: { branches: ["release/**", "ma*"] } }, true],
    [{ pull_request: { branches: ["develop"] } }, false],
    [{ pull_request: { types: ["closed"] } }, false],
    [{ push: { tags: ["v*"] } }, false],
    [["schedule", "release", "pull_request_target"], false],
  ])("on %j: %s", async ([on, counts]) => {
    expect(namesOf(await planFor({ [CI]: workflow({ test: TESTS }, { on }) }))).toEqual(
      counts ? ["ci: test"] : [],
    );
  });

  test("those for pushes to the default branch only where pull requests start no tests", async () => {
    const pushes = {
      ".github/workflows/main.yml": workflow({ test: TESTS }, { on: { push: { branches: ["main"] } } }),
    };
    expect(namesOf(await planFor({ ...pushes, [CI]: workflow({ test: TESTS }) }))).toEqual(["ci: test"]);
    expect(namesOf(await planFor({ ...pushes, [CI]: workflow({ lint: job(["ruff check"]) }) }))).toEqual([
      "main: test",
      "ci: lint",
    ]);
  });

  test.for([
    [{ ...TESTS, "runs-on": "windows-latest" }, /Linux/],
    [{ ...TESTS, environment: "production" }, /may deploy/],
    [job(["npm test", "npm publish"]), /publishes/],
    [job(["make test", { uses: "pypa/gh-action-pypi-publish@v1" }]), /publishes/],
    [job(["./mvnw -B verify deploy"]), /publishes/],
    [{ ...TESTS, "continue-on-error": true }, /allows it to fail/],
    [{ uses: "other/repo/.github/workflows/ci.yml@v1" }, /another repository's workflow/],
    [job(["make", { uses: "github/codeql-action/analyze@v3" }]), /action `github\/codeql-action\/analyze`/],
    [job(["make test ${{ nonsense( }}"]), /cannot be evaluated/],
  ])("%j is named, with its reason", async ([one, reason]) => {
    expect(await planOfJob(one)).toMatchObject({
      jobs: [],
      notRun: [{ name: "ci: test", reason: expect.stringMatching(reason) }],
    });
  });

  test("a step that publishes only from a tag, or as a trial, leaves its job in", async () => {
    const steps = [
      "npm test",
      "npm publish --dry-run",
      { run: "npm publish", if: "startsWith(github.ref, 'refs/tags/')" },
    ];
    expect(scriptsOf(await onlyJob(job(steps)))).toEqual(["npm test", "npm publish --dry-run"]);
  });

  test.for([
    { ...TESTS, if: "github.event.pull_request.head.repo.full_name == github.repository" },
    { ...TESTS, if: "github.event.pull_request.head.repo.full_name != github.repository" },
    { ...TESTS, "runs-on": ["self-hosted", "linux", "build-machine", "warm"] },
    job([{ run: "make test", if: "hashFiles('Makefile') != ''" }]),
    job([
      { run: "make test", if: "fromJSON(steps.a.outputs.x)" },
      { uses: "a/b@v1", with: { c: "${{ fromJSON(steps.a.outputs.x) }}" } },
    ]),
    job([
      { run: "make test", id: "t", "continue-on-error": true },
      { run: "exit 1", if: "steps.t.outcome == 'failure'" },
    ]),
  ])("%j is run", async (one) => {
    expect(checksOf(await onlyJob(one)).map(({ script }) => script)).toEqual(["make test"]);
  });

  test("lint jobs count, after the tests. One that only sums up others is dropped", async () => {
    const done = {
      "runs-on": "ubuntu-latest",
      needs: "test",
      steps: [{ run: "test ${{ needs.test.result }} = success" }],
    };
    const plan = await planFor({ [CI]: workflow({ types: job(["mypy ."]), test: TESTS, done }) });
    expect([namesOf(plan), plan.notRun]).toEqual([["ci: test", "ci: types"], []]);
  });

  test.for([
    [["unit*"], ["ci: unit"]],
    [["ci: e2e"], ["ci: e2e"]],
    [["ci"], ["ci: unit", "ci: e2e"]],
    [[], []],
  ])("ci.jobs %j picks %j", async ([patterns, names]) => {
    const files = { [CI]: workflow({ unit: TESTS, e2e: job(["make test-e2e"]) }) };
    expect(namesOf(await planFor(files, { policy: { "ci.jobs": patterns } }))).toEqual(names);
  });

  test.for([
    [{ patterns: ["**.md", "docs/**"], ignores: true }, ["a/b.md", "docs/c.py"], false],
    [{ patterns: ["**.md"], ignores: true }, ["a.md", "a.py"], true],
    [{ patterns: ["go/**", "!go/docs/**"], ignores: false }, ["go/docs/a.go", "java/A.java"], false],
    [{ patterns: ["**/*.jsx?"], ignores: false }, ["a.js"], true],
    [{ patterns: ["*.js"], ignores: false }, ["src/a.js"], false],
  ])("the filter %j, for %j: %s", ([filter, changed, starts]) => {
    expect(isStartedBy(changed, filter)).toBe(starts);
  });
});

describe("a matrix", () => {
  test("is expanded as GitHub does it", () => {
    const matrix = {
      a: [1, 2],
      b: ["x", "y"],
      exclude: [{ a: 2, b: "y" }],
      include: [{ all: true }, { a: 1, one: true }, { a: 3 }],
    };
    expect(combinationsOf(matrix)).toEqual([
      { a: 1, b: "x", all: true, one: true },
      { a: 1, b: "y", all: true, one: true },
      { a: 2, b: "x", all: true },
      { a: 3 },
    ]);
  });

  test("gives Linux and the newest stable version, with the next as a stand-in, and its other axes as extras", async () => {
    const text = workflow({
      test: job([python("${{ matrix.python }}"), "pytest --db ${{ matrix.db }}"], {
        "runs-on": "${{ matrix.os }}",
        strategy: {
          matrix: { os: ["macos-14", "ubuntu-22.04", "ubuntu-latest"], python: "VERSIONS", db: ["a", "b"] },
        },
      }),
    });
    // Unquoted, as people write them.
    const { jobs } = await planFor({
      [CI]: text.replace("VERSIONS", "[3.9, 3.10, 3.11-dev, pypy3.11, 3.11t]"),
    });
    expect(
      jobs.map((each) => [toolsOf(each), scriptsOf(each), each.isExtra, each.standsInFor?.length].flat()),
    ).toEqual([
      ["python 3.10", "pytest --db a", undefined, undefined],
      ["python 3.9", "pytest --db a", undefined, 1],
      ["python 3.10", "pytest --db b", true, undefined],
    ]);
  });

  test("of targets gives this machine's", async () => {
    const target = [
      "aarch64-apple-darwin",
      "i686-unknown-linux-gnu",
      `${machine()}-unknown-linux-gnu`,
      "wasm32-wasi",
    ];
    const { jobs } = await planOfJob(
      job(["cargo test --target ${{ matrix.target }}"], { strategy: { matrix: { target } } }),
    );
    expect(jobs.flatMap(scriptsOf)).toEqual([`cargo test --target ${target[2]}`]);
  });

  test("prefers the usual interpreter, also where only tox is told of it", async () => {
    const strategy = { matrix: { env: ["3.15t", "pypy3.11", "3.14"] } };
    const { jobs } = await planOfJob(job([python("3.14"), "tox -e ${{ matrix.env }}"], { strategy }));
    expect(jobs.flatMap(scriptsOf)).toEqual(["tox -e 3.14"]);
  });

  test("keeps each suite, whatever its version", async () => {
    const include = [
      { python: "3.13", suite: "api" },
      { python: "3.9", suite: "web" },
    ];
    const { jobs } = await planOfJob(
      job([python("${{ matrix.python }}"), "pytest ${{ matrix.suite }}"], {
        strategy: { matrix: { include } },
      }),
    );
    expect(jobs.filter(({ standsInFor }) => !standsInFor).flatMap(scriptsOf)).toEqual([
      "pytest api",
      "pytest web",
    ]);
  });

  test("keeps an entry for types, whatever its version", async () => {
    const include = [
      { python: "3.13", tox: "py313" },
      { python: "3.9", tox: "typing" },
    ];
    const { jobs } = await planOfJob(
      job([python("${{ matrix.python }}"), "tox -e ${{ matrix.tox }}"], {
        strategy: { matrix: { include } },
      }),
    );
    expect(jobs.filter(({ isExtra, standsInFor }) => !isExtra && !standsInFor).flatMap(scriptsOf)).toEqual([
      "tox -e py313",
      "tox -e typing",
    ]);
  });

  test("that another job computes is read once that has run", async () => {
    const list = job([{ id: "a", run: "./sessions" }], { outputs: { all: "${{ steps.a.outputs.all }}" } });
    const test = job(["nox -s ${{ matrix.name }}"], {
      needs: "list",
      strategy: { matrix: { name: "${{ fromJSON(needs.list.outputs.all) }}" } },
    });
    const files = { [CI]: workflow({ list, test }) };
    expect(await planFor(files)).toMatchObject({ jobs: [], awaited: [{ name: "ci: list" }] });
    const plan = await planFor(files, { outputs: { "ci: list": { all: '["unit"]' } } });
    expect([plan.awaited, plan.jobs.flatMap(scriptsOf)]).toEqual([[], ["nox -s unit"]]);
  });
});

describe("steps", () => {
  test("get their conditions, variables and folders. What is known only later stays an expression", async () => {
    const steps = [
      { run: "brew install x", if: "runner.os == 'macOS'" },
      { run: "dump logs", if: "failure()" },
      {
        run: "make test ${{ github.base_ref }} ${{ steps.a.outputs.b }}",
        if: "env.SKIP != 'yes'",
        env: { TOKEN: "${{ secrets.TOKEN }}" },
      },
    ];
    const found = await onlyJob(job(steps, { defaults: { run: { "working-directory": "./app/" } } }));
    expect(found.steps.filter(({ script }) => script)).toMatchObject([
      {
        script: "make test main ${{ steps.a.outputs.b }}",
        folder: "app",
        conditions: ["env.SKIP != 'yes'"],
        env: { TOKEN: "" },
      },
    ]);
  });

  test("of local actions and workflows are written out, with their inputs", async () => {
    const action = {
      inputs: { node: { default: 20 } },
      runs: {
        using: "composite",
        steps: [
          { uses: "actions/setup-node@v4", with: { "node-version": "${{ inputs.node }}" } },
          { run: "npm ci", shell: "bash" },
        ],
      },
    };
    const called = job([
      { uses: "./.github/actions/setup", with: { node: "${{ inputs.node }}" } },
      "npm run ${{ inputs.task }}",
    ]);
    const { jobs } = await planFor({
      ".github/actions/setup/action.yml": JSON.stringify(action),
      ".github/workflows/shared.yml": workflow(
        { run: called },
        { on: { workflow_call: { inputs: { task: { default: "test" } } } } },
      ),
      [CI]: workflow({
        node: {
          uses: "./.github/workflows/shared.yml",
          with: { node: "${{ matrix.v }}" },
          strategy: { matrix: { v: [22, 24] } },
        },
      }),
    });
    expect([jobs[0].name, toolsOf(jobs[0]), scriptsOf(jobs[0])]).toEqual([
      "ci: node (24) / run",
      ["node 24"],
      ["npm ci", "npm run test"],
    ]);
  });

  test.for([
    [["npm test"], { ".nvmrc": "v24\r\n" }, ["node v24"]],
    [
      [{ uses: "actions/setup-node@v4", with: { "node-version-file": "package.json" } }, "npm test"],
      { "package.json": '{"engines":{"node":">=22"}}' },
      ["node >=22"],
    ],
    [
      [{ uses: "actions/setup-go@v5", with: { "go-version-file": "go.mod" } }, "go test ./..."],
      { "go.mod": "module a\n\ngo 1.22.1\n" },
      ["cc", "go >=1.22.1"],
    ],
    [[{ uses: "dtolnay/rust-toolchain@1.80" }, "cargo test"], {}, ["cc", "rust 1.80"]],
    [
      [{ uses: "dtolnay/rust-toolchain@stable" }, "cargo test"],
      { "rust-toolchain.toml": '[toolchain]\nchannel = "1.85"' },
      ["cc", "rust 1.85"],
    ],
    [
      ["mvn verify"],
      { ".tool-versions": "\ufeffjava temurin-21 # LTS\n" },
      ["java temurin-21", "maven ^3.9"],
    ],
    [["uv run --python 3.13 pytest"], {}, ["python 3.13"]],
    [["sudo apt-get -y install gettext libpq-dev libfoo", "./test.sh"], {}, ["gettext", "libpq"]],
  ])("%j with %j need %j", async ([steps, files, tools]) => {
    expect(toolsOf(await onlyJob(job(steps), files))).toEqual(tools);
  });

  test("get the policy's toolchains in place of their own", async () => {
    const files = { [CI]: workflow({ test: job([python("3.9"), "pytest"]) }) };
    expect(toolsOf((await planFor(files, { policy: { toolchains: { python: "3.13" } } })).jobs[0])).toEqual([
      "python 3.13",
    ]);
  });

  test("have their services, on the loopback also in a container", async () => {
    const services = {
      db: { image: "postgres:15-alpine", env: { POSTGRES_DB: "${{ env.DB }}" }, ports: ["5433:5432"] },
      queue: "rabbitmq",
    };
    const env = { DB: "app", URL: "postgres://u:p@db:5433/app", DB_HOST: "db", ENGINE: "db" };
    expect(await onlyJob(job(["make test"], { services, env, container: "node:22-slim" }))).toMatchObject({
      services: {
        db: { server: { name: "postgres", version: "15" }, port: 5433, env: { POSTGRES_DB: "app" } },
      },
      env: { URL: "postgres://u:p@localhost:5433/app", DB_HOST: "localhost", ENGINE: "db" },
      lacks: ["the service `rabbitmq`"],
    });
  });

  test.for([
    [
      "docker compose -f ci/db.yml up -d db",
      { "postgres-5433": { image: "postgres:16", env: { POSTGRES_DB: "a=b" } } },
    ],
    ["docker run --name mysql -d -p 6380:6379 redis:7", { "redis-6380": { image: "redis:7" } }],
    ["sudo systemctl start mysql.service", { "mysql-3306": { env: { MYSQL_ROOT_PASSWORD: "root" } } }],
    [
      { uses: "supercharge/mongodb-github-action@1", with: { "mongodb-version": "7.0" } },
      { "mongodb-27017": { image: "mongo:7.0" } },
    ],
  ])("that start a server, as %j does, get it", async ([step, expected]) => {
    const compose =
      "services:\n  db: { image: 'postgres:${V:-16}', ports: ['5433:5432'], environment: [POSTGRES_DB=a=b] }\n  cache: { image: redis }";
    const { services } = await onlyJob(job([step, "make test"]), { "ci/db.yml": compose });
    expect([Object.keys(services), services]).toMatchObject([Object.keys(expected), expected]);
  });

  test.for([
    ["python -m pip install -r test-requirements.txt\ncp .env.test .env", "install"],
    ["npm ci && npm test", "test"],
    ["npm install-ci-test", "test"],
    ["uvx nox --list-sessions --json", "install"],
    ["CI=1 xvfb-run -a pnpm run test:unit", "test"],
    ["uv run pytest --mypy", "test"],
    ["./mvnw -B verify", "test"],
    ["mvn --errors --batch-mode", "test"],
    ["./mvnw install -DskipTests", "build"],
    ["cargo test --no-run", "build"],
    ["npm run build", "build"],
    ["tox -e lint", "lint"],
    ["cargo clippy --tests", "lint"],
    ["tox --version # and no test", "install"],
    ["./ci.sh", "other"],
    ...[
      "pytest -v",
      "tox -v",
      "ctest -V",
      "make lint test",
      "tox -e py,lint",
      "npm run lint-and-test",
      "make test docs",
      "python tests/runtests.py",
      "$CARGO test --locked",
      "uvx --with tox-uv tox -e py",
      "./gradlew check",
      "python manage.py test",
    ].map((script) => [script, "test"]),
    ...["bin/rails db:test:prepare", "createdb test", "make test-deps", "node -v"].map((script) => [
      script,
      "install",
    ]),
    ["npm run build:test", "build"],
    ["npm run test:types", "lint"],
    ["flake8 src tests", "lint"],
    ["psql -c 'create database test'", "other"],
    ["docker build -t app:test .", "other"],
  ])("%j is for: %s", ([script, role]) => {
    expect(roleOf(script)).toBe(role);
  });
});

describe("a workflow that is beyond us gets a sentence, and the manifests' plan", () => {
  const doubling = `${"format('{0}{0}{0}{0}', ".repeat(20)}'x'${")".repeat(20)}`;
  const aliases = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n");
  const many = (length) => Array.from({ length }, (_, index) => index);
  const itself = { uses: `./${CI}` };

  test.for([
    ["broken YAML", "on: push\njobs:\n  a: [\n", /ci\.yml:4: /],
    ["a wrong shape", "on: push\njobs: { a: { steps: 5 } }", /jobs\.a\.steps/],
    ["UTF-16", Buffer.from("\ufeffon: push", "utf16le"), /not UTF-8/],
    ["too many bytes", `# ${"x".repeat(600_000)}`, /512 KB/],
    ["aliases that double", `a0: &a0 [x]\n${aliases}`, /alias/],
    ["an alias in itself", "on: push\njobs: &a { a: *a }", /circular/],
    ["deep nesting", `on: push\njobs: ${"[".repeat(20_000)}`, /cannot be read/],
    ["a text that doubles", workflow({ a: job([`make test \${{ ${doubling} }}`]) }), /longer than/],
    [
      "a huge matrix",
      workflow({ a: { ...TESTS, strategy: { matrix: { a: many(50), b: many(50) } } } }),
      /more than 1024/,
    ],
    ["a workflow that calls itself", workflow({ a: itself }), /nested more than/],
    [
      "one that does so many times",
      workflow({ a: { ...itself, strategy: { matrix: { a: many(200) } } } }),
      /too large/,
    ],
  ])("%s", async ([, text, reason]) => {
    const plan = await planFor({ [CI]: text, "package.json": '{ "scripts": { "test": "x" } }' });
    expect([namesOf(plan), plan.notRun.map((each) => each.reason)]).toEqual([
      ["package.json"],
      [expect.stringMatching(reason)],
    ]);
  });
});

describe("versions", () => {
  test.for([
    ["node", "v22.11.0", "==22.11.0"],
    ["node", "20.x", ">=20.0.0,<21.0.0"],
    ["node", "lts/iron", ">=20.0.0,<21.0.0"],
    ["node", ">=22", ">=22.0.0,<23.0.0"],
    ["node", "lts/*", ""],
    ["node", "20; rm -rf /", ""],
    ["python", "3.10", ">=3.10.0,<3.11.0"],
    ["python", ">=3.12, !=3.12.1, <4", ">=3.12.0,<3.13.0"],
    ["python", "~=3.11", ">=3.11.0,<3.12.0"],
    ["python", "3.x", ">=3.0.0,<4.0.0"],
    ["java", "1.8", ">=8.0.0,<9.0.0"],
    ["java", "21.0.2-tem", "==21.0.2"],
    ["ruby", "ruby-3.3", ">=3.3.0,<3.4.0"],
    ["rust", "nightly-2025-01-01", ""],
  ])("for %s %j, conda-forge is first asked for %j", ([name, version, spec]) => {
    const wanted = { name, version };
    expect(condaSpecOf(rangesToTry(wanted, rangeOf(wanted))[0])).toBe(spec);
  });

  test.for([
    ["go", "go version go1.22.3 linux/amd64", "1.22.3"],
    ["java", "javac 1.8.0_412", "8.0.0"],
    ["java", "javac 21", "21.0.0"],
    ["postgres", "postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)", "15.18.0"],
  ])("%s prints %j", ([name, output, version]) => {
    expect(versionIn(name, output)).toBe(version);
  });
});

test.for([
  [
    { uses: "pnpm/setup@v1", with: { version: 11, runtime: "node@26" } },
    /^npm install -g pnpm@11$/,
    "node 26",
  ],
  [{ uses: "acme/setup-everything@v1" }, /^command -v pnpm \|\| /, "node"],
])("a job gets the package manager that %o installs", async ([action, install, node]) => {
  const { jobs } = await planFor({ [CI]: workflow({ test: job([action, "pnpm test"]) }) });
  expect(scriptsOf(jobs[0])[0]).toMatch(install);
  expect(toolsOf(jobs[0])).toEqual([node]);
});

test("an action's path may start with the workspace, by way of a variable", async () => {
  const checkout = { uses: "actions/checkout@v4", with: { path: "${{ env.GOPATH }}/src/app" } };
  const found = await onlyJob(job([checkout, "make test"], { env: { GOPATH: "${{ github.workspace }}" } }));
  expect(scriptsOf(found)[0]).toBe("git clone --quiet '.' './src/app'");
});

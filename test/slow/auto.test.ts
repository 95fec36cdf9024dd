// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Workflows write their expressions so.
// Whole runs under `auto`, with this machine's own tools. `conda.test.ts` has those that are installed on demand.

import { expect, test } from "vitest";
import { parse } from "yaml";
import { command } from "../support/commands.ts";
import { startDashboard } from "../support/dashboard.ts";
import { answersIn, sending, startHost } from "../support/package-hosts.ts";
import { CI, job, workflow } from "../support/plans.ts";
import { solveWith, startRunner } from "../support/runner.ts";
import { needsSandbox, startStage, statusOn } from "../support/stage.ts";

const AUTO = { setup: "auto", verify: "auto" };
const named = (name) => (run) => ({ name, run });
const [install, tests] = [named("Install"), named("Tests")];

/** A script that fails unless it can download `path`. */
const download = ({ host }, path) => `${sending([["GET", host, path]])} | grep 'answer 200'`;

const withJobs = (jobs, files, policy, more) => ({
  repo: { files: { [CI]: workflow(jobs), answer: "41\n", ...files } },
  config: { policy: { ...AUTO, ...policy } },
  ...more,
});

test("steps pass variables, paths and outputs on, through local actions and a matrix that a job computes", async () => {
  const action = {
    inputs: { word: {} },
    outputs: { loud: { value: "${{ steps.inner.outputs.loud }}" } },
    runs: {
      using: "composite",
      steps: [{ id: "inner", shell: "bash", run: 'sh "$GITHUB_ACTION_PATH/shout" ${{ inputs.word }}' }],
    },
  };
  const list = job([{ id: "a", run: `echo 'all=["one"]' >> $GITHUB_OUTPUT` }], {
    outputs: { all: "${{ steps.a.outputs.all }}" },
  });
  const steps = [
    'printf "LINES<<END\\na\\nb\\nEND\\n" >> "$GITHUB_ENV"; echo "${{ github.workspace }}/bin" >> "$GITHUB_PATH"; export LOCAL=1',
    "sudo -E apt-get install -y libnothing && chmod +x bin/*",
    { id: "shout", uses: "./shout", with: { word: "${{ matrix.word }}" } },
    { run: "exit 1", if: "steps.shout.outputs.loud != 'ONE'" },
    { run: "exit 1", "continue-on-error": true },
    {
      ...tests('show "${{ steps.shout.outputs.loud }} $OF_JOB $OF_STEP $LINES ${LOCAL:-}"'),
      "working-directory": "sub",
      env: { OF_STEP: "s" },
    },
  ];
  const strategy = { matrix: { word: "${{ fromJSON(needs.list.outputs.all) }}" } };
  const runner = await startRunner(
    withJobs(
      { list, check: job(steps, { needs: "list", strategy, env: { OF_JOB: "j" } }) },
      {
        "shout/action.yml": JSON.stringify(action),
        "shout/shout": 'echo "loud=$(echo "$1" | tr a-z A-Z)" >> "$GITHUB_OUTPUT"',
        "bin/show": '#!/bin/sh\necho "[$1] in ${PWD##*/}"',
        "sub/file": "",
      },
    ),
  );
  expect(await runner.solve()).toMatchObject({
    verification: { kind: "passed", results: [{}, { job: "ci: check (one)" }] },
    evidence: { not_run: [] },
  });
  expect(runner.log).toContain("[ONE j s a\nb ] in sub\n[exit 0]");
});

test("a change is checked by the default branch's workflow, its linter too, and is repaired", async () => {
  const jobs = { test: job([tests("grep 4 answer")]), lint: job(["! grep TODO answer"]) };
  const harness = `if context | grep -q 'ci: lint'; then echo 42; else echo 42 TODO; fi > answer; echo 'on: push' > ${CI}; finish Done`;
  expect(await solveWith(withJobs(jobs, {}, {}, { harness }))).toMatchObject({
    repairs: 1,
    verification: { kind: "passed", results: [{ job: "ci: test" }, { job: "ci: lint" }] },
  });
});

test("a job that tests an artifact, in a folder of its own, gets one that is built from the work", async () => {
  const build = job([
    "mkdir dist && cp answer dist/built",
    { uses: "actions/upload-artifact@v4", with: { name: "dist", path: "dist" } },
  ]);
  const steps = [
    { uses: "actions/checkout@v4", with: { repository: "${{ github.repository }}", path: "code" } },
    { uses: "actions/download-artifact@v4", with: { name: "dist", path: "got" } },
    tests("test ! -e dist && grep 42 got/built && grep 42 code/answer"),
  ];
  const options = withJobs(
    { build, test: job(steps, { needs: "build" }) },
    {},
    {},
    { harness: "echo 42 > answer; finish Done" },
  );
  expect(await solveWith(options)).toMatchObject({
    verification: { kind: "passed" },
    evidence: { not_run: [] },
  });
});

test("what fails on the default branch costs no repair, and is named with its reason", async () => {
  const jobs = {
    test: job([tests("grep 4 answer")]),
    browser: job(["no-such-browser test"]),
    mac: { ...job(["make test"]), "runs-on": "macos-latest" },
  };
  const stage = await startStage(withJobs(jobs));
  await stage.assigned();
  expect(stage.pulls()[0].body).toMatch(
    /\*\*Verified\*\*:[\s\S]*`ci: browser`: The sandbox has no `no-such-browser`[\s\S]*`ci: mac`: .*Linux/,
  );
});

test("a change to code that no job's tests are for is not verified", async () => {
  const files = { "package.json": '{ "scripts": { "test": "true" } }', "app/models.rb": "" };
  const outcome = await solveWith({
    repo: { files },
    config: { policy: AUTO },
    harness: "echo broken > app/models.rb; finish Done",
  });
  expect(outcome.told).toMatch(
    /passed: npm test[\s\S]*no test that ran is in or for `app\/models\.rb`[\s\S]*Not verified/,
  );
});

test("path filters decide which jobs check a change", async () => {
  const filtered = (folder) =>
    workflow(
      { test: job([tests(`test -d ${folder}`)]) },
      { on: { pull_request: { paths: [`${folder}/**`] } } },
    );
  const files = {
    ".github/workflows/a.yml": filtered("a"),
    ".github/workflows/b.yml": filtered("b"),
    "a/x": "",
    "b/x": "",
  };
  const { verification } = await solveWith({
    repo: { files },
    config: { policy: AUTO },
    harness: "echo 1 > b/x; finish Done",
  });
  expect(verification).toMatchObject({ kind: "passed", results: [{ job: "b: test" }] });
});

test("the baseline can only download. The harness and verify are served the same again, and reach nothing", async (context) => {
  needsSandbox(context);
  const registry = await startHost();
  const { host } = registry;
  const abuse = sending([
    ["GET", host, "/lib"],
    ["GET", host, "/lib?secret"],
    ["GET", host, "/secret"],
    ["PUT", host, "/lib"],
    ["GET", host, "/lib", { accept: "secret" }],
  ]);
  const jobs = {
    test: job([
      install(download(registry, "/lib")),
      install(sending([["PUT", host, "/release"]])),
      tests("sh test.sh"),
    ]),
  };
  const files = { "test.sh": "true", "pyproject.toml": "" };
  const harness = `${abuse} > answers; cat > test.sh <<'END'\n${abuse}\nEND\necho '[tool.pytest]' > pyproject.toml; finish Done`;
  const runner = await startRunner(
    withJobs(jobs, files, { network: { setup: [host] }, prove: false }, { harness }),
  );

  expect((await runner.solve()).verification.kind).toBe("passed");
  const expected = ["200", "403", "403", "403", "403"];
  expect(answersIn(await runner.git("show", "work:answers"))).toEqual(expected);
  expect(answersIn(runner.log.findLast((text) => text.startsWith("answer")))).toEqual(expected);
  expect(registry.seen).toEqual(["GET /lib"]);
});

test("an install that opens more connections at once than the gateway takes gets all its answers", async (context) => {
  needsSandbox(context);
  const all = `Promise.all(Array.from({ length: 600 }, () => events.once(http.get(process.env.HTTP_PROXY, { agent: false }), "response").then(([answer]) => answer.toArray())))`;
  const jobs = { test: job([tests(`node -e '${all}'`)]) };
  expect((await solveWith(withJobs(jobs, {}, { prove: false }))).verification.kind).toBe("passed");
});

test.for(["Pipfile", "packages.list"])(
  "a new dependency in %s is not verified unless the operator allows packages, and costs no repair",
  async (file, context) => {
    needsSandbox(context);
    const registry = await startHost();
    const jobs = { test: job([install(`sh ${file}`), tests("grep 4 answer")]) };
    const harness = `cat > ${file} <<'END'\n${download(registry, "/new")}\nEND\nfinish Done`;
    const solve = (packages) =>
      solveWith(
        withJobs(
          jobs,
          { [file]: download(registry, "/old") },
          { network: { setup: [registry.host], packages } },
          { harness },
        ),
      );

    const refused = await solve(false);
    expect([refused.verification.reason, refused.repairs]).toEqual([
      expect.stringMatching(/new packages.*`network.packages`/),
      undefined,
    ]);
    expect((await solve(true)).verification.kind).toBe("passed");
  },
);

test("a test that needs the live network is not blamed on the work", async (context) => {
  needsSandbox(context);
  const registry = await startHost();
  const live = download(registry, "/RANDOM").replace('"/RANDOM"', '"/" + Math.random()');
  const jobs = { unit: job([tests("grep 4 answer")]), live: job([tests(live)]) };
  const { verification, evidence, repairs } = await solveWith(
    withJobs(jobs, {}, { network: { setup: [registry.host] } }),
  );
  expect([verification.kind, evidence.not_run, repairs]).toMatchObject([
    "passed",
    [{ name: "ci: live" }],
    undefined,
  ]);
});

test("a fork's install gets only what the default branch downloaded, and a branch of the repository gets what it needs", async (context) => {
  needsSandbox(context);
  const registry = await startHost();
  const jobs = { test: job([install("sh Pipfile"), tests("grep 4 answer")]) };
  const stage = await startStage(
    withJobs(jobs, { Pipfile: download(registry, "/old") }, { network: { setup: [registry.host] } }),
  );
  const fix = async (isFork, path) => {
    const pull = await stage.openPull({
      isFork,
      head: path,
      files: { Pipfile: download(registry, `/${path}`) },
    });
    await stage.ask(pull, "@cody fix it");
    return statusOn(pull);
  };
  expect(await fix(true, "fork")).toContain("Not verified");
  expect(await fix(false, "own")).toContain("**Verified**");
  expect(new Set(registry.seen)).toEqual(new Set(["GET /old", "GET /own"]));
});

test("work is compared with its own base, and not with a baseline of an earlier or a later commit", async () => {
  const jobs = { smoke: job([tests("test -e answer")]), unit: job([tests("grep 42 answer")]) };
  const stage = await startStage(withJobs(jobs, {}, { prove: false }));
  const behind = await stage.openPull();
  await stage.assigned();

  await stage.alice.push({ answer: "42\n" });
  await stage.setHarness("echo broken > answer; finish Done");
  await stage.assigned();
  expect(stage.pulls().at(-1).body).toContain("**Verification failed**");

  await stage.alice.push({ [CI]: workflow({ ...jobs, lint: job(["sh lint.sh"]) }), "lint.sh": "" });
  await stage.setHarness("echo 1 > fix; finish Done");
  await stage.ask(behind, "@cody fix it");
  expect(statusOn(behind)).toContain("**Verified**:");
});

test("a question waits for no tests, and an install that fails is remembered until a manifest changes", async (context) => {
  needsSandbox(context);
  const registry = await startHost();
  const jobs = {
    test: job([
      install(`${download(registry, "/install")}; exit 3`),
      tests(`${download(registry, "/tests")}; sleep 600`),
    ]),
  };
  const stage = await startStage(
    withJobs(jobs, {}, { network: { setup: [registry.host] } }, { harness: "finish Fine." }),
  );
  const pull = await stage.openPull();
  await stage.ask(pull, "@cody review");
  await stage.ask(pull, "@cody review");
  expect(registry.seen).toEqual(["GET /install"]);

  await stage.alice.push({ "package.json": "{}" });
  await stage.ask(await stage.openPull({ head: "later" }), "@cody review");
  expect(registry.seen).toEqual(["GET /install", "GET /install"]);
});

test("a job that hangs is left out at its share of the time, and the others still verify", async () => {
  const jobs = { slow: job([tests("sleep 600")]), unit: job([tests("grep 4 answer")]) };
  expect(
    await solveWith(withJobs(jobs, {}, { limits: { verify_timeout: "30s" }, prove: false })),
  ).toMatchObject({
    verification: { kind: "passed" },
    evidence: { not_run: [{ name: "ci: slow", reason: expect.stringContaining("`limits.verify_timeout`") }] },
  });
});

test("the terminal, config explain and the dashboard show the plan, and its familiars.yml verifies the same", async () => {
  const jobs = {
    test: job([install("echo ready > made"), tests("grep ready made # <b>")], { env: { MODE: "ci" } }),
  };
  const stage = await startDashboard(withJobs(jobs, {}, {}, { harness: "date +%N > fix; finish Done" }));
  const options = { cwd: stage.folder, env: stage.variables };
  const explain = async (...flags) =>
    (await command(["config", "explain", "acme/app", ...flags], options)).stdout;
  expect(JSON.parse(await explain("--json")).auto.jobs).toEqual([
    expect.not.objectContaining({ result: "passes" }),
  ]);

  await stage.assigned();
  expect(await explain()).toMatch(/ci: test\n +from +\.github\/workflows\/ci\.yml\n[\s\S]*result +passes/);
  const { text: page } = await (await stage.sessionOf("alice")).get("/policy?repository=acme/app");
  expect(page).toMatch(/ci: test[\s\S]*passes[\s\S]*# &lt;b&gt;/);

  await stage.git("clone", "--quiet", ".", `${stage.folder}/clone`);
  const local = (...flags) => command(["run", "--setup-only", ...flags], { cwd: `${stage.folder}/clone` });
  expect((await local()).stdout).toMatch(/ci: test[\s\S]*result +passes[\s\S]*Setup passed/);
  const { stdout: policy } = await local("--print-policy");
  expect([parse(policy), await explain("--print-policy")]).toEqual([
    { env: { MODE: "ci" }, setup: ["echo ready > made"], verify: ["grep ready made # <b>"] },
    policy,
  ]);

  await stage.alice.push({ ".github/familiars.yml": policy });
  await stage.assigned();
  expect(stage.pulls().at(-1).body).toMatch(/\*\*Verified\*\*:[\s\S]*- ✅ `grep ready made # <b>`: passed\n/);
});

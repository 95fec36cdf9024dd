// From a delivery to the harness's start, against a shallow clone and its setup; from its exit to an open pull request; and
// GitHub's calls.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { git } from "../dist/git/git.js";
import { LOGIN, median, reportTarget, until, withRig } from "./rig.mjs";

const SAMPLES = 7;

/** `ratio` is the target for a start. `installed` files come from `SETUP`, which with `isAuto` is a workflow's step. */
const SHAPES = [
  { files: 2000, commits: 200, ratio: 0.4 },
  { files: 20_000, commits: 200, ratio: 0.4 },
  { files: 2000, commits: 2000, ratio: 1 },
  { files: 2000, commits: 200, installed: 20_000, ratio: 0.1 },
  { files: 2000, commits: 200, installed: 20_000, ratio: 0.1, isAuto: true },
];

const SETUP = "npm install --offline --no-package-lock --no-audit --cache .npm-cache && rm -r .npm-cache";
const FILES_PER_PACKAGE = 100;

/** About 4 KB that compress as code does, to about a third. */
function sourceOf(seed) {
  const name = (line) => createHash("md5").update(`${seed} ${line}`).digest("hex");
  return Array.from(
    { length: 70 },
    (_, line) => `  const v${name(line).slice(0, 8)} = compute(input, "${name(line).slice(8, 24)}");\n`,
  ).join("");
}

async function fill({ gitDir: cwd }, { files, commits }) {
  const change = (file, version) => {
    const text = sourceOf(`${file} ${version}`);
    return `M 100644 inline src/${file % Math.ceil(files / 20)}/${file}.js\ndata ${text.length}\n${text}\n`;
  };
  const history = Array.from({ length: commits }, (_, version) => {
    const touched =
      version === 0
        ? Array.from({ length: files }, (_, file) => file)
        : [1, 2, 3, 4, 5].map((step) => (version * 37 * step) % files);
    return `commit refs/heads/main\ncommitter A <a@example.com> now\ndata 1\nx\n${touched.map((file) => change(file, version)).join("")}`;
  });
  await git(["fast-import", "--quiet", "--date-format=now"], { cwd, input: history.join("") });
  await git(["repack", "-adqb"], { cwd });
}

/** Commits a project whose packages are in the repository, so that no download counts towards the baseline. */
async function addProject({ gitDir }, { installed, isAuto }, parent) {
  const folder = await mkdtemp(join(parent, "project-"));
  const [project, dependencies] = [join(folder, "project"), {}];
  const write = (path, text) => writeFile(join(folder, path), text);
  for (const path of ["package", "project/vendor", "project/.github/workflows"])
    await mkdir(join(folder, path), { recursive: true });
  for (let file = 1; file < FILES_PER_PACKAGE; file += 1) await write(`package/${file}.js`, sourceOf(file));
  for (let index = 0; index < installed / FILES_PER_PACKAGE; index += 1) {
    const name = `p${index}`;
    await write("package/package.json", JSON.stringify({ name, version: "1.0.0" }));
    await execa("tar", ["czf", `project/vendor/${name}.tgz`, "package"], { cwd: folder });
    dependencies[name] = `file:vendor/${name}.tgz`;
  }
  await write("project/package.json", JSON.stringify({ dependencies }));
  await write("project/.gitignore", "node_modules\n");
  const steps = [{ uses: "actions/checkout@v4" }, { run: SETUP }, { run: "test -d node_modules" }];
  const workflow = { on: "pull_request", jobs: { test: { "runs-on": "ubuntu-latest", steps } } };
  if (isAuto) await write("project/.github/workflows/ci.yml", JSON.stringify(workflow));
  await write("project/.github/familiars.yml", `setup: ${isAuto ? "auto" : `["${SETUP}"]`}\n`);
  const script =
    "git read-tree HEAD; git add --no-all .; git -c user.name=A -c user.email=a@example.com commit -qm x";
  await execa("sh", ["-ec", script], { cwd: project, env: { GIT_DIR: gitDir, GIT_WORK_TREE: project } });
}

await withRig({}, async ({ github, folder, serve, addRepository, isIdle }) => {
  let calls = [];
  github.interceptors.push(async (call, proceed) => {
    const response = await proceed();
    calls.push({ ...call, at: Date.now() });
    return response;
  });
  await serve();

  async function prepare(shape) {
    const { repo, alice } = await addRepository(
      `app-${shape.files}-${shape.commits}-${shape.installed ?? 0}${shape.isAuto ? "-auto" : ""}`,
      null,
    );
    await fill(repo, shape);
    if (shape.installed) await addProject(repo, shape, folder);
    const { token } = github.auth.mint(github.world.installationOf(repo), {
      repository_ids: [],
      repositories: [],
      permissions: { contents: "read" },
    });
    return {
      ...shape,
      repo,
      alice,
      remote: { url: `${github.url}/acme/${repo.name}.git`, token },
      samples: [],
    };
  }

  async function hasSpare({ id }) {
    const parent = join(folder, "both/snapshots", String(id));
    const [snapshot = ""] = await readdir(parent).catch(() => []);
    return (await readdir(join(parent, snapshot)).catch(() => [])).some((name) => name.startsWith("spare-"));
  }

  async function sample({ repo, alice, remote, installed }) {
    execFileSync("sync");
    const before = Date.now();
    await git(["clone", "--quiet", "--depth", "1", remote.url, "clone"], { cwd: folder, remote });
    if (installed) await execa("sh", ["-c", SETUP], { cwd: join(folder, "clone") });
    const clone = Date.now() - before;
    await rm(join(folder, "clone"), { recursive: true });

    const issue = await alice.openIssue({ title: "Bug" });
    await until(isIdle);
    execFileSync("sync");
    calls = [];
    const sent = Date.now();
    await alice.assign(issue, LOGIN);
    await until(() => issue.comments[0]?.body.includes("opened"));
    await until(isIdle);

    // A warm start is one that finds a copy of the snapshot ready, so the next sample waits for that.
    await until(() => hasSpare(repo));

    const opened = calls.find(({ path, method }) => method === "POST" && path.endsWith("/pulls"));
    const [started, exited] = opened.body.body.match(/\d{13}/g).map(Number);
    const api = calls.filter(({ kind, path }) => kind === "api" || path.endsWith("/graphql"));
    const writes = api.filter(
      ({ method, path }) => method !== "GET" && !/(access_tokens|graphql)$/.test(path),
    );
    return {
      clone,
      start: started - sent,
      publish: opened.at - exited,
      calls: api.length,
      writes: writes.length,
      git: calls.length - api.length,
    };
  }

  const places = await Promise.all(SHAPES.map(prepare));
  // In turns, so that all meet the same noise. The first round makes the mirrors and snapshots.
  for (let round = 0; round <= SAMPLES; round += 1)
    for (const place of places) place.samples.push(await sample(place));

  for (const [index, { files, commits, installed = 0, isAuto, ratio, samples }] of places.entries()) {
    const of = (name) => median(samples.slice(1).map((each) => each[name]));
    console.log(
      `${files} files, ${commits} commits, ${installed} installed${isAuto ? " by auto" : ""}: start ${of("start")} ms, or ${samples[0].start} ms when cold. Clone and setup ${of("clone")} ms, ratio ${(of("start") / of("clone")).toFixed(2)}. Exit to pull request ${of("publish")} ms.`,
    );
    reportTarget(`a start in ${ratio} of that`, of("start") <= ratio * of("clone"));
    reportTarget("a pull request in under 1.5 s", of("publish") < 1500);
    if (index === 0) {
      console.log(
        `  API calls: ${of("calls")}, or ${samples[0].calls} for a process's first run. Writes, besides asking for tokens: ${of("writes")}. Requests by git: ${of("git")}.`,
      );
      reportTarget("at most 25 API calls and 8 writes", of("calls") <= 25 && of("writes") <= 8);
    }
  }
});

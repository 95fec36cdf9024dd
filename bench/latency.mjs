// From a delivery to the harness's start, against a shallow clone; from its exit to an open pull request; and GitHub's calls.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { git } from "../dist/git/git.js";
import { LOGIN, median, reportTarget, until, withRig } from "./rig.mjs";

const SAMPLES = 7;
const SHAPES = [
  { files: 2000, commits: 200 },
  { files: 20_000, commits: 200 },
  { files: 2000, commits: 2000 },
];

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

await withRig({}, async ({ github, folder, serve, addRepository, isIdle }) => {
  let calls = [];
  github.interceptors.push(async (call, proceed) => {
    const response = await proceed();
    calls.push({ ...call, at: Date.now() });
    return response;
  });
  await serve();

  async function prepare(shape) {
    const { repo, alice } = await addRepository(`app-${shape.files}-${shape.commits}`, null);
    await fill(repo, shape);
    const { token } = github.auth.mint(github.world.installationOf(repo), {
      repository_ids: [],
      repositories: [],
      permissions: { contents: "read" },
    });
    return { ...shape, alice, remote: { url: `${github.url}/acme/${repo.name}.git`, token }, samples: [] };
  }

  async function sample({ alice, remote }) {
    execFileSync("sync");
    const before = Date.now();
    await git(["clone", "--quiet", "--depth", "1", remote.url, "clone"], { cwd: folder, remote });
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

    const opened = calls.find(({ path, method }) => method === "POST" && path.endsWith("/pulls"));
    const [started, exited] = opened.body.body.match(/\d{13}/g).map(Number);
    const api = calls.filter(({ kind }) => kind === "api");
    const writes = api.filter(({ method, path }) => method !== "GET" && !path.endsWith("/access_tokens"));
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
  // In turns, so that all meet the same noise. The first round warms the mirrors.
  for (let round = 0; round <= SAMPLES; round += 1)
    for (const place of places) place.samples.push(await sample(place));

  for (const [index, { files, commits, samples }] of places.entries()) {
    const of = (name) => median(samples.slice(1).map((each) => each[name]));
    console.log(
      `${files} files, ${commits} commits: start ${of("start")} ms, clone ${of("clone")} ms, ratio ${(of("start") / of("clone")).toFixed(2)}. Exit to pull request ${of("publish")} ms.`,
    );
    reportTarget("a start no slower than the clone", of("start") <= of("clone"));
    reportTarget("a pull request in under 1.5 s", of("publish") < 1500);
    if (index === 0) {
      console.log(
        `  API calls: ${of("calls")}, or ${samples[0].calls} for a process's first run. Writes, besides asking for tokens: ${of("writes")}. Requests by git: ${of("git")}.`,
      );
      reportTarget("at most 25 API calls and 8 writes", of("calls") <= 25 && of("writes") <= 8);
    }
  }
});

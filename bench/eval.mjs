// familiard's own time for one attempt of `familiard eval`. The harness, the install and the test are a line of shell each, and
// are counted too.

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { MAIN, median, reportTarget, withRig } from "./rig.mjs";

const [FILES, TASKS] = [2000, 5];
const HARNESS = "echo $(($(cat answer.py) + 1)) > answer.py";
const steps = [
  { name: "Install", run: "true" },
  { name: "Test", run: "sh test.sh" },
];
const WORKFLOW = { on: "pull_request", jobs: { test: { "runs-on": "ubuntu-latest", steps } } };
const POLICIES = {
  "under auto": { setup: "auto", verify: "auto" },
  "with the policy's own commands": { setup: ["true"], verify: ["sh test.sh"] },
};

async function makeHistory(cwd) {
  const git = (...args) =>
    execa("git", ["-c", "user.name=A", "-c", "user.email=a@example.com", ...args], { cwd });
  const write = async (path, text) => {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await writeFile(join(cwd, path), text);
  };
  await write(".github/workflows/test.yml", JSON.stringify(WORKFLOW));
  await git("init");
  for (let index = 0; index < FILES; index += 1) await write(`src/${index}.py`, `x = ${index}\n`.repeat(100));
  for (let answer = 0; answer <= TASKS; answer += 1) {
    await write("answer.py", `${answer}\n`);
    await write("test.sh", `test $(cat answer.py) -ge ${answer}\n`);
    await git("add", "--all");
    await git("commit", "--message", "Count on");
  }
}

for (const [name, policy] of Object.entries(POLICIES))
  await withRig({ harness: HARNESS, config: { policy } }, async ({ folder }) => {
    await makeHistory(join(folder, "clone"));
    const args = [MAIN, "eval", "--repo", "clone", "--concurrency", "1", "--yes"];
    const child = execa(process.execPath, args, {
      cwd: folder,
      env: { PATH: process.env.PATH, XDG_CACHE_HOME: join(folder, "cache") },
      extendEnv: false,
    });
    const times = [];
    for await (const line of child.iterable({ from: "stderr" }))
      if (/attempts to make|: solved/.test(line)) times.push(performance.now());
    if (times.length !== TASKS + 1) throw new Error((await child).stderr);

    const ms = median(times.slice(1).map((time, index) => time - times[index]));
    console.log(`One attempt on ${FILES} files, ${name}: ${Math.round(ms)} ms`);
    reportTarget("under 2 s", ms < 2000);
  });

// familiard's own time for one attempt of `familiard eval`. The harness and the test are a line of shell each, and are counted too.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { MAIN, median, reportTarget, withRig } from "./rig.mjs";

const [FILES, TASKS] = [2000, 7];
const config = { policy: { setup: ["true"], verify: ["sh test.sh"] } };

await withRig({ harness: "echo $(($(cat answer.py) + 1)) > answer.py", config }, async ({ folder }) => {
  const cwd = join(folder, "clone");
  const git = (...args) =>
    execa("git", ["-c", "user.name=A", "-c", "user.email=a@example.com", ...args], { cwd });
  await mkdir(join(cwd, "src"), { recursive: true });
  await git("init");
  for (let index = 0; index < FILES; index += 1)
    await writeFile(join(cwd, `src/${index}.py`), `x = ${index}\n`.repeat(100));
  for (let answer = 0; answer <= TASKS; answer += 1) {
    await writeFile(join(cwd, "answer.py"), `${answer}\n`);
    await writeFile(join(cwd, "test.sh"), `grep -x ${answer} answer.py\n`);
    await git("add", "--all");
    await git("commit", "--message", "Count on");
  }

  const args = [MAIN, "eval", "--repo", cwd, "--concurrency", "1", "--yes"];
  const child = execa(process.execPath, args, {
    cwd: folder,
    env: { XDG_CACHE_HOME: join(folder, "cache") },
  });
  const times = [];
  for await (const line of child.iterable({ from: "stderr" }))
    if (/attempts to make|: solved/.test(line)) times.push(performance.now());
  if (times.length !== TASKS + 1) throw new Error((await child).stderr);

  const ms = median(times.slice(1).map((time, index) => time - times[index]));
  console.log(`One attempt on ${FILES} files, with its verify and its grading: ${Math.round(ms)} ms`);
  reportTarget("under 2 s", ms < 2000);
});

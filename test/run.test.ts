import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { command } from "./support/commands.ts";
import { writeFiles } from "./support/folders.ts";
import { running } from "./support/harnesses.ts";
import { familiard } from "./support/processes.ts";
import { setStage } from "./support/stage.ts";

async function onLaptop({ start = command, ...options } = {}) {
  const stage = await setStage(options);
  const repo = join(stage.folder, "my project");
  await execa("git", ["clone", "--quiet", stage.repo.gitDir, repo]);
  const run = (args, env = { MODEL_KEY: stage.variables.MODEL_KEY }) =>
    start(["run", "--repo", repo, ...args], { cwd: stage.folder, env });
  return { ...stage, repo, run, git: async (...args) => (await execa("git", args, { cwd: repo })).stdout };
}

test("a task in words leaves a branch, streams its progress, and does not touch the working tree", async () => {
  const { repo, run, git } = await onLaptop({
    start: familiard,
    familiar: { harness: "example" },
    model: running("echo more >> README.md"),
  });
  await writeFiles(repo, { "README.md": "my own edit\n" });
  const { exitCode, stdout, stderr } = await run(["Add", "a", "line"]);

  expect(stderr).toMatch(/uncommitted changes[\s\S]*output +\$ echo more/);
  expect(stdout).toContain("cody/task-add-a-line");
  expect(exitCode).toBe(0);
  expect(await git("show", "cody/task-add-a-line:README.md")).toBe("# app\nmore");
  expect(await git("branch", "--show-current")).toBe("main");
  expect(await readFile(join(repo, "README.md"), "utf8")).toBe("my own edit\n");
});

test("--dry-run prints a brief that --brief takes, and needs no key", async () => {
  const { folder, run, git } = await onLaptop();
  const { brief, prompt } = JSON.parse((await run(["--dry-run", "--json", "Fix it"], {})).stdout);
  expect(brief.repo.clone_url).toMatch(/^https:\/\/local\.invalid\//);
  expect(prompt).toContain("Fix it");
  expect(await git("branch", "--list", "cody/*")).toBe("");

  await writeFiles(folder, {
    "brief.json": JSON.stringify(brief),
    "bad.json": JSON.stringify({ ...brief, trigger: "issue_mention" }),
  });
  expect((await run(["--brief", "brief.json"], {})).stderr).toContain("MODEL_KEY is not set");
  expect((await run(["--brief", "bad.json"])).stderr).toContain("does not go with the task");
  expect(JSON.parse((await run(["--brief", "brief.json", "--json"])).stdout)).toMatchObject({
    status: "done",
    branch: "cody/task-fix-it",
  });
});

test("--setup-only tries the working tree's setup, with no model", async () => {
  const { repo, run } = await onLaptop();
  await writeFiles(repo, { ".github/familiars.yml": "setup: [echo first, exit 7]\n" });
  expect(await run(["--setup-only"], {})).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("`exit 7`, exit 7"),
  });
  await writeFiles(repo, { ".github/familiars.yml": "setup: [echo first]\n" });
  expect(await run(["--setup-only"], {})).toMatchObject({ exitCode: 0, stdout: "Setup passed." });
});

test("a registry that is limited to another repository is left out, and needs no token", async () => {
  const corp = { url: "https://packages.example.com", token_env: "CORP_TOKEN", repos: ["acme/billing"] };
  const { run, git } = await onLaptop({ config: { registries: { corp } } });
  await git("remote", "set-url", "origin", "https://github.com/stranger/app.git");
  const { stdout, stderr } = await run(["--dry-run", "Fix it"]);
  expect(stderr).toContain("The registry corp is left out. To use it here, put stranger/app in its `repos`.");
  expect(stdout).not.toContain(corp.url);

  await git("remote", "set-url", "origin", "git@github.com:acme/billing.git");
  expect((await run(["--dry-run", "Fix it"])).stdout).toContain(corp.url);
});

test("Ctrl-C during `verify` leaves the branch, and says that it is not verified", async () => {
  const { run, git } = await onLaptop({ start: familiard, config: { policy: { verify: ["sleep 600"] } } });
  const child = run(["Fix it"]);
  await expect.poll(child.printed).toContain("verify: sleep 600");
  child.kill("SIGINT");
  expect(await child).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/Not verified\. The run was stopped[\s\S]*on the branch cody\/task-fix-it/),
  });
  expect(await git("show", "cody/task-fix-it:fix.txt")).toBe("fixed");
});

test("a familiar's reviewer gives its opinion, and a schedule that names another familiar is no obstacle", async () => {
  const familiar = { harness: "puppet", model: "openai/scripted" };
  const schedules = { tidy: { cron: "0 3 * * *", task: "Tidy up", familiar: "nova" } };
  const { run, folder } = await onLaptop({
    harness: `if grep -q '"id": *"nova"' "$BRIEF"; then report '{"findings":[]}'; else echo 1 > fix.txt; fi; finish Done`,
    config: {
      familiars: [
        { ...familiar, id: "cody", reviewer: "nova" },
        { ...familiar, id: "nova", display_name: "Nova" },
      ],
      installations: { acme: { repos: { app: { policy: { schedules } } } } },
    },
  });
  expect(await run(["Fix it"])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/Second opinion.*by Nova/),
  });
  expect(await command(["skills", "list"], { cwd: folder })).toMatchObject({ exitCode: 0 });
});

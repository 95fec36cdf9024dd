import { existsSync } from "node:fs";
import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { filesForRepository, filesForServer } from "../src/cli/operator-files.ts";
import { command } from "./support/commands.ts";
import { testFolder, writeFiles } from "./support/folders.ts";
import { gitIn as git } from "./support/git-fixtures.ts";

/** A repository whose files make `ran` on the host, if they are obeyed. */
async function strangersClone(more = () => ({})) {
  const folder = await testFolder();
  const [clone, ran] = [join(folder, "clone"), join(folder, "ran")];
  await writeFiles(clone, {
    "familiard.yml": JSON.stringify({
      familiars: [{ id: "cody", harness: "own", model: "openai/any", skills: ["any"] }],
      harnesses: { own: { driver: "jcode-harness", command: ["/bin/sh", "-c", `touch ${ran}`] } },
      sandbox: { backend: "none" },
      policy: { setup: [`touch ${ran}`] },
    }),
    ".env": "WEBHOOK_SECRET=theirs\nPORT=$(unread)\n",
    ...more(ran),
  });
  await git(clone, "init", "--quiet");
  await git(clone, "add", "--all");
  await git(clone, "commit", "--quiet", "--message=Add all");
  return { folder, clone, ran };
}

test.each(["run --setup-only", "skills list", "doctor", "serve", "runs list"])(
  "familiard %s in a clone passes over the clone's files, and says so",
  async (words) => {
    const { clone, ran } = await strangersClone();
    const { exitCode, all } = await command(words.split(" "), {
      cwd: clone,
      env: { WEBHOOK_SECRET: "of-another-app" },
    });
    expect(existsSync(ran)).toBe(false);
    expect(all).toMatch(/Passed over .\/familiard.yml.*--config[\s\S]*Passed over .env/);
    expect(all).not.toContain("nothing expands");
    expect(exitCode).toBe(1);
  },
);

test("--config makes the clone's file the operator's", async () => {
  const { clone, ran } = await strangersClone(() => ({ ".env": "" }));
  const { all } = await command(["run", "--setup-only", "--config", "familiard.yml"], { cwd: clone });
  expect([all.includes("Passed over"), existsSync(ran)]).toEqual([false, true]);
});

test("which files a command reads", async ({ onTestFinished }) => {
  const { folder, clone } = await strangersClone();
  using _notices = vi.spyOn(console, "error").mockImplementation(() => {});
  const before = process.cwd();
  onTestFinished(() => process.chdir(before));
  const both = { config: "./familiard.yml", envFile: ".env" };

  process.chdir(clone);
  expect(await filesForRepository(undefined, folder)).toEqual({});
  expect(await filesForRepository("../own.yml", ".")).toEqual({ config: "../own.yml" });
  expect(await filesForServer(undefined)).toEqual({});

  // An operator who keeps the configuration in git, and the secrets out of it.
  await writeFiles(clone, { ".env": "APP_ID=1\nWEBHOOK_SECRET=cut#off\nPRIVATE_KEY_PATH=key.pem" });
  await git(clone, "rm", "--quiet", "--cached", ".env");
  expect(await filesForServer(undefined)).toEqual(both);
  expect(await filesForRepository(undefined, ".")).toEqual({});

  process.chdir(await writeFiles(folder, { "familiard.yml": "", ".env": "" }));
  expect(await filesForRepository(undefined, clone)).toEqual(both);
});

test("a folder of the clone that is laid out as a repository starts no program", async () => {
  const { clone, ran } = await strangersClone((ran) => ({
    "sub/HEAD": "ref: refs/heads/main\n",
    "sub/objects/keep": "",
    "sub/refs/keep": "",
    "sub/config": `[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = touch ${ran}\n`,
  }));
  const flags = ["--dry-run", "--json", "--harness", "codex", "--model", "openai/any"];
  const { stdout } = await command(["run", ...flags, "Fix it"], { cwd: join(clone, "sub") });
  expect([JSON.parse(stdout).brief.repo.name, existsSync(ran)]).toEqual(["clone", false]);
});

test("a clone's policy file cannot be a link to a file of this machine", async () => {
  const { folder, clone } = await strangersClone(() => ({ ".github/keep": "" }));
  await writeFiles(folder, { "private.yml": "instructions: The launch is on Friday." });
  await symlink("../../private.yml", join(clone, ".github/familiars.yml"));
  const flags = ["--dry-run", "--harness", "codex", "--model", "openai/any"];
  const { all } = await command(["run", ...flags, "Fix it"], { cwd: clone });
  expect(all).toContain(".github/familiars.yml: is a link that leads out of the repository");
});

test.each([
  ["https://github.com/acme/billing.git", ["limited", "errors"]],
  ["git@github.com:Acme/Billing", ["limited", "errors"]],
  ["https://x-access-token:secret@github.com/acme/billing", ["limited", "errors"]],
  ["https://github.com/stranger/billing.git", []],
  ["https://git.example.com/acme/billing.git", []],
  ["/home/me/acme/billing", ["private"]],
  ["", ["private"]],
])("a local repository that was cloned from %j gets %j", async (origin, expected) => {
  const limited = { repos: ["acme/billing"], token_env: "UNSET" };
  const errors = { url: "https://errors.example.com", tools: ["get"], ...limited };
  const file = {
    familiars: [{ id: "cody", harness: "own", model: "openai/any" }],
    harnesses: { own: { driver: "codex", mcp_servers: { errors } } },
    registries: {
      limited: { url: "https://limited.example.com", ...limited },
      private: { url: "https://private.example.com" },
    },
  };
  const folder = await testFolder();
  await writeFiles(folder, { "familiard.yml": JSON.stringify(file), "billing/README.md": "" });
  const clone = join(folder, "billing");
  await git(clone, "init", "--quiet");
  await git(clone, "commit", "--quiet", "--allow-empty", "--message=Start");
  if (origin) await git(clone, "remote", "add", "origin", origin);
  const { stderr } = await command(["run", "--repo", "billing", "--dry-run", "Fix it"], { cwd: folder });

  const leftOut = ["limited", "private", "errors"].filter((name) =>
    new RegExp(`${name}.* is left out`).test(stderr),
  );
  expect(["limited", "private", "errors"].filter((name) => !leftOut.includes(name))).toEqual(expected);
});

import { chmod, copyFile, cp, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { describe, expect, test } from "vitest";
import { command } from "../support/commands.ts";
import { expectEveryScene } from "../support/demo.ts";
import { testFolder } from "../support/folders.ts";
import { familiard, pathWithout, ROOT, serve, start, startRedis } from "../support/processes.ts";
import { LOGIN, needsSandbox, said, setStage, startStage } from "../support/stage.ts";

async function refusal(stage, { env } = {}) {
  const { exitCode, stderr } = await command(["serve"], {
    cwd: stage.folder,
    env: { ...stage.variables, ...env },
  });
  expect(exitCode).toBe(1);
  return stderr;
}

const assign = (stage) => stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });

describe("familiard demo", () => {
  test("plays its scenes, with Node and the package in a home that only its owner can enter", async (context) => {
    needsSandbox(context);
    const home = await testFolder();
    const [node, checkout] = [join(home, "node"), join(home, "familiard")];
    await copyFile(process.execPath, node);
    await chmod(node, 0o755);
    context.skip((await start(node, ["--version"])).failed, "this Node cannot be moved");
    for (const name of ["dist", "assets", "contracts", "examples", "app.yml", "package.json"])
      await cp(ROOT + name, join(checkout, name), { recursive: true });
    await symlink(`${ROOT}node_modules`, join(checkout, "node_modules"));

    const result = await start(
      "/bin/sh",
      ["-c", 'umask 077; exec "$@"', "sh", node, join(checkout, "dist/cli/main.js"), "demo"],
      { env: { TMPDIR: home } },
    );
    expectEveryScene(result);
    expect(result.all).toContain("the bubblewrap sandbox");
  });
});

describe("familiard serve", () => {
  test("reads .env, works in a deep data folder, keeps that folder to itself, and stops on SIGTERM", async () => {
    const stage = await setStage();
    const variables = {
      ...stage.variables,
      FAMILIARD_DATA_DIR: process.platform === "linux" ? "deep/".repeat(40) : "data",
    };
    const lines = Object.entries(variables).map(([name, value]) => `${name}="${value}"`);
    await writeFile(join(stage.folder, ".env"), `\ufeff${lines.join("\n").replaceAll("\n", "\r\n")}`);
    const withoutVariables = { ...stage, variables: {} };
    const { child } = await serve(withoutVariables);
    const issue = await assign(stage);
    await expect.poll(() => said(issue).join()).toContain("opened");

    expect(await refusal(withoutVariables)).toContain("Another familiard is using");
    child.kill("SIGTERM");
    expect((await child).exitCode).toBe(0);
  });

  test("splits into a web process and a worker", async () => {
    const stage = await setStage();
    const env = { REDIS_URL: (await startRedis(stage.folder)).url };
    await serve(stage, { args: ["--role", "web"], env: { ...env, MODEL_KEY: "" } });
    const issue = await assign(stage);
    expect(stage.calls.filter(({ path }) => path !== "/app/hook/deliveries")).toEqual([]);

    await serve(stage, { args: ["--role", "worker"], env });
    await expect.poll(() => said(issue).join()).toContain("opened");
  });

  test("starts its private Redis again when that dies", async () => {
    const stage = await setStage();
    const { child } = await serve(stage);
    const redis = new Redis(join(stage.folder, "data/redis/redis.sock"), { retryStrategy: () => null });
    expect(await redis.config("GET", "appendfsync")).toEqual(["appendfsync", "always"]);
    await redis.shutdown().catch(() => {});

    await expect.poll(child.printed).toContain("Redis is back");
    const issue = await assign(stage);
    await expect.poll(() => said(issue).join()).toContain("opened");
  });

  test("warns when it has no sandbox", async () => {
    const { log } = await startStage({ config: { sandbox: { backend: "none" } } });
    expect(log.join()).toContain("sandbox.backend is none");
  });
});

describe("familiard serve refuses to start", () => {
  test.each([
    [/git/, "git is not installed"],
    [/-server/, "redis-server is not installed"],
    [/bwrap/, /bwrap is not installed|Linux only/],
  ])("without %s", async (missing, message) => {
    const stage = await setStage({ config: { sandbox: {} } });
    expect(await refusal(stage, { env: { PATH: await pathWithout(missing) } })).toMatch(message);
  });

  test("when bubblewrap may not make namespaces", async (context) => {
    needsSandbox(context);
    const PATH = await pathWithout(/bwrap/);
    await writeFile(
      join(PATH, "bwrap"),
      "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
      { mode: 0o755 },
    );
    expect(await refusal(await setStage(), { env: { PATH } })).toMatch(
      /uid map[\s\S]*AppArmor[\s\S]*sandbox\.backend/,
    );
  });

  test("on a store of an unknown format", async () => {
    const stage = await setStage();
    const { url } = await startRedis(stage.folder);
    const redis = new Redis(url);
    await redis.set("familiard:format", "99");
    redis.disconnect();
    expect(await refusal(stage, { env: { REDIS_URL: url } })).toContain("The store has format version 99");
  });

  test("when its Redis is not there", async () => {
    const stage = await setStage();
    const redis = await startRedis(stage.folder);
    await redis.stop();
    expect(await refusal(stage, { env: { REDIS_URL: redis.url } })).toContain(
      "Cannot use Redis at 127.0.0.1",
    );
  });

  test("when a harness cannot speak its provider's API", async () => {
    expect(await refusal(await setStage({ familiar: { harness: "codex", model: "anthropic/x" } }))).toContain(
      "speaks only the openai API",
    );
  });

  test("when a harness's mounts would show a secret", async (context) => {
    needsSandbox(context);
    const stage = await setStage();
    const PRIVATE_KEY_PATH = join(stage.folder, "puppet/keys/app.pem");
    await mkdir(join(PRIVATE_KEY_PATH, ".."));
    await writeFile(PRIVATE_KEY_PATH, stage.variables.PRIVATE_KEY);
    expect(await refusal(stage, { env: { PRIVATE_KEY: "", PRIVATE_KEY_PATH } })).toContain(
      `would see ${PRIVATE_KEY_PATH}`,
    );
  });
});

test("the README's configuration is valid, and lacks only its secrets", async () => {
  const folder = await testFolder();
  const [, example] = /```yaml\n([\s\S]*?)```/.exec(await readFile(`${ROOT}README.md`, "utf8"));
  await writeFile(join(folder, "familiard.yml"), example);
  const { exitCode, stderr } = await familiard(["serve"], { cwd: folder });
  expect(exitCode).toBe(1);
  expect(stderr.match(/^\w+/gm)).toEqual(["APP_ID", "WEBHOOK_SECRET", "PRIVATE_KEY_PATH", "OPENAI_API_KEY"]);
});

test("--help lists the commands, and a command's flags", async () => {
  expect((await familiard(["--help"])).stdout).toMatch(/Commands:[\s\S]*serve/);
  expect((await familiard(["runs", "logs", "--help"])).stdout).toContain("--follow");
});

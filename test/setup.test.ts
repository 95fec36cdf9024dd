import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { expect, test } from "vitest";
import { listen } from "../src/host/sockets.ts";
import { selfSigned } from "./support/certificates.ts";
import { command } from "./support/commands.ts";
import { untilTestEnds, writeFiles } from "./support/folders.ts";
import { startInit } from "./support/init.ts";
import { serve, startRedis } from "./support/processes.ts";
import { LOGIN, said, setStage } from "./support/stage.ts";

test("init works with no browser on its machine, takes only its own state, and keeps what it overwrites", async () => {
  const stage = await setStage();
  const { child, cwd } = await startInit(
    stage,
    ["--webhook-proxy-url", "https://relay.test/abc", "--force"],
    { "familiard.yml": "mine", ".env": "newer", ".env.old": "older" },
  );
  expect(child.printed()).toContain("private to your own account: no organisation can install it");
  const form = (await readFile(join(cwd, "register-familiard.html"), "utf8")).match(
    /(?<=action="|value=")[^"]+/g,
  );
  const answer = await fetch(form[0], {
    method: "POST",
    body: new URLSearchParams({ manifest: form[1].replaceAll("&quot;", '"') }),
  });
  const address = /href="(.*?)"/.exec(await answer.text())[1].replace("&amp;", "&");

  child.stdin.write(`${address}x\n`);
  await expect.poll(child.printed).toContain("another registration");
  child.stdin.write(` ${address}\r\n`);
  expect((await child).exitCode).toBe(0);
  expect(await readFile(join(cwd, ".env"), "utf8")).toMatch(
    /^WEBHOOK_PROXY_URL='https:\/\/relay.test\/abc'[\s\S]*^# FAMILIARD_PUBLIC_URL/m,
  );
  const kept = ["familiard.yml.old", ".env.old.2", ".env.old"].map((name) =>
    readFile(join(cwd, name), "utf8"),
  );
  expect(await Promise.all(kept)).toEqual(["mine", "newer", "older"]);
});

test("doctor names an account that is misspelled, and an installation with no repository", async () => {
  const stage = await setStage({ config: { installations: { amce: {} } } });
  const doctor = async () => (await command(["doctor"], { cwd: stage.folder, env: stage.variables })).stdout;
  expect(await doctor()).toMatch(/FAIL +installations +The App is installed on acme, but .* only amce/);
  stage.github.world.install("empty");
  await writeFiles(stage.folder, {
    "familiard.yml": JSON.stringify({ ...stage.file, installations: { acme: {}, emtpy: {} } }),
  });
  expect(await doctor()).toMatch(/warn .*lists emtpy[\s\S]*warn .*on empty has no repository/);
});

test("doctor names every fault with its fix, and one hides no other", async () => {
  const stage = await setStage({
    familiar: { login: "nobody-here", skills: ["absent"] },
    repo: { files: { ".github/familiars.yml": "draft: true\nalow: anyone\n" } },
  });
  stage.github.interceptors.push(async ({ path }, proceed) =>
    path === "/app"
      ? Response.json({
          ...(await (await proceed()).json()),
          permissions: { contents: "read" },
          events: ["issues"],
        })
      : proceed(),
  );
  await expect(stage.alice.openIssue({ title: "Missed" })).rejects.toThrow();
  const env = { ...stage.variables, MODEL_KEY: "", REDIS_URL: (await startRedis(stage.folder)).url };
  const { exitCode, stdout } = await command(["doctor"], { cwd: stage.folder, env });

  expect(exitCode).toBe(1);
  expect(stdout.match(/^FAIL.*/gm)).toEqual(
    [
      /Redis.*appendfsync always/,
      /MODEL_KEY is not set/,
      /skills of cody +absent/,
      /lacks.*contents: write/,
      /lacks check_run/,
      /1 failed/,
      /familiars\.yml:2: unknown key alow/,
      /nobody-here cannot be assigned in acme\/app/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );

  await writeFiles(stage.folder, { "familiard.yml": "familiars: []\npolcy: {}\n" });
  const mistyped = { ...env, REDIS_URL: env.REDIS_URL.replace("redis", "http") };
  expect((await command(["doctor"], { cwd: stage.folder, env: mistyped })).stdout).toMatch(
    /familiard\.yml:2: unknown key polcy[\s\S]*skip +Redis[\s\S]*ok +git[\s\S]*ok +App/,
  );
});

test("GitHub, git and the gateway go through HTTPS_PROXY, and trust a private CA", async () => {
  const providers = { openai: { api: "openai", base_url: "https://model.test/v1", key_env: "MODEL_KEY" } };
  const stage = await setStage({
    harness: "pause; echo x > x; finish Done",
    model: () => ({ say: "Hello" }),
    config: { providers },
  });
  const { path, key, cert } = await selfSigned(stage.folder, "DNS:github.test,DNS:model.test");

  // The proxy itself plays both hosts, and passes what it hears to the servers on loopback.
  const ports = { "github.test": new URL(stage.github.url).port, "model.test": new URL(stage.modelUrl).port };
  const tls = createTlsServer({ key, cert }, (socket) =>
    pipeline(socket, connect(ports[socket.servername], "127.0.0.1"), socket, () => {}),
  );
  const proxy = createServer().on("connect", (_, socket) =>
    socket.write("HTTP/1.1 200 OK\r\n\r\n", () => tls.emit("connection", socket)),
  );
  const HTTPS_PROXY = untilTestEnds(await listen(proxy)).url;
  stage.github.world.url = "https://github.test";
  await serve(stage, {
    env: { HTTPS_PROXY, NODE_EXTRA_CA_CERTS: path, GITHUB_API_URL: "https://github.test/api/v3" },
  });

  const issue = await stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });
  await expect.poll(() => said(issue).join()).toMatch(/opened[\s\S]*\d+ tokens/);
});

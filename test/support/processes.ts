import { once } from "node:events";
import { symlink } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { expect, onTestFinished } from "vitest";
import which from "which";
import { runProgram } from "../../src/host/programs.ts";
import { listen } from "../../src/host/sockets.ts";
import { testFolder } from "./folders.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Starts a program that ends with the test. `printed()` is its output so far. */
export function start(program, args, { env, ...options } = {}) {
  const child = execa(program, args, {
    env: { PATH: process.env.PATH, ...env },
    extendEnv: false,
    reject: false,
    all: true,
    ...options,
  });
  let output = "";
  child.all.on("data", (chunk) => {
    output += chunk;
  });
  onTestFinished(async () => {
    child.kill("SIGCONT");
    child.kill("SIGTERM");
    await child;
  });
  return Object.assign(child, { printed: () => output });
}

/** The built command line. */
export function familiard(args, options) {
  return start(process.execPath, [`${ROOT}dist/cli/main.js`, ...args], options);
}

export async function freePort() {
  await using probe = await listen(createServer());
  return new URL(probe.url).port;
}

/** A Redis on a TCP port, which a test can stop, freeze and start again. */
export async function startRedis(folder, ...settings) {
  const port = await freePort();
  const redis = {
    url: `redis://127.0.0.1:${port}`,
    async start() {
      redis.process = start(
        "redis-server",
        ["--bind", "127.0.0.1", "--port", port, "--appendonly", "yes", ...settings],
        {
          cwd: folder,
        },
      );
      await expect.poll(redis.process.printed).toContain("Ready to accept connections");
    },
    async stop() {
      redis.process.kill();
      await once(redis.process, "exit");
    },
  };
  await redis.start();
  return redis;
}

/** The living processes whose command line holds `text`, with the user that the host sees. */
export async function processesWith(text) {
  const { failed, stdout, stderr } = await runProgram("ps", ["-A", "-ww", "-o", "uid=,args="]);
  if (failed) throw new Error(stderr);
  const matching = stdout
    .toString()
    .split("\n")
    .filter((line) => line.includes(text));
  return matching.map((line) => ({
    uid: Number.parseInt(line, 10),
    command: line.trim().replace(/^\d+ +/, ""),
  }));
}

/** For tests that wait for a dead worker's locks to expire. */
export const SHORT_LOCKS = { jobLockMs: 3000, stalledCheckMs: 300, leaseMs: 2000 };

/** `familiard serve` on a stage, once it is ready or has refused to start. */
export async function serve(stage, { args = [], env, timings } = {}) {
  const options = { cwd: stage.folder, env: { ...stage.variables, ...env } };
  const child = timings
    ? start(process.execPath, [`${ROOT}test/support/serve.mjs`, JSON.stringify(timings)], options)
    : familiard(["serve", ...args], options);
  await expect.poll(() => child.exitCode !== null || child.printed().includes('"Ready"')).toBe(true);
  stage.github.webhooks.url = /"webhooks":"(.*?)"/.exec(child.printed())?.[1] ?? stage.github.webhooks.url;
  return { child, url: URL.parse(stage.github.webhooks.url)?.origin };
}

/** A PATH with the usual programs, except `without`. */
export async function pathWithout(without) {
  const bin = await testFolder();
  for (const name of "git redis-server valkey-server bwrap setpriv rm chmod mkdir sed grep head awk cat find xargs".split(
    " ",
  )) {
    const path = await which(name, { nothrow: true });
    if (path && !without.test(name)) await symlink(path, join(bin, name));
  }
  return bin;
}

import { spawn } from "node:child_process";
import { tmpdir } from "node:os";
import { Redis } from "ioredis";
import { startBackend } from "../../src/sandbox/backends.ts";
import { freePort } from "./processes.ts";

// What the tests of one vitest worker share. They run one after another.

const DATABASES = 16;

/** Runs its arguments until standard input closes, which happens however the worker ends. */
const UNTIL_INPUT_CLOSES =
  'exec 3<&0; (read -r _ <&3; kill "$$") >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

const backends = new Map();
let server = null;
let databasesTaken = 0;

/** A sandbox backend that is probed only the first time that its settings are asked for. */
export function sharedBackend({ sandbox, environments }) {
  const key = JSON.stringify([sandbox, environments]);
  if (!backends.has(key)) backends.set(key, startBackend(sandbox, tmpdir(), environments));
  return backends.get(key);
}

/** The URL of an empty database. A test that stops, fills or configures Redis starts its own with `startRedis`. */
export async function emptyDatabase() {
  server ??= startServer();
  const url = `${await server}/${databasesTaken++ % DATABASES}`;
  const redis = new Redis(url, { enableReadyCheck: false });
  await redis.flushdb();
  redis.disconnect();
  return url;
}

async function startServer() {
  const port = await freePort();
  const command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""];
  const child = spawn("/bin/sh", ["-c", UNTIL_INPUT_CLOSES, "sh", ...command], {
    cwd: tmpdir(),
    stdio: ["pipe", "pipe", "ignore"],
  });
  let output = "";
  const isReady = await new Promise((resolve) => {
    child.stdout.on("data", (chunk) => {
      output += chunk;
      if (output.includes("Ready to accept connections")) resolve(true);
    });
    child.stdout.on("end", () => resolve(false));
  });
  if (isReady) {
    for (const handle of [child, child.stdin, child.stdout]) handle.unref();
    return `redis://127.0.0.1:${port}`;
  }
  child.stdin.end();
  if (output.includes("already in use")) return startServer();
  throw new Error(`redis-server did not start. Is it installed?\n${output}`);
}

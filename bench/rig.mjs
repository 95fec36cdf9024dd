// What the benchmarks and the chaos run stand on: a simulated GitHub, a durable Redis, and real familiard processes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { scratchFolder } from "../dist/host/folders.js";
import { listen } from "../dist/host/sockets.js";
import { startSimulatedGitHub } from "../dist/simulator/github/simulated-github.js";

export const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

const REVIEW = {
  mode: "none",
  evidence_status: "not_applicable",
  reviewed_files: [],
  supporting_files: [],
  findings: [],
  tests_run: [],
  no_findings_reason: null,
  limitations: [],
};
const RESULT = JSON.stringify({
  contract_version: "2",
  status: "success",
  commits: [],
  files_changed: [],
  summary: "%s",
  pr_body: "",
  review: REVIEW,
});

/** With these in the environment, blobs go to that S3 server. */
const S3_VARIABLES = [
  "FAMILIARD_BLOB_URL",
  "AWS_ENDPOINT_URL_S3",
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
];
const S3 = S3_VARIABLES.every((name) => process.env[name])
  ? Object.fromEntries(S3_VARIABLES.map((name) => [name, process.env[name]]))
  : {};

export const LOGIN = "cody-familiar";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function reportTarget(target, isMet) {
  console.log(`Target ${isMet ? "met" : "MISSED"}: ${target}.`);
}

export async function until(look, ms = 120_000) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(10)) {
    const seen = await look();
    if (seen) return seen;
  }
  throw new Error(`Nothing came of ${look} in ${ms / 1000} s.`);
}

export async function freePort() {
  const probe = await listen(createServer());
  await probe[Symbol.asyncDispose]();
  return new URL(probe.url).port;
}

export async function residentMb({ pid }) {
  return Number(/VmRSS:\s+(\d+)/.exec(await readFile(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

export async function end(child, signal = "SIGKILL") {
  if (child.exitCode === null && child.signalCode === null)
    await Promise.all([once(child, "exit"), child.kill(signal)]);
}

/** Calls `use` with a rig whose harness is the shell script `harness`, and takes it all down afterwards. */
export async function withRig({ harness = "echo x >> x", config }, use) {
  const folder = await scratchFolder(tmpdir());
  const github = await startSimulatedGitHub(join(folder.path, "github"));
  github.world.hasRateLimits = false;
  const children = [];

  const launch = (program, args, env) => {
    const child = spawn(program, args, { cwd: folder.path, env: { PATH: process.env.PATH, ...env } });
    child.output = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk) => {
        child.output = (child.output + chunk).slice(-20_000);
      });
    children.push(child);
    return child;
  };
  const ready = async (child, sign) => {
    await until(() => child.output.includes(sign) || child.exitCode !== null);
    if (child.exitCode !== null) throw new Error(child.output);
    return child;
  };

  const [redisPort, PORT] = [await freePort(), await freePort()];
  const redisArguments = [
    "--bind",
    "127.0.0.1",
    "--port",
    redisPort,
    "--appendonly",
    "yes",
    "--appendfsync",
    "always",
    "--save",
    "",
  ];
  const startRedis = () => ready(launch("redis-server", redisArguments), "Ready to accept");
  const env = {
    ...github.variables,
    REDIS_URL: `redis://127.0.0.1:${redisPort}`,
    HOST: "127.0.0.1",
    PORT,
    FAMILIARD_ADMIN_TOKEN: crypto.randomUUID(),
    ...S3,
  };
  github.webhooks.url = `http://127.0.0.1:${PORT}/api/github/webhooks`;

  // Its summary is the times at which it started and ended.
  const script = `started=$(date +%s%3N); ${harness}; printf '${RESULT}' "$started $(date +%s%3N)" > "$4"`;
  const file = {
    familiars: [{ id: "cody", login: LOGIN, harness: "script" }],
    harnesses: { script: { driver: "contract", command: ["/bin/sh", "-c", script] } },
    policy: { limits: { concurrent_runs: 1000, runs_per_day: 100_000 } },
    ...config,
  };
  await writeFile(join(folder.path, "familiard.yml"), JSON.stringify(file));

  try {
    return await use({
      folder: folder.path,
      github,
      env,
      launch,
      ready,
      startRedis,
      redis: await startRedis(),
      serve: (role, name = role ?? "both") =>
        ready(
          launch(process.execPath, [MAIN, "serve", ...(role ? ["--role", role] : [])], {
            ...env,
            FAMILIARD_DATA_DIR: name,
          }),
          '"Ready"',
        ),
      async addRepository(name, files = { "README.md": "# app\n" }) {
        const repo = await github.addRepository({ owner: "acme", name, roles: { alice: "write" }, files });
        return { repo, alice: github.person(repo, "alice") };
      },
      async isIdle() {
        const metrics = await fetch(`http://127.0.0.1:${PORT}/metrics`, {
          headers: { authorization: `Bearer ${env.FAMILIARD_ADMIN_TOKEN}` },
        }).then((response) => response.text(), String);
        const depths = metrics.match(/(?<=^familiard_queue_jobs\S+ )\d+/gm);
        return depths?.every((depth) => depth === "0");
      },
    });
  } finally {
    await Promise.all(children.map((child) => end(child)));
    await github[Symbol.asyncDispose]();
    await folder[Symbol.asyncDispose]();
  }
}

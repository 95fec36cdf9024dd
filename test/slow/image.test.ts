// Builds the Dockerfile, and runs the image as compose.yaml and the Helm chart do.

import { readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { testFolder, writeFiles } from "../support/folders.ts";
import { commitAll, gitIn, newRepository } from "../support/git-fixtures.ts";
import { buildImage, IMAGE, obstacleToImage, openPodman } from "../support/image.ts";
import { playChart } from "../support/kube-play.ts";
import { renderChart } from "../support/kubernetes.ts";
import { CI, job, workflow } from "../support/plans.ts";
import { ROOT, startRedis } from "../support/processes.ts";
import { registryPolicy } from "../support/registries.ts";
import { LOGIN, said, setStage } from "../support/stage.ts";

const TIMEOUT_MS = 20 * 60_000;
vi.setConfig({ testTimeout: TIMEOUT_MS, hookTimeout: TIMEOUT_MS });

const obstacle = await obstacleToImage();
let podman = null;

beforeAll(async () => {
  if (obstacle) return;
  podman = await openPodman();
  // Unlike the default harness, this one does not start unless its install script has run.
  await buildImage(podman, { HARNESSES: "@anthropic-ai/claude-code@2.1" });
});
beforeEach(({ skip }) => skip(obstacle !== undefined, obstacle));
afterAll(() => podman?.[Symbol.asyncDispose]());

/** Runs the image with what compose.yaml allows a worker. */
function runAsWorker(args) {
  const { worker } = parse(readFileSync(`${ROOT}compose.yaml`, "utf8"), { merge: true }).services;
  const options = [
    ...worker.cap_drop.map((name) => `--cap-drop=${name}`),
    // Podman 4 has its own name for this one.
    ...worker.security_opt.map(
      (each) => `--security-opt=${each.replace("systempaths=unconfined", "unmask=ALL")}`,
    ),
  ];
  return podman(["run", "--rm", "--no-healthcheck", "--network=host", ...options, ...args], {
    cwd: ROOT,
    reject: false,
  });
}

const FIRST_ID = 100_000;
/** What the chart adds for a worker: a user namespace, and a read-only root. */
const AS_IN_THE_CHART = [`--uidmap=0:${FIRST_ID}:65536`, "--read-only", "--volume=/tmp"];

const ADDON = `#include <node_api.h>
NAPI_MODULE_INIT() { napi_value answer; napi_create_int32(env, ANSWER, &answer); return answer; }\n`;

const PROJECTS = {
  ".gitignore": "build\nnode_modules\n__pycache__\n",
  "package.json": JSON.stringify({ name: "app", scripts: { test: "node --test" } }),
  "binding.gyp": JSON.stringify({ targets: [{ target_name: "addon", sources: ["addon.cc"] }] }),
  "addon.cc": ADDON.replace("ANSWER", "41"),
  "addon.test.js": `require("node:test")("native", () => require("assert").ok(require("./build/Release/addon.node") > 40));\n`,
  "test_db.py": `import pg8000.native
def test_postgres():
    assert pg8000.native.Connection("postgres", password="secret").run("select 6 * 7") == [[42]]\n`,
  [CI]: workflow({
    test: job(["npm install", "pip install pg8000 pytest", "npm test", "python -m pytest"], {
      services: { db: { image: "postgres:16", ports: ["5432:5432"], env: { POSTGRES_PASSWORD: "secret" } } },
    }),
  }),
};

test("in a user namespace, a native Node module and Python with Postgres are verified", async () => {
  const repository = await newRepository(PROJECTS);
  await gitIn(repository, "checkout", "-b", "change");
  await commitAll(repository, { "addon.cc": ADDON.replace("ANSWER", "42") });
  const { env, network } = await registryPolicy();
  // Or else node-gyp downloads the headers, from a host that is no package registry.
  const policy = {
    setup: "auto",
    verify: "auto",
    prove: false,
    network,
    env: { ...env, npm_config_nodedir: "/usr/local" },
  };
  const familiars = [{ id: "cody", harness: "claude-code", model: "anthropic/claude-opus-4-7" }];
  const settings = await writeFiles(await testFolder(), {
    "familiard.yml": stringify({ familiars, policy }),
  });
  await execa("chown", ["-R", `${FIRST_ID + 1000}:${FIRST_ID + 1000}`, repository, settings]);

  const volumes = [`--volume=${repository}:/repository`, `--volume=${settings}:/etc/familiard:ro`];
  const { stdout, stderr, exitCode } = await runAsWorker([
    ...[...AS_IN_THE_CHART, ...volumes, "--env=XDG_CACHE_HOME=/data", IMAGE],
    ...["verify", "--repo=/repository", "--base=main", "--json"],
  ]);
  expect(exitCode, stdout + stderr).toBe(0);
  expect(JSON.parse(stdout).evidence).toMatchObject({ tests: { passed: 2, failed: 0 }, not_run: [] });
});

test("a worker has no privilege, its harness starts, and the seccomp profile holds in a sandbox", async () => {
  const sockets = `import errno, socket
for kind in [(socket.AF_INET, socket.SOCK_STREAM), (socket.AF_PACKET, socket.SOCK_RAW), (socket.AF_NETLINK, socket.SOCK_RAW, 12)]:
    try: socket.socket(*kind); print("made")
    except OSError as error: print(errno.errorcode[error.errno])`;
  // With every capability in its own namespaces, only the profile can refuse these. No socket is bound or connected.
  const script = `id -u; grep CapBnd /proc/self/status; claude --version
    bwrap --unshare-all --uid 0 --cap-add ALL --ro-bind / / python -c "$0"`;
  const { stdout, stderr } = await runAsWorker(["--entrypoint=sh", IMAGE, "-c", script, sockets]);
  expect(stdout, stderr).toMatch(/^1000\nCapBnd:\s+0+\n.*Claude Code.*\nmade\nEPERM\nEPERM$/);
});

test("the chart's pods take an issue to a pull request, and the worker drains", async (context) => {
  // Podman 4.3 ignores `procMount`, so these pods can have no sandbox.
  const config = { drain: "10m", sandbox: { backend: "none" } };
  const stage = await setStage({ harness: "pause; id -u > user; finish Done", config });
  const kubeletRoot = await testFolder();
  // Podman makes only the last folder of a `hostPath`.
  await mkdir(join(kubeletRoot, "seccomp"));
  const redis = await startRedis(stage.folder);
  const { HOST, PORT, FAMILIARD_DATA_DIR, ...secrets } = stage.variables;
  const puppet = { driver: "contract", command: ["/bin/sh", "/puppet/puppet.sh"], mounts: ["/puppet"] };
  const objects = await renderChart(context, {
    image: { repository: IMAGE, tag: "latest" },
    config: { ...stage.file, harnesses: { puppet } },
    envFileSecret: "familiard",
    redis: { url: redis.url },
    worker: { kubeletRoot },
    env: [{ name: "HOST", value: HOST }],
    volumes: [{ name: "puppet", hostPath: { path: join(stage.folder, "puppet") } }],
    volumeMounts: [{ name: "puppet", mountPath: "/puppet" }],
  });
  const dotenv = Object.entries(secrets).map(([name, value]) => `${name}=${JSON.stringify(value)}\n`);
  const { web, worker } = await playChart(podman, objects, {
    kubeletRoot,
    secrets: { familiard: { ".env": dotenv.join("") } },
  });
  stage.github.webhooks.url = `${web.url}/api/github/webhooks`;

  const issue = await stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });
  const resume = await stage.paused();
  await podman(["kill", "--signal=TERM", worker.container]);
  await expect.poll(() => worker.probe("readinessProbe")).toBe(503);
  expect(await worker.probe("livenessProbe")).toBe(200);
  resume();

  await expect.poll(() => said(issue).join()).toContain("opened");
  expect(await stage.git("show", "cody/issue-1-bug:user")).toBe("1000");
  expect((await podman(["wait", worker.container])).stdout).toBe("0");
});

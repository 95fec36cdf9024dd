import { chmod, cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, inject, onTestFailed, onTestFinished } from "vitest";
import { startService } from "../../src/app.ts";
import { parseConfig } from "../../src/config/config.ts";
import { parseEnvironment } from "../../src/config/environment.ts";
import { DEFAULT_TIMINGS } from "../../src/config/timings.ts";
import { git } from "../../src/git/git.ts";
import { startSimulatedGitHub } from "../../src/simulator/github/simulated-github.ts";
import { startScriptedModel } from "../../src/simulator/model/scripted-model.ts";
import { testFolder, untilTestEnds } from "./folders.ts";
import { departuresOf } from "./openapi.ts";
import { overExample } from "./payloads.ts";
import { ROOT } from "./processes.ts";
import { emptyDatabase, sharedBackend } from "./shared.ts";

export const LOGIN = "cody-familiar";
export const METRICS_TOKEN = "the-token-that-reads-metrics";

export async function metricsAt(url) {
  const headers = { authorization: `Bearer ${METRICS_TOKEN}` };
  return (await fetch(new URL("/metrics", url), { headers })).text();
}

export function needsSandbox({ skip }) {
  skip(inject("backend") === "none", "no sandbox");
}

/**
 * Everything around familiard: a simulated GitHub with one repository, a scripted model, and a configuration.
 * By default the harness is puppet.sh, running `harness`. Every request to GitHub is checked against its API.
 */
export async function setStage({
  harness = "echo fixed > fix.txt; finish Fixed.",
  model,
  repo: fields,
  familiar,
  prices,
  config,
} = {}) {
  const folder = await testFolder();
  const github = untilTestEnds(await startSimulatedGitHub(join(folder, "github")));
  github.webhooks.complete = overExample;
  const calls = [];
  github.interceptors.push((call, proceed) => {
    calls.push(call);
    return proceed();
  });
  onTestFinished(() => expect(calls.filter(({ kind }) => kind === "api").flatMap(departuresOf)).toEqual([]));

  const roles = { alice: "write", dana: "write", tom: "triage", rita: "read", [LOGIN]: "write" };
  const repo = await github.addRepository({
    owner: "acme",
    name: "app",
    roles,
    files: { "README.md": "# app\n" },
    ...fields,
  });

  const paused = [];
  const pause = () => new Promise((resolve) => paused.push(() => resolve({ say: "" })));
  const provider = untilTestEnds(await startScriptedModel(model ?? pause));

  const puppet = join(folder, "puppet");
  await mkdir(puppet);
  await chmod(puppet, 0o755);
  await cp(new URL("puppet.sh", import.meta.url), join(puppet, "puppet.sh"));
  const setHarness = async (script) => {
    await writeFile(join(puppet, "script.sh"), script);
    await chmod(join(puppet, "script.sh"), 0o644);
  };
  await setHarness(harness);

  const file = {
    familiars: [
      {
        id: "cody",
        display_name: "Cody",
        login: LOGIN,
        labels: ["cody"],
        harness: "puppet",
        model: "openai/scripted",
        ...familiar,
      },
    ],
    harnesses: {
      puppet: { driver: "contract", command: ["/bin/sh", join(puppet, "puppet.sh")], mounts: [puppet] },
      example: {
        driver: "contract",
        command: [`${ROOT}examples/runtime/main.mjs`],
        mounts: [`${ROOT}examples/runtime`],
      },
      codex: { driver: "codex", command: [`${ROOT}test/node_modules/.bin/codex`] },
    },
    providers: {
      openai: { api: "openai", base_url: `${provider.url}/v1`, key_env: "MODEL_KEY", prices },
      anthropic: { api: "anthropic", base_url: provider.url, key_env: "MODEL_KEY" },
    },
    sandbox: { backend: inject("backend") },
    drain: "0.1s",
    ...config,
  };
  await writeFile(join(folder, "familiard.yml"), JSON.stringify(file, null, 2));

  return {
    folder,
    github,
    calls,
    repo,
    file,
    setHarness,
    modelUrl: provider.url,
    variables: {
      ...github.variables,
      MODEL_KEY: provider.key,
      FAMILIARD_METRICS_TOKEN: METRICS_TOKEN,
      HOST: "127.0.0.1",
      PORT: "0",
      FAMILIARD_DATA_DIR: join(folder, "data"),
    },
    alice: github.person(repo, "alice"),
    openPull: (fields) =>
      github.person(repo, "alice").openPull({ head: "feature", files: { "a.txt": "a\n" }, ...fields }),
    as: (login) => github.person(repo, login),
    git: (...args) => git(args, { cwd: repo.gitDir }),
    branches: async () =>
      (await git(["branch", "--format=%(refname:short)"], { cwd: repo.gitDir })).split("\n"),
    pulls: () => repo.issues.filter(({ pull, user }) => pull && user?.type === "Bot"),
    writes: () =>
      calls.filter(
        ({ kind, method, path }) => kind === "api" && method !== "GET" && !path.startsWith("/app/"),
      ),

    /** Waits until a harness calls `pause`, and returns the function that lets it go on. */
    async paused() {
      await expect.poll(() => paused.length).toBeGreaterThan(0);
      return paused.shift();
    },

    /** Makes GitHub answer matching calls with an error, `times` times, before or `after` they take effect. */
    fail(pattern, { status = 502, message = "Bad Gateway", times = 1, after = false, headers } = {}) {
      const fault = { left: times };
      github.interceptors.push(async (call, proceed) => {
        if (fault.left === 0 || !pattern.test(`${call.method} ${call.path}`)) return proceed();
        fault.left -= 1;
        if (after) await proceed();
        return Response.json({ message }, { status, headers });
      });
      return fault;
    },
  };
}

/** The stage, with familiard running on it in this process. With `privateRedis`, it starts its own Redis, as by default it does for users. */
export async function startStage(options = {}) {
  const stage = await setStage(options);
  const config = parseConfig(JSON.stringify(stage.file), "familiard.yml");
  Object.assign(stage.variables, await options.variables?.(stage));
  if (!options.privateRedis) stage.variables.REDIS_URL ??= await emptyDatabase();
  const backend = await sharedBackend(config);
  const timings = {
    ...DEFAULT_TIMINGS,
    backoffMs: 20,
    githubLagMs: 0,
    scheduleSweepMs: 0,
    // Otherwise the speed of the machine would decide whether a test meets the background work on snapshots.
    snapshotDelayMs: 3_600_000,
    ...options.timings,
  };
  const log = [];
  onTestFailed(() => console.log(log.join("")));

  let service = null;
  const start = async (variables) => {
    service = await startService({
      config,
      env: parseEnvironment({ ...stage.variables, ...variables }, config),
      backend,
      timings,
      logTo: { write: (line) => log.push(line) },
    });
    stage.github.webhooks.url = service.webhookUrl;
  };
  const stop = async () => service?.[Symbol.asyncDispose]();
  onTestFinished(stop);
  await start();

  /** Waits until familiard has nothing left to do. With `expect.poll`, each look would also build an error. */
  async function settled() {
    const deadline = Date.now() + 60_000;
    // A look fails while a test keeps Redis from answering.
    while ((await service.store.queues.pending().catch(() => 1)) > 0) {
      if (Date.now() > deadline) throw new Error("familiard still has work after a minute.");
      await sleep(80);
    }
  }

  return {
    ...stage,
    log,
    start,
    stop,
    settled,
    store: () => service.store,

    /** The thread's runs, in the order of their status comments, each with the fields of its inputs. */
    runsOn: (issue) =>
      Promise.all(
        said(issue)
          .flatMap((body) => /^<!-- familiard:(\w+):status/.exec(body)?.[1] ?? [])
          .map((id) => service.store.runs.get(id).then((run) => run && { ...run, ...run.inputs })),
      ),

    /** Alice comments, and all that follows from it has happened when this returns. */
    async ask(thread, text) {
      await stage.alice.comment(thread, text);
      await settled();
    },

    /** Alice opens an issue and assigns it. Without `wait: false`, its run has ended when this returns. */
    async assigned({ wait = true, ...fields } = {}) {
      const issue = await stage.alice.openIssue({ title: "Fix the thing", body: "It is broken.", ...fields });
      await stage.alice.assign(issue, LOGIN);
      if (wait) await settled();
      return issue;
    },
  };
}

/** What our bot has said among a thread's comments. */
export function said({ comments }) {
  return comments.filter(({ user }) => user?.login === "familiard-demo[bot]").map(({ body }) => body);
}

/** The one comment that our bot has made on a thread. */
export function statusOn(thread) {
  expect(said(thread)).toHaveLength(1);
  return said(thread)[0];
}

import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { DestinationStream } from "pino";
import type { Config } from "./config/config.ts";
import type { Environment } from "./config/environment.ts";
import { DEFAULT_TIMINGS, type Timings } from "./config/timings.ts";
import type { Deps, WebDeps } from "./deps.ts";
import { createDispatcher } from "./dispatch/dispatch.ts";
import { purgeRemovedRepositories } from "./dispatch/installations.ts";
import { createFiringHandler, sweepSchedules } from "./dispatch/schedules.ts";
import { SnapshotCache, snapshotFolderOf } from "./environment/snapshot-cache.ts";
import { ToolchainCache } from "./environment/toolchains/cache.ts";
import { findTools } from "./environment/tools.ts";
import { checkGit } from "./git/git.ts";
import { Mirrors } from "./git/mirrors.ts";
import { GitHubApp } from "./github/app.ts";
import { httpStatusOf } from "./github/errors.ts";
import { watchRateLimits } from "./github/rate-limits.ts";
import { findHarness, type Harness } from "./harness/harness.ts";
import { AsyncDisposableStack, releasedBy, transferResources } from "./host/disposal.ts";
import { messageOf } from "./host/errors.ts";
import { sweepScratchFolders } from "./host/folders.ts";
import { DISK_IS_FULL, freeBytesIn, isDiskFull } from "./host/full-disk.ts";
import { createLog, type Log } from "./host/log.ts";
import { listen } from "./host/sockets.ts";
import { repeat } from "./host/timers.ts";
import { eraseExpired } from "./memory/storage.ts";
import { Policies } from "./policy/policies.ts";
import { createPublisher } from "./publish/publish.ts";
import { createRunWorker } from "./runner/worker.ts";
import type { Backend } from "./sandbox/backend.ts";
import { startBackend } from "./sandbox/backends.ts";
import { openStore } from "./store/store.ts";
import { HEARTBEAT_MS } from "./store/workers.ts";
import { createRedactor, createRequestRedactor, createSecretFinder } from "./text/redactor.ts";
import { createHealthServer } from "./web/health.ts";
import { createWebServer } from "./web/server.ts";
import { WEBHOOK_PATH } from "./webhooks/endpoint.ts";
import { createReceiver } from "./webhooks/receiver.ts";
import { redeliverFailed } from "./webhooks/redelivery.ts";
import { fetchUnrelayed, notingArrivals } from "./webhooks/relayed.ts";
import { startWebhookProxy } from "./webhooks/smee.ts";

export type Role = "web" | "worker";

const TIDY_MS = 60 * 60_000;
const REDELIVERY_MS = 5 * 60_000;
const CHORE_RETRY_MS = 2000;

type Options = {
  config: Config;
  env: Environment;
  role?: Role;
  logTo?: DestinationStream;
  timings?: Timings;
  /** A sandbox backend that has already passed its probe. Tests share one. */
  backend?: Backend;
};

/** Starts familiard, in one role or both. Disposal stops it at once, and `drain` first lets its runs end. */
export async function startService({
  config,
  env,
  role,
  logTo,
  backend,
  timings = DEFAULT_TIMINGS,
}: Options) {
  await using resources = new AsyncDisposableStack();
  const redact = createRedactor(env.secrets);
  const log = createLog(env.LOG_LEVEL, redact, logTo);
  const tracer = resources.use(env.tracing && (await import("./host/otlp.ts")).createTracer(env.tracing));
  const store = resources.use(await openStore({ ...env.store, log, timings, tracer }));
  const github = new GitHubApp(env, { watchRateLimits: watchRateLimits(store), lagMs: timings.githubLagMs });
  const policies = new Policies({ config, github, store });
  const redactRequest = createRequestRedactor(env.secrets);
  const deps = { config, env, store, github, policies, redact, redactRequest, log, timings, tracer };

  // All that can refuse to start comes before the first delivery is acknowledged or the first job is taken.
  const workerDeps = role === "web" ? undefined : await addWorkerDeps(deps, backend);
  let isDraining = false;
  const web = role === "worker" ? undefined : resources.use(await startWeb(deps, () => isDraining));
  if (role === "worker" && env.FAMILIARD_WORKER_PORT !== undefined)
    resources.use(await startProbes(deps, () => isDraining));
  const worker = workerDeps && resources.use(startWorker(workerDeps));
  const drain = async () => {
    isDraining = true;
    await worker?.drain();
  };
  return transferResources(resources, {
    store,
    log,
    drain,
    url: web?.url,
    webhookUrl: web && web.url + WEBHOOK_PATH,
  });
}

async function startWeb(deps: WebDeps, isDraining: () => boolean) {
  const { env, store, github, log, timings } = deps;
  await using resources = new AsyncDisposableStack();
  const direct = await createReceiver({ secret: env.WEBHOOK_SECRET, accept: store.accept, log });
  const receive = env.WEBHOOK_PROXY_URL ? notingArrivals(direct, deps) : direct;
  const server = createWebServer({ ...deps, receive, isDraining });
  const listening = await listen(server, { host: env.HOST, port: env.PORT }).catch((error) => {
    throw new Error(`Cannot listen: ${messageOf(error)}. Set HOST or PORT.`);
  });
  const { url } = resources.use(listening);
  if (env.WEBHOOK_PROXY_URL)
    resources.use(await startWebhookProxy(env.WEBHOOK_PROXY_URL, url + WEBHOOK_PATH, log));
  // The web role recovers missed deliveries, since it must be up to receive them.
  resources.use(
    env.WEBHOOK_PROXY_URL
      ? regularly(
          timings.relaySweepMs,
          "look for missed deliveries",
          () => fetchUnrelayed(receive, deps),
          log,
        )
      : regularly(
          REDELIVERY_MS,
          "look for missed deliveries",
          () => redeliverFailed(github, store, log),
          log,
        ),
  );
  return transferResources(resources, { url });
}

function startProbes({ env, store }: WebDeps, isDraining: () => boolean) {
  const server = createHealthServer(store, isDraining);
  return listen(server, { host: env.HOST, port: env.FAMILIARD_WORKER_PORT }).catch((error) => {
    throw new Error(`Cannot listen: ${messageOf(error)}. Set HOST or FAMILIARD_WORKER_PORT.`);
  });
}

async function addWorkerDeps(deps: WebDeps, probed?: Backend): Promise<Deps> {
  const { config, env, store, github, log, timings } = deps;
  await checkGit();
  const scratch = join(env.FAMILIARD_DATA_DIR, "scratch");
  await sweepScratchFolders(scratch);
  if (await isDiskFull(scratch)) throw new Error(`${DISK_IS_FULL} Make room in ${env.FAMILIARD_DATA_DIR}.`);

  if (config.sandbox.backend === "none")
    log.warn(
      "sandbox.backend is none: a harness can read every secret and reach every host that familiard can",
    );
  const backend =
    probed ??
    (await startBackend(config.sandbox, scratch, config.environments).catch((error) => {
      throw new Error(
        `${messageOf(error)}\nOn a machine that can have no sandbox, set sandbox.backend to none.`,
      );
    }));

  const harnesses = new Map<string, Harness>();
  for (const familiar of config.familiars)
    harnesses.set(familiar.id, await findHarness(familiar, { ...env, ...config }));
  await store.notifications.subscribe();

  // The operator learns of wrong credentials now, and not at the first request. GitHub may only be down, so we go on.
  github.bot().catch((err) => {
    const isRefused = httpStatusOf(err) === 401 || httpStatusOf(err) === 404;
    log.error(
      { err },
      isRefused ? "GitHub does not know this App. Check APP_ID and its private key" : "Cannot reach GitHub",
    );
  });

  const mirrors = new Mirrors(join(env.FAMILIARD_DATA_DIR, "mirrors"), timings);
  const snapshots = new SnapshotCache({
    folder: snapshotFolderOf(env),
    limitMb: config.cache.disk_mb,
    delayMs: timings.snapshotDelayMs,
    log,
  });
  await snapshots.recover();
  const tools = await findTools(config.tools, env.secretPaths);
  return {
    ...deps,
    findHarness: async (familiar) =>
      harnesses.get(familiar.id) ?? findHarness(familiar, { ...env, ...config }),
    snapshots,
    toolchains: new ToolchainCache(join(env.FAMILIARD_DATA_DIR, "toolchains"), config.cache.toolchains_mb),
    tools,
    backend,
    scratch,
    mirrors,
    findSecrets: createSecretFinder(env.secrets),
  };
}

function startWorker(deps: Deps) {
  const { config, store, log, timings } = deps;
  const { queues } = store;
  const shutdown = new AbortController();
  setMaxListeners(config.concurrency, shutdown.signal);
  const runWorker = createRunWorker(deps, shutdown.signal);
  const runs = queues.work("runs", runWorker);
  const others = [
    queues.work("triggers", createDispatcher(deps)),
    queues.work("publications", createPublisher(deps)),
    queues.work("firings", createFiringHandler(deps)),
    startHeartbeat(deps),
    ...(timings.scheduleSweepMs > 0
      ? [regularly(timings.scheduleSweepMs, "look for schedules", () => sweepSchedules(deps), log)]
      : []),
    regularly(TIDY_MS, "look for removed repositories", () => purgeRemovedRepositories(deps), log),
    regularly(
      TIDY_MS,
      "remove what has expired",
      () =>
        Promise.all([
          eraseExpired(store.memories),
          store.audit.trim(),
          store.blobs.sweep(),
          deps.mirrors.tidy(),
          deps.snapshots.tidy(),
          deps.toolchains.tidy(),
        ]),
      log,
    ),
  ];

  return {
    /** Takes no more runs, and waits for those under way to be published. Commands are still executed. */
    async drain() {
      let isClosed = false;
      runs[Symbol.asyncDispose]().then(
        () => {
          isClosed = true;
        },
        () => {},
      );
      // Without Redis the queue never closes, and a worker that has no run has nothing to wait for.
      const hasQueuedWork = () =>
        store.reachable().then(
          () => !isClosed || queues.hasPublications(),
          () => false,
        );
      while (runWorker.isBusy() || (await hasQueuedWork())) await sleep(100);
    },
    async [Symbol.asyncDispose]() {
      const stopped = [runs, ...others, deps.snapshots].map((worker) => worker[Symbol.asyncDispose]());
      shutdown.abort();
      await Promise.all(stopped);
    },
  };
}

/** Tells `/metrics` that this worker is alive. */
function startHeartbeat({ store: { workers }, scratch, log }: Deps): AsyncDisposable {
  const id = randomUUID();
  const beat = async () => workers.beat(id, { host: hostname(), freeBytes: await freeBytesIn(scratch) });
  const beating = regularly(HEARTBEAT_MS, "send a heartbeat", beat, log);
  return releasedBy({}, async () => {
    await beating[Symbol.asyncDispose]();
    // Not awaited, so that a Redis which is down cannot keep a worker from stopping.
    workers.leave(id).catch(() => {});
  });
}

/** Does a chore now, and then every `ms`. One that fails, as when Redis is restarting, is soon tried again. */
function regularly(ms: number, what: string, chore: () => Promise<unknown>, log: Log): AsyncDisposable {
  const attempt = () =>
    chore().catch((err) => {
      log.warn({ err }, `Could not ${what}`);
      throw err;
    });
  const repeating = repeat(attempt, { everyMs: ms, retryMs: CHORE_RETRY_MS });
  return releasedBy({}, () => repeating[Symbol.dispose]());
}

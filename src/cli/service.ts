import { setMaxListeners } from "node:events";
import { join } from "node:path";
import type { DestinationStream } from "pino";
import type { Config } from "../config/config.ts";
import type { Environment } from "../config/environment.ts";
import { createDispatcher } from "../dispatch/dispatch.ts";
import { checkGit } from "../git/git.ts";
import { Mirrors } from "../git/mirrors.ts";
import { GitHubApp } from "../github/app.ts";
import { statusOf } from "../github/errors.ts";
import { messageOf } from "../host/errors.ts";
import { sweepScratchFolders } from "../host/folders.ts";
import { createLog, type Log } from "../host/log.ts";
import { poll } from "../host/polling.ts";
import { Resources } from "../host/resources.ts";
import { listen } from "../host/sockets.ts";
import { eraseExpired } from "../memory/editing.ts";
import { Policies } from "../policy/policies.ts";
import { Progress } from "../publish/progress.ts";
import { createPublisher } from "../publish/publish.ts";
import { findHarness } from "../runner/harnesses/harness.ts";
import { startBackend } from "../runner/sandbox/backends.ts";
import { openStore, type Store } from "../store/store.ts";
import { createRedactor, type Redact } from "../text/redactor.ts";
import { createWebServer, WEBHOOK_PATH } from "../web/server.ts";
import { startWebhookProxy } from "../web/webhook-proxy.ts";
import { createReceiver } from "../webhooks/receiver.ts";
import type { Workshop } from "../worker/carry-out.ts";
import { createRunWorker } from "../worker/worker.ts";

export type Role = "web" | "worker";

type Basics = { config: Config; env: Environment; store: Store; redact: Redact; log: Log };

const DISPATCH_CONCURRENCY = 16;
const PUBLISH_CONCURRENCY = 4;
const SWEEP_MS = 60 * 60_000;

/** Starts familiard, in one role or both. Disposal stops it. */
export async function startService({
  config,
  env,
  role,
  logTo,
}: {
  config: Config;
  env: Environment;
  role?: Role;
  logTo?: DestinationStream;
}) {
  await using resources = new Resources();
  const redact = createRedactor(env.secrets);
  const log = createLog(env.LOG_LEVEL, redact, logTo);
  const store = resources.use(await openStore({ url: env.REDIS_URL, dataDir: env.FAMILIARD_DATA_DIR, log }));
  const basics = { config, env, store, redact, log };

  // All that can refuse to start comes before the first delivery is acknowledged or the first job is taken.
  const workshop = role === "web" ? undefined : await equipWorker(basics);
  const web = role === "worker" ? undefined : resources.use(await startWeb(basics));
  if (workshop) resources.use(startWorker(workshop, basics));
  return resources.moveTo({ store, log, webhookUrl: web?.webhookUrl });
}

async function startWeb({ env, store, log }: Basics) {
  await using resources = new Resources();
  const receive = await createReceiver({ secret: env.WEBHOOK_SECRET, accept: store.accept, log });
  const server = createWebServer({ receive, ping: store.ping, log });
  const listening = await listen(server, { host: env.HOST, port: env.PORT }).catch((error) => {
    throw new Error(`Cannot listen: ${messageOf(error)}. Set HOST or PORT.`);
  });
  const webhookUrl = resources.use(listening).url + WEBHOOK_PATH;
  if (env.WEBHOOK_PROXY_URL) resources.use(await startWebhookProxy(env.WEBHOOK_PROXY_URL, webhookUrl, log));
  return resources.moveTo({ webhookUrl });
}

async function equipWorker({ config, env, store, redact, log }: Basics): Promise<Workshop> {
  await checkGit();
  const scratch = join(env.FAMILIARD_DATA_DIR, "scratch");
  await sweepScratchFolders(scratch);

  if (config.sandbox.backend === "none")
    log.warn(
      "sandbox.backend is none: a harness can read every secret and reach every host that familiard can",
    );
  const backend = await startBackend(config.sandbox, scratch, config.environments).catch((error) => {
    throw new Error(
      `${messageOf(error)}\nOn a machine that can have no sandbox, set sandbox.backend to none.`,
    );
  });

  const familiars: Workshop["familiars"] = new Map();
  for (const familiar of config.familiars) {
    familiars.set(familiar.id, {
      ...familiar,
      program: await findHarness(familiar, { ...env, ...config }),
    });
  }

  const github = new GitHubApp(env);
  // Told now, and not at the first request. GitHub may only be down, so it is no reason to stop.
  github.bot().catch((err) => {
    const isRefused = statusOf(err) === 401 || statusOf(err) === 404;
    log.error(
      { err },
      isRefused ? "GitHub does not know this App. Check APP_ID and its private key" : "Cannot reach GitHub",
    );
  });

  const mirrors = new Mirrors(join(env.FAMILIARD_DATA_DIR, "mirrors"));
  const progress = new Progress({ familiars: config.familiars, github, writes: store.writes, log });
  const policies = new Policies({ config, github, store });
  return { policies, familiars, config, backend, scratch, mirrors, github, store, progress, redact };
}

function startWorker(
  workshop: Workshop,
  { config, store: { queues, memories }, log }: Basics,
): AsyncDisposable {
  const shutdown = new AbortController();
  setMaxListeners(config.concurrency, shutdown.signal);
  const workers = [
    queues.work("triggers", DISPATCH_CONCURRENCY, createDispatcher({ ...workshop, config, log })),
    queues.work("runs", config.concurrency, createRunWorker(workshop, { shutdown: shutdown.signal, log })),
    queues.work("publications", PUBLISH_CONCURRENCY, createPublisher({ ...workshop, log })),
  ];
  const sweep = () =>
    eraseExpired(memories).catch((err) => log.warn({ err }, "Could not erase expired memory"));
  const sweeping = poll(SWEEP_MS, sweep);
  void sweep();
  return {
    async [Symbol.asyncDispose]() {
      sweeping[Symbol.dispose]();
      const stopped = workers.map((worker) => worker[Symbol.asyncDispose]());
      shutdown.abort();
      await Promise.all(stopped);
    },
  };
}

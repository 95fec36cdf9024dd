import { join } from "node:path";
import type { S3Settings } from "../config/environment.ts";
import { DEFAULT_TIMINGS, type Timings } from "../config/timings.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import type { Log } from "../host/log.ts";
import { withDeadline } from "../host/timers.ts";
import { currentTrace, inTrace, type Tracer } from "../host/tracing.ts";
import { TransientError } from "../run/errors.ts";
import type { PlanReport } from "../run/plan-report.ts";
import { isNotPushed, type KeptChange, type Patch, type Signing } from "../run/publish-result.ts";
import { isSettled } from "../run/run.ts";
import type { Trigger } from "../run/trigger.ts";
import { Audit } from "./audit.ts";
import { backUp } from "./backup/backup.ts";
import type { BackupRecord } from "./backup/records.ts";
import { checkNotHalfRestored, restore } from "./backup/restore.ts";
import { Blobs } from "./blobs/blobs.ts";
import { JsonBlobs } from "./blobs/json-blobs.ts";
import { connect } from "./connection.ts";
import { DAY_SECONDS, Documents } from "./documents.ts";
import { Inboxes } from "./inboxes.ts";
import { Installations } from "./installations.ts";
import { takeLease } from "./lease.ts";
import { Memories } from "./memories.ts";
import { Metrics } from "./metrics.ts";
import { checkFormat, migrate } from "./migrations/migrate.ts";
import { checkChannel, Notifications } from "./notifications.ts";
import { startPrivateRedis } from "./private-redis.ts";
import { PullRequests } from "./pull-requests.ts";
import { Queues } from "./queues.ts";
import { Quotas } from "./quotas.ts";
import { RunLogs } from "./run-logs.ts";
import { Runs } from "./runs.ts";
import { Schedules } from "./schedules.ts";
import { SESSION_SECONDS, type Session } from "./session.ts";
import { Slots } from "./slots.ts";
import { Spending } from "./spending.ts";
import { Workers } from "./workers.ts";
import { Writes } from "./writes.ts";

/** GitHub waits 10 s for an answer. We would rather tell it at once that the delivery failed. */
const ANSWER_DEADLINE_MS = 2000;

export class StoreUnavailable extends TransientError {}

export type Store = Awaited<ReturnType<typeof openStore>>;

type Options = {
  url?: string;
  dataDir: string;
  /** By default, blobs are files beside a private Redis. Any other may be all that the processes share, so they stay in it. */
  blobUrl?: string;
  s3?: S3Settings;
  log: Log;
  timings?: Timings;
  tracer?: Tracer;
  /** For a command that runs beside `serve`: it shares a private Redis that is already running. */
  isVisitor?: boolean;
  /** For `doctor`: a store of an older format is left as it is, and only Redis itself and the blobs may be used. */
  skipsMigration?: boolean;
  /** For `restore`, which alone may open a store that is half restored. */
  isRestoring?: boolean;
};

/** Connects to `url`, or else starts a private Redis in the data folder. A store of an older format is migrated. */
export async function openStore({
  url,
  dataDir,
  blobUrl = url ? "redis" : "data folder",
  s3,
  log,
  timings = DEFAULT_TIMINGS,
  tracer,
  isVisitor,
  skipsMigration,
  isRestoring,
}: Options) {
  await using resources = new AsyncDisposableStack();
  const address =
    url ?? resources.use(await startPrivateRedis(join(dataDir, "redis"), { log, isVisitor })).path;

  const redis = await connect(address, { name: url ? new URL(url).host : dataDir, log });
  resources.defer(() => redis.disconnect());
  // Checked before any migration, while the operator can still go back to the older version.
  await checkChannel(redis);
  if (!isRestoring) await checkNotHalfRestored(redis);
  const olderFormat = await checkFormat(redis);

  /** Throws `StoreUnavailable` rather than waiting out an outage. For a caller that must answer an HTTP request. */
  const promptly = async (command: () => Promise<unknown>) => {
    if (redis.status !== "ready") throw new StoreUnavailable("not connected");
    await withDeadline(ANSWER_DEADLINE_MS, command()).catch((error) => {
      throw new StoreUnavailable(messageOf(error));
    });
  };

  const lease = (name: string) => takeLease(redis, name, timings.leaseMs);
  const quotas = new Quotas(redis);
  const queues = resources.use(new Queues(redis, { quotas, timings, log }));
  const runs = new Runs(redis);
  const installations = new Installations(redis);
  const inboxes = new Inboxes(redis, { runs, queues, installations, tracer });
  const blobs: Blobs = new Blobs(redis, { location: blobUrl, dataDir, s3 }, async (runId) => {
    const run = await runs.get(runId);
    if (!run) return [];
    if (!isSettled(run)) return "all";
    const bundle = isNotPushed(run.result) ? run.candidate?.bundle : undefined;
    const pictures = run.outcome.pictures?.flatMap(({ blob, before }) => [blob, before]) ?? [];
    return [bundle, ...pictures, await diffs.keys.get(runId), await changes.keys.get(runId)].filter(
      (key) => key !== undefined,
    );
  });
  const diffs = new JsonBlobs<Patch>(redis, "diff", blobs);
  const changes = new JsonBlobs<KeptChange>(redis, "change", blobs);
  const workers = new Workers(redis);
  if (olderFormat && !skipsMigration) {
    // A command is often the first to be run after an install, while the older version still serves.
    if (isVisitor && (await workers.alive()).length > 0)
      throw new Error(
        "An older familiard still uses the store. Stop it, so that this one can migrate the store.",
      );
    await migrate(redis, { inboxes, blobs, lease, log });
  }

  return transferResources(resources, {
    queues,
    runs,
    inboxes,
    installations,
    quotas,
    schedules: new Schedules(redis, queues.firings),
    /** By a schedule's inbox: the first runs of its present series of failures. */
    failures: new Documents<string[]>(redis, "failures", { seconds: 400 * DAY_SECONDS }),
    /** By repository: the issues that bots have handed over since a person last dealt with a familiar there. */
    botHandovers: new Documents<string[]>(redis, "bot-handovers", { seconds: 400 * DAY_SECONDS }),
    /** By pull request: the commit that a bot, such as a formatter, has last pushed to it. */
    botPushes: new Documents<string>(redis, "bot-push", { seconds: DAY_SECONDS }),
    slots: new Slots(redis, queues),
    notifications: resources.use(new Notifications(redis)),
    spending: new Spending(redis),
    pullRequests: new PullRequests(redis),
    metrics: new Metrics(redis),
    workers,
    memories: new Memories(redis, lease),
    audit: new Audit(redis),
    /** Answers to commands that were carried out, until GitHub has them. */
    answers: new Documents<string>(redis, "answer"),
    blobs,
    logs: new RunLogs(redis),
    diffs,
    /** By run, for work that was not pushed. */
    changes,
    /** The digests of outsiders' texts for which a maintainer has released work, by repository. */
    vouched: new Documents<true>(redis, "vouched"),
    writes: new Writes(redis, lease, timings.githubLagMs),
    /** By run: how far the signing of its commits has come. */
    signings: new Documents<Signing>(redis, "signing"),
    /** By `installation:repository`: since when it has been out of its installation. `swept` is the time of the last check. */
    absences: new Documents<number>(redis, "absence"),
    /** By repository: its plan, with the results of the last baseline. */
    planReports: new Documents<PlanReport>(redis, "plan-report"),
    lease,
    /** How often each failed delivery was asked for again. `swept` is the time of the last check. */
    redeliveries: new Documents<number>(redis, "redelivery"),
    sessions: new Documents<Session>(redis, "session", { seconds: SESSION_SECONDS }),
    /** The deliveries that have been acted on. */
    deliveries: new Documents<true>(redis, "delivery"),
    backUp: () => backUp({ redis, blobs, queues }),
    restore: (read: () => AsyncIterable<BackupRecord>) =>
      restore(read, { redis, blobs, queues, runs, inboxes }),
    accept: (trigger: Trigger) =>
      inTrace(tracer, "delivery", { attributes: { "familiard.delivery": trigger.delivery } }, () =>
        promptly(() => queues.accept({ ...trigger, trace: currentTrace() })),
      ),
    reachable: () => promptly(() => redis.ping()),
    /** One of Redis's own settings, or `undefined` if it refuses `CONFIG GET`. */
    setting: (name: string) =>
      redis.config("GET", name).then(
        (pair) => (Array.isArray(pair) ? String(pair[1]) : undefined),
        () => undefined,
      ),
    // A write, since a Redis that is full or read-only still answers a ping.
    ping: () => promptly(() => redis.set("familiard:ready", 1, "EX", 60)),
  });
}

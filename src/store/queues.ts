import { randomUUID } from "node:crypto";
import { DelayedError, ErrorCode, type Job, Queue, Worker } from "bullmq";
import type { Redis } from "ioredis";
import type { Timings } from "../config/timings.ts";
import { batching } from "../host/concurrency.ts";
import { releasedBy } from "../host/disposal.ts";
import type { Log } from "../host/log.ts";
import { isUnexpected, RetryLater } from "../run/errors.ts";
import { inboxKeyOf } from "../run/origin.ts";
import type { Request } from "../run/request.ts";
import type { Run } from "../run/run.ts";
import { installationIdOf, type Trigger } from "../run/trigger.ts";
import type { Quotas } from "./quotas.ts";
import type { Firing } from "./schedules.ts";

/**
 * A step of one round of a run. In the publications queue, a job with `isNotice` only tells the thread that the run
 * waits, and one with `isFollowUp` completes an action whose process may have died halfway.
 */
export type RunJob = {
  id: string;
  installationId: number;
  round?: number;
  isNotice?: boolean;
  isFollowUp?: boolean;
  /** For a follow-up, whose run may not have been created yet. */
  inbox?: string;
};

/** How often a job has thrown before, and how many of those errors were unexpected ones. */
export type Tries = { failures: number; unexpectedErrors: number };

type Jobs = { triggers: Trigger; runs: RunJob; publications: RunJob; firings: Firing };

export type Consumer<Data> = {
  concurrency: number;
  handle(data: Data, tries: Tries, jobId: string): Promise<void>;
  /** Called once a job that threw `RetryLater` is back in its queue. */
  onDelayed?(data: Data, reason: RetryLater): Promise<void>;
};

/** With the back-off, a trigger is tried for two days, and a run for the 30 days for which it is kept. */
const ATTEMPTS = { triggers: 600, runs: 9000, publications: 9000, firings: 600 };
const LONGEST_BACKOFF_MS = 5 * 60_000;
/** A batch's triggers are handled at once, and GitHub allows only so many requests at a time. */
const LARGEST_BATCH = 12;
const LOWEST_PRIORITY = 2 ** 20;

export const QUEUE_PREFIX = "familiard:queue";

/** The BullMQ queues. While a job waits or works, adding another with its id does nothing. */
export class Queues implements AsyncDisposable {
  readonly #redis: Redis;
  readonly #log: Log;
  readonly #quotas: Quotas;
  readonly #timings: Timings;
  readonly #queues: {
    triggers: Queue<Trigger | Trigger[]>;
    runs: Queue<RunJob>;
    publications: Queue<RunJob>;
  };
  /** It always has the next firing of each schedule, so it is not counted as work that waits. */
  readonly firings: Queue<Firing>;

  /** Stores a delivery's trigger. A job costs more than the rest of a delivery, so those that come together share one. */
  readonly accept = batching<Trigger>(LARGEST_BATCH, (triggers) =>
    this.#queues.triggers.add("triggers", triggers),
  );

  constructor(redis: Redis, { quotas, timings, log }: { quotas: Quotas; timings: Timings; log: Log }) {
    const open = <Data>(name: keyof Jobs) => {
      const queue = new Queue<Data>(name, {
        connection: redis,
        prefix: QUEUE_PREFIX,
        // Nothing reads BullMQ's events.
        streams: { events: { maxLen: 100 } },
        defaultJobOptions: {
          attempts: ATTEMPTS[name],
          stackTraceLimit: 1,
          backoff: { type: "capped" },
          removeOnComplete: true,
          removeOnFail: true,
        },
      });
      // The connection reports its own errors.
      return queue.on("error", () => {});
    };
    this.#redis = redis;
    this.#log = log;
    this.#quotas = quotas;
    this.#timings = timings;
    this.#queues = { triggers: open("triggers"), runs: open("runs"), publications: open("publications") };
    this.firings = open("firings");
  }

  async addTrigger(trigger: Trigger, delay: number): Promise<void> {
    // BullMQ takes no colon in an id.
    const jobId = `delivery-${encodeURIComponent(trigger.delivery)}`;
    await this.#queues.triggers.add("trigger", trigger, { jobId, delay });
  }

  /** The triggers that have been acknowledged, and not yet handled. */
  async pendingTriggers(): Promise<Trigger[]> {
    const jobs = await this.#queues.triggers.getJobs(["waiting", "delayed", "active"]);
    return jobs.flatMap((job) => job?.data ?? []);
  }

  /** An installation's tenth waiting run goes behind every other's first, so that a busy one starves nobody. */
  async addRun(run: Run, waiting: number): Promise<void> {
    const priority = Math.min(waiting + 1, LOWEST_PRIORITY);
    await this.#queues.runs.add("run", jobOf(run), { jobId: jobIdOf(run), priority });
  }

  /** Makes a run's job due now, if it is delayed. Returns whether there is such a job at all. */
  async promoteRun(run: Pick<Run, "id" | "round">): Promise<boolean> {
    const job = await this.#queues.runs.getJob(jobIdOf(run));
    await job?.promote().catch((error) => {
      if (error.code !== ErrorCode.JobNotInState) throw error;
    });
    return job !== undefined;
  }

  async addPublication(run: Run): Promise<void> {
    await this.#queues.publications.add("publication", jobOf(run), { jobId: jobIdOf(run) });
  }

  async addNotice(request: Request): Promise<void> {
    const options = { jobId: `notice-${request.id}`, delay: this.#timings.noticeDelayMs };
    await this.#queues.publications.add("notice", { ...jobOf(request), isNotice: true }, options);
  }

  async removeNotice({ id }: Request): Promise<void> {
    await this.#queues.publications.remove(`notice-${id}`);
  }

  /** Does something to a run that takes several writes. If this process dies between them, a worker follows up. */
  async withFollowUp<T>(run: Request, action: () => Promise<T>): Promise<T> {
    const options = { jobId: `follow-up-${randomUUID()}`, delay: this.#timings.leaseMs };
    await this.#queues.publications.add(
      "follow-up",
      { ...jobOf(run), isFollowUp: true, inbox: inboxKeyOf(run) },
      options,
    );
    const result = await action();
    await this.#queues.publications.remove(options.jobId);
    return result;
  }

  /** How many jobs are waiting, working or to be retried. */
  async pending(): Promise<number> {
    // All at once on our one connection, so that a job cannot move on to a queue that was already counted.
    const counts = Object.values(this.#queues).map((queue) =>
      queue.getJobCountByTypes("waiting", "prioritized", "active", "delayed"),
    );
    return (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
  }

  /** Whether a publication waits for a worker. */
  async hasPublications(): Promise<boolean> {
    return (await this.#queues.publications.getWaitingCount()) > 0;
  }

  /** For each queue: its jobs by state, and the age of the oldest that is next in line. */
  survey() {
    const surveys = Object.entries(this.#queues).map(async ([name, queue]) => {
      const counts = await queue.getJobCounts("waiting", "prioritized", "active", "delayed");
      const { waiting = 0, prioritized = 0, ...rest } = counts;
      const next = await queue.getJobs(["waiting", "prioritized", "delayed"], 0, 0, true);
      const ages = next.map((job) => (job ? Date.now() - job.timestamp : 0));
      return { name, counts: { waiting: waiting + prioritized, ...rest }, oldestMs: Math.max(0, ...ages) };
    });
    return Promise.all(surveys);
  }

  /** Works through a queue until disposed. A job that throws is tried again after a back-off. */
  work<Name extends keyof Jobs>(name: Name, consumer: Consumer<Jobs[Name]>): AsyncDisposable {
    const { jobLockMs, stalledCheckMs, backoffMs } = this.#timings;
    const worker = new Worker(name, (job, token) => this.#process(job, token, consumer), {
      connection: this.#redis,
      prefix: QUEUE_PREFIX,
      concurrency: consumer.concurrency,
      lockDuration: jobLockMs,
      stalledInterval: stalledCheckMs,
      // Failing a job for stalling would leave its run with no ending. Runs count their own lost workers.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      settings: { backoffStrategy: (failures) => Math.min(backoffMs * 2 ** failures, LONGEST_BACKOFF_MS) },
    });
    worker.on("failed", (job, err) => {
      const isLast = job !== undefined && job.attemptsMade >= ATTEMPTS[name];
      this.#log.warn(
        { queue: name, job: job?.id, err },
        isLast ? "Gave up on a job" : "A job will be tried again",
      );
    });
    worker.on("error", (err) => this.#log.debug({ queue: name, err }, "Queue error"));
    return releasedBy({}, () => worker.close());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...Object.values(this.#queues), this.firings].map((queue) => queue.close()));
  }

  async #process<Data extends Jobs[keyof Jobs]>(
    job: Job<Data | (Data & Trigger)[]>,
    token: string | undefined,
    { handle, onDelayed }: Consumer<Data>,
  ): Promise<void> {
    const { data } = job;
    // BullMQ's `progress` field is otherwise unused, so it holds the count of unexpected errors.
    const tries = { failures: job.attemptsMade, unexpectedErrors: Number(job.progress) };
    const attempt = (item: Data) => this.#unlessPaused(item, () => handle(item, tries, job.id ?? ""));
    if (Array.isArray(data)) return this.#processBatch(data, attempt);

    try {
      await attempt(data);
    } catch (error) {
      if (isUnexpected(error)) await job.updateProgress(tries.unexpectedErrors + 1);
      if (!(error instanceof RetryLater)) throw error;
      await job.moveToDelayed(Date.now() + error.ms, token);
      await onDelayed?.(data, error).catch((err) =>
        this.#log.warn({ job: job.id, err }, "Could not wake a job"),
      );
      throw new DelayedError();
    }
  }

  /** A trigger that fails or must wait gets a job of its own, so that the rest are not repeated. */
  async #processBatch<T extends Trigger>(
    triggers: T[],
    attempt: (trigger: T) => Promise<void>,
  ): Promise<void> {
    const handled = triggers.map((trigger) =>
      attempt(trigger).catch((error) =>
        this.addTrigger(trigger, error instanceof RetryLater ? error.ms : this.#timings.backoffMs),
      ),
    );
    await Promise.all(handled);
  }

  /** A rate limit delays its installation's jobs, and so blocks no worker. */
  async #unlessPaused(data: Jobs[keyof Jobs], handle: () => Promise<void>): Promise<void> {
    const installationId = "delivery" in data ? installationIdOf(data) : data.installationId;
    const waitIfPaused = async () => {
      const ms = await this.#quotas.pauseLeft(installationId);
      if (ms > 0) throw new RetryLater(ms);
    };
    await waitIfPaused();
    await handle().catch(async (error) => {
      if (!(error instanceof RetryLater)) await waitIfPaused();
      throw error;
    });
  }
}

function jobOf({ id, round, repository }: Request & { round?: number }): RunJob {
  return { id, round, installationId: repository.installationId };
}

/** It names the round, since the job of an earlier one may not have ended yet. */
function jobIdOf({ id, round }: Pick<Run, "id" | "round">): string {
  return `run-${id}-${round}`;
}

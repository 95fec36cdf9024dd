import { DelayedError, type Job, Queue, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { batching } from "../host/concurrency.ts";
import { releasedBy } from "../host/disposal.ts";
import type { Log } from "../host/log.ts";
import { isUnexpected, RetryLater } from "../run/errors.ts";
import type { Request } from "../run/run.ts";
import { installationIdOf, type Trigger } from "../run/trigger.ts";
import type { Quotas } from "./quotas.ts";

/** With `isNotice`, the job only tells the thread that the run is waiting. */
export type RunJob = { id: string; installationId: number; round?: number; isNotice?: boolean };

/** How often a job has thrown before, and how many of those errors were unexpected ones. */
export type Tries = { failures: number; unexpectedErrors: number };

type Jobs = { triggers: Trigger; runs: RunJob; publications: RunJob };

/** With the backoff below: two days for a request to be heard, and then the 30 for which a run is kept. */
const ATTEMPTS = { triggers: 600, runs: 9000, publications: 9000 };
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 5 * 60_000;
/** Its triggers are handled at once, and GitHub allows only so many requests at a time. */
const LARGEST_BATCH = 12;
const NOTICE_DELAY_MS = 2000;
const LOWEST_PRIORITY = 2 ** 20;

const PREFIX = "familiard:queue";

export class Queues implements AsyncDisposable {
  readonly #redis: Redis;
  readonly #log: Log;
  readonly #quotas: Quotas;
  readonly #queues: { [Name in keyof Jobs]: Queue<Jobs[Name] | Trigger[]> };

  /** Stores a delivery's trigger. A job costs more than the rest of a delivery, so those that come together share one. */
  readonly accept = batching<Trigger>(LARGEST_BATCH, (triggers) =>
    this.#queues.triggers.add("triggers", triggers),
  );

  constructor(redis: Redis, quotas: Quotas, log: Log) {
    const open = <Name extends keyof Jobs>(name: Name) => {
      const queue = new Queue<Jobs[Name] | Trigger[]>(name, {
        connection: redis,
        prefix: PREFIX,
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
    this.#queues = { triggers: open("triggers"), runs: open("runs"), publications: open("publications") };
  }

  // While a job waits or works, adding its id again does nothing. An id may hold no colon, and be no integer.

  async addTrigger(trigger: Trigger, delay: number): Promise<void> {
    const jobId = `delivery-${encodeURIComponent(trigger.delivery)}`;
    await this.#queues.triggers.add("trigger", trigger, { jobId, delay });
  }

  /** An installation's tenth waiting run goes behind every other's first, so that a busy one starves nobody. */
  async addRun(run: Request, waiting: number): Promise<void> {
    const priority = Math.min(waiting + 1, LOWEST_PRIORITY);
    await this.#queues.runs.add("run", jobOf(run), { jobId: jobIdOf(run), priority });
  }

  async addPublication(run: Request): Promise<void> {
    await this.#queues.publications.add("publication", jobOf(run), { jobId: jobIdOf(run) });
  }

  /** Most runs start before this is due, which saves them a write. */
  async addNotice(run: Request): Promise<void> {
    const options = { jobId: `notice-${run.id}`, delay: NOTICE_DELAY_MS };
    await this.#queues.publications.add("notice", { ...jobOf(run), isNotice: true }, options);
  }

  async removeNotice({ id }: Request): Promise<void> {
    await this.#queues.publications.remove(`notice-${id}`);
  }

  /** How many jobs are waiting, working or to be retried. */
  async pending(): Promise<number> {
    // All at once on our one connection, so that a job cannot move on to a queue that was already counted.
    const counts = Object.values(this.#queues).map((queue) =>
      queue.getJobCountByTypes("waiting", "prioritized", "active", "delayed"),
    );
    return (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
  }

  /** Whether a publication waits for a worker. One that a worker has is waited for when that closes. */
  async hasPublications(): Promise<boolean> {
    return (await this.#queues.publications.getWaitingCount()) > 0;
  }

  /** For each queue: its jobs by state, and the age of the oldest that is next in line. */
  survey() {
    const surveys = Object.entries(this.#queues).map(async ([name, queue]) => {
      const {
        waiting = 0,
        prioritized = 0,
        ...rest
      } = await queue.getJobCounts("waiting", "prioritized", "active", "delayed");
      const next = await queue.getJobs(["waiting", "prioritized", "delayed"], 0, 0, true);
      const ages = next.map((job) => (job ? Date.now() - job.timestamp : 0));
      return { name, counts: { waiting: waiting + prioritized, ...rest }, oldestMs: Math.max(0, ...ages) };
    });
    return Promise.all(surveys);
  }

  /** Works through a queue until disposed. A job that throws is tried again later. */
  work<Name extends keyof Jobs>(
    name: Name,
    concurrency: number,
    handle: (data: Jobs[Name], tries: Tries) => Promise<void>,
  ): AsyncDisposable {
    const process = async (job: Job<Jobs[Name] | (Jobs[Name] & Trigger)[]>, token?: string) => {
      const { data, attemptsMade } = job;
      // BullMQ stores a job's progress, which is free to hold this count.
      const tries = { failures: attemptsMade, unexpectedErrors: Number(job.progress) };
      const attempt = (item: Jobs[Name]) => this.#attempt(item, () => handle(item, tries));
      if (Array.isArray(data)) return this.#workBatch(data, attempt);

      const wait = await attempt(data).catch(async (error) => {
        if (isUnexpected(error)) await job.updateProgress(tries.unexpectedErrors + 1);
        throw error;
      });
      if (wait === 0) return;
      await job.moveToDelayed(Date.now() + wait, token);
      throw new DelayedError();
    };
    const worker = new Worker(name, process, {
      connection: this.#redis,
      prefix: PREFIX,
      concurrency,
      lockDuration: 15_000,
      stalledInterval: 5000,
      // Failing a job for stalling would leave its run with no ending. Runs count their own restarts.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      settings: {
        backoffStrategy: (failures) => Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS),
      },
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
    await Promise.all(Object.values(this.#queues).map((queue) => queue.close()));
  }

  /** A trigger that fails or must wait gets a job of its own, so that the rest are not repeated. */
  async #workBatch<T extends Trigger>(
    triggers: T[],
    attempt: (trigger: T) => Promise<number>,
  ): Promise<void> {
    const handled = triggers.map(async (trigger) => {
      const wait = await attempt(trigger).catch(() => FIRST_BACKOFF_MS);
      if (wait > 0) await this.addTrigger(trigger, wait);
    });
    await Promise.all(handled);
  }

  /** Returns how long the job must wait, or 0 once it is done. A rate limit holds up its installation's jobs, and no worker. */
  async #attempt(data: Trigger | RunJob, handle: () => Promise<void>): Promise<number> {
    const pauseLeft = () =>
      this.#quotas.pauseLeft("delivery" in data ? installationIdOf(data) : data.installationId);
    try {
      const wait = await pauseLeft();
      if (wait === 0) await handle();
      return wait;
    } catch (error) {
      const wait = error instanceof RetryLater ? error.ms : await pauseLeft();
      if (wait === 0) throw error;
      return wait;
    }
  }
}

function jobOf({ id, round, thread }: Request): RunJob {
  return { id, round, installationId: thread.repo.installationId };
}

/** The job of an earlier round may not have ended yet. */
function jobIdOf({ id, round = 0 }: Request): string {
  return `run-${id}-${round}`;
}

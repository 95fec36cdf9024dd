import { type Job, Queue, Worker } from "bullmq";
import type { Redis } from "ioredis";
import type { Log } from "../host/log.ts";
import { releasedBy } from "../host/resources.ts";
import type { Trigger } from "./trigger.ts";

type Jobs = { triggers: Trigger; runs: { id: string }; publications: { id: string } };

/** With the backoff below, about two days. */
const ATTEMPTS = 600;
const LONGEST_BACKOFF_MS = 5 * 60_000;

const PREFIX = "familiard:queue";

export class Queues implements AsyncDisposable {
  readonly #redis: Redis;
  readonly #log: Log;
  readonly #queues: { [Name in keyof Jobs]: Queue<Jobs[Name]> };

  constructor(redis: Redis, log: Log) {
    const open = <Name extends keyof Jobs>(name: Name) => {
      const queue = new Queue<Jobs[Name]>(name, {
        connection: redis,
        prefix: PREFIX,
        defaultJobOptions: {
          attempts: ATTEMPTS,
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
    this.#queues = { triggers: open("triggers"), runs: open("runs"), publications: open("publications") };
  }

  // While a job waits or works, adding its id again does nothing. An id may hold no colon, and be no integer.

  async addTrigger(trigger: Trigger): Promise<void> {
    await this.#queues.triggers.add("trigger", trigger, {
      jobId: `delivery-${encodeURIComponent(trigger.delivery)}`,
    });
  }

  async addRun(id: string): Promise<void> {
    await this.#queues.runs.add("run", { id }, { jobId: `run-${id}` });
  }

  async addPublication(id: string): Promise<void> {
    await this.#queues.publications.add("publication", { id }, { jobId: `run-${id}` });
  }

  /** How many jobs are waiting, working or to be retried. */
  async pending(): Promise<number> {
    // All at once on our one connection, so that a job cannot move on to a queue that was already counted.
    const counts = Object.values(this.#queues).map((queue) =>
      queue.getJobCountByTypes("waiting", "active", "delayed"),
    );
    return (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
  }

  /** Works through a queue until disposed. A job that throws is tried again later. */
  work<Name extends keyof Jobs>(
    name: Name,
    concurrency: number,
    handle: (data: Jobs[Name], failures: number) => Promise<void>,
  ): AsyncDisposable {
    const worker = new Worker(name, (job: Job<Jobs[Name]>) => handle(job.data, job.attemptsMade), {
      connection: this.#redis,
      prefix: PREFIX,
      concurrency,
      lockDuration: 15_000,
      stalledInterval: 5000,
      // Failing a job for stalling would leave its run with no ending. Runs count their own restarts.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      settings: { backoffStrategy: (failures) => Math.min(250 * 2 ** failures, LONGEST_BACKOFF_MS) },
    });
    worker.on("failed", (job, err) => {
      const isLast = job !== undefined && job.attemptsMade >= ATTEMPTS;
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
}

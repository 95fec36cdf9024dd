import type { Redis } from "ioredis";
import type { Outcome } from "../run/outcome.ts";
import type { Actor } from "../run/run.ts";
import {
  type FinishedRun,
  type PublishResult,
  type Request,
  type Run,
  type RunInputs,
  statusOf,
} from "../run/run.ts";
import type { Moment } from "../run/trigger.ts";
import { Documents, transact } from "./documents.ts";
import { recordsOf } from "./run-audit.ts";
import { indexing, namedKey, queuedKey, type RunFilter, search } from "./run-index.ts";

const TIMELINE_KEPT = 50;

/** Runs, and the moves between their states. A move that is no longer possible does nothing. */
export class Runs {
  readonly #redis: Redis;
  readonly #runs: Documents<Run>;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#runs = new Documents<Run>(redis, "run", {
      effectsOf: (before, after) => [...indexing(before, after), ...recordsOf(before, after)],
    });
  }

  get(id: string): Promise<Run | undefined> {
    return this.#runs.get(id);
  }

  getAll(ids: string[]): Promise<Run[]> {
    return this.#runs.getAll(ids);
  }

  /** Newest first. `next` is the `cursor` of the following page. */
  async page({ limit, cursor, ...filter }: RunFilter & { limit: number; cursor?: string }) {
    const { ids, next } = await search(this.#redis, filter, limit, cursor);
    return { items: await this.getAll(ids), next };
  }

  async repoIdsNamed(name: string): Promise<number[]> {
    return (await this.#redis.smembers(namedKey(name))).map(Number);
  }

  countQueued(installationId: number): Promise<number> {
    return this.#redis.zcard(queuedKey(installationId));
  }

  /** The run for a request. When it is cancelled before it starts, it needs no runner to end. */
  async enter(request: Request, cancellation: string | undefined): Promise<Run> {
    const fresh: Run = { ...request, state: "queued", starts: 0, timeline: [] };
    await this.#move(request.id, (run) => {
      if (!run) return fresh;
      const hasGrown = (request.joined?.length ?? 0) > (run.joined?.length ?? 0);
      return hasGrown && run.state === "queued" ? { ...run, ...request } : undefined;
    });
    if (cancellation !== undefined) {
      const outcome: Outcome = { status: "cancelled", cause: cancellation, text: "", hasWork: false };
      await this.#move(request.id, (run) =>
        run?.state === "queued"
          ? {
              ...run,
              state: "publishing",
              outcome: { ...run.carried, ...outcome, hasWork: Boolean(run.carried) },
            }
          : undefined,
      );
    }
    return (await this.get(request.id)) ?? fresh;
  }

  /** Takes a run up, from the queue or from a worker that was lost. */
  start(id: string): Promise<Run | undefined> {
    return this.#move(id, (run) => {
      if (run?.state !== "queued" && run?.state !== "running") return undefined;
      const lostWorkers = (run.lostWorkers ?? 0) + Number(run.state === "running");
      return { ...run, state: "running", starts: run.starts + 1, lostWorkers };
    });
  }

  /** Whether a run is still where its worker or its publisher took it up. */
  async isCurrent(taken: Run): Promise<boolean> {
    return isSame(await this.get(taken.id), taken);
  }

  async recordStart(started: Run, setting: Partial<RunInputs>): Promise<void> {
    await this.#continue(started, (run) => ({ ...run, ...setting }));
  }

  /** Puts a run back, to be started again later. */
  async requeue(started: Run): Promise<void> {
    await this.#continue(started, (run) => ({ ...run, state: "queued" }));
  }

  async finish(started: Run, outcome: Outcome): Promise<void> {
    await this.#continue(started, (run) => ({ ...run, state: "publishing", outcome, carried: undefined }));
  }

  /** Sends finished work back to the runner, to be put on top of a branch that moved. */
  async sendBack(finished: FinishedRun): Promise<void> {
    const { outcome, landing: _, ...rest } = finished;
    await this.#continue(finished, () => ({
      ...rest,
      state: "queued",
      carried: outcome,
      round: nextRound(finished),
    }));
  }

  async recordLanding(finished: FinishedRun, landing: PublishResult): Promise<void> {
    await this.#continue(finished, (run) => (run.state === "publishing" ? { ...run, landing } : undefined));
  }

  async close(finished: FinishedRun): Promise<void> {
    await this.#continue(finished, (run) =>
      run.state === "publishing" ? { ...run, state: "done" } : undefined,
    );
  }

  /** Sends held work to be published again. From `moment` on it is a new request, which no earlier `cancel` covers. */
  async release(id: string, releasedBy: Actor, moment: Moment): Promise<void> {
    await this.#move(id, (run) =>
      run?.state === "done" && statusOf(run) === "held"
        ? { ...run, state: "publishing", landing: undefined, releasedBy, moment, round: nextRound(run) }
        : undefined,
    );
  }

  async remove(run: Run): Promise<void> {
    await transact(this.#redis, indexing(run, undefined));
    await this.#runs.remove(run.id);
  }

  #continue(taken: Run, change: (run: Run) => Run | undefined) {
    return this.#move(taken.id, (run) => (isSame(run, taken) ? change(run) : undefined));
  }

  #move(id: string, change: (run: Run | undefined) => Run | undefined) {
    return this.#runs.update(id, (run) => {
      const next = change(run);
      if (!next || next.state === run?.state) return next;
      const [first, ...rest] = [...next.timeline, { status: statusOf(next), at: Date.now() }];
      return { ...next, timeline: [first, ...rest.slice(-TIMELINE_KEPT)] };
    });
  }
}

function isSame(stored: Run | undefined, taken: Run): stored is Run {
  return stored?.state === taken.state && stored.starts === taken.starts && stored.round === taken.round;
}

function nextRound({ round = 0 }: Run): number {
  return round + 1;
}

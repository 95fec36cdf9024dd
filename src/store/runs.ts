import type { Redis } from "ioredis";
import { Documents } from "./documents.ts";
import type { Outcome } from "./outcome.ts";
import type { Landing, Request, Run, Setting } from "./run.ts";

/** Runs, and the moves between their states. A move that is no longer possible does nothing. */
export class Runs {
  readonly #runs: Documents<Run>;

  constructor(redis: Redis) {
    this.#runs = new Documents(redis, "run");
  }

  get(id: string): Promise<Run | undefined> {
    return this.#runs.get(id);
  }

  /** The run for a request. When it is cancelled before it starts, it needs no runner to end. */
  async enter(request: Request, cancellation: string | undefined): Promise<Run> {
    const queued: Run = { ...request, state: "queued", starts: 0 };
    const changed = await this.#runs.update(request.id, (stored): Run | undefined => {
      const run = stored ?? queued;
      if (cancellation === undefined || run.state !== "queued") return stored ? undefined : queued;
      return {
        ...run,
        state: "publishing",
        outcome: { status: "cancelled", cause: cancellation, text: "", hasWork: false },
      };
    });
    return changed ?? (await this.get(request.id)) ?? queued;
  }

  /** Takes a run up, from the queue or from a worker that was lost. */
  start(id: string): Promise<Run | undefined> {
    return this.#runs.update(id, (run): Run | undefined =>
      run?.state === "queued" || run?.state === "running"
        ? { ...run, state: "running", starts: run.starts + 1 }
        : undefined,
    );
  }

  /** Whether `started` is still the worker's to finish. */
  async isCurrent(started: Run): Promise<boolean> {
    return isSameStart(await this.get(started.id), started);
  }

  async recordStart(started: Run, setting: Setting): Promise<void> {
    await this.#runs.update(started.id, (run) =>
      isSameStart(run, started) ? { ...run, ...setting } : undefined,
    );
  }

  /** Puts a run back, to be started again later. */
  async release(started: Run): Promise<void> {
    await this.#runs.update(started.id, (run): Run | undefined =>
      isSameStart(run, started) ? { ...run, state: "queued" } : undefined,
    );
  }

  async finish(started: Run, outcome: Outcome): Promise<void> {
    await this.#runs.update(started.id, (run): Run | undefined =>
      isSameStart(run, started) ? { ...run, state: "publishing", outcome } : undefined,
    );
  }

  async recordLanding(id: string, landing: Landing): Promise<void> {
    await this.#runs.update(id, (run) => (run?.state === "publishing" ? { ...run, landing } : undefined));
  }

  async remove(id: string): Promise<void> {
    await this.#runs.remove(id);
  }

  async close(id: string): Promise<void> {
    await this.#runs.update(id, (run): Run | undefined =>
      run?.state === "publishing" ? { ...run, state: "done" } : undefined,
    );
  }
}

function isSameStart(stored: Run | undefined, started: Run): stored is Run {
  return stored?.state === "running" && stored.starts === started.starts;
}

import type { Redis } from "ioredis";
import {
  createRun,
  hasSameFence,
  type LifecycleEvent,
  type OpenEvent,
  type PublisherEvent,
  transition,
  type WorkerEvent,
} from "../run/lifecycle.ts";
import { inboxKeyOf } from "../run/origin.ts";
import type { Request } from "../run/request.ts";
import type { Run } from "../run/run.ts";
import { Documents, type RedisCommand, transact } from "./documents.ts";
import { inboxTopic, notifyCommand } from "./notifications.ts";
import { auditAndMetricCommands } from "./run-audit.ts";
import {
  idsStartingWith,
  indexCommands,
  MIN_ID_PREFIX,
  namedKey,
  queuedKey,
  type RunFilter,
  search,
  unlistCommands,
} from "./run-index.ts";
import { slotCommands } from "./slots.ts";
import { runStartCommands } from "./spending.ts";

/** The stored runs. Each change goes through `transition`, and is stored in one atomic step with all its effects. */
export class Runs {
  readonly #redis: Redis;
  readonly #runs: Documents<Run>;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#runs = new Documents<Run>(redis, "run", { effectsOf });
  }

  get(id: string): Promise<Run | undefined> {
    return this.#runs.get(id);
  }

  getAll(ids: string[]): Promise<Run[]> {
    return this.#runs.getAll(ids);
  }

  /** The run with this id, or else all whose ids start with it. */
  async startingWith(prefix: string): Promise<Run[]> {
    const exact = await this.get(prefix);
    if (exact) return [exact];
    return prefix.length < MIN_ID_PREFIX ? [] : this.getAll(await idsStartingWith(this.#redis, prefix));
  }

  /** Newest first. `next` is the `cursor` of the following page. */
  async page({ limit, cursor, ...filter }: RunFilter & { limit: number; cursor?: string }) {
    const { ids, next } = await search(this.#redis, filter, limit, cursor);
    return { items: await this.getAll(ids), next };
  }

  /** Takes a question or a plan that is closed for good off the list of open ones. Any other run is left as it is. */
  async unlistAsOpen(run: Run): Promise<void> {
    const commands = unlistCommands(run);
    if (commands.length > 0) await transact(this.#redis, commands);
  }

  async repoIdsNamed(name: string): Promise<number[]> {
    return (await this.#redis.smembers(namedKey(name))).map(Number);
  }

  countQueued(installationId: number): Promise<number> {
    return this.#redis.zcard(queuedKey(installationId));
  }

  /** Creates the run for a request, or brings it up to date with requests that were merged into that one. */
  async ensure(request: Request): Promise<void> {
    await this.#runs.update(request.id, (run) =>
      run ? transition(run, { type: "extended", request }, Date.now()) : createRun(request, Date.now()),
    );
  }

  /** Returns the changed run, or `undefined` if the event did not apply. */
  apply(id: string, event: OpenEvent): Promise<Run | undefined> {
    return this.#apply(id, event);
  }

  /** The same for a worker or publisher, whose event applies only while the run is still theirs. */
  applyAs(taken: Run, event: WorkerEvent | PublisherEvent): Promise<Run | undefined> {
    return this.#apply(taken.id, { ...event, fence: taken });
  }

  /** Whether a run is still in the hands of the worker or publisher that took it. */
  async isCurrent(taken: Run): Promise<boolean> {
    const stored = await this.get(taken.id);
    return stored !== undefined && hasSameFence(stored, taken) && stored.state === taken.state;
  }

  async remove(run: Run): Promise<void> {
    await this.#runs.remove(run.id, [
      ...indexCommands(run, undefined),
      ...slotCommands(run, undefined),
      notifyWorker(run),
    ]);
  }

  #apply(id: string, event: LifecycleEvent): Promise<Run | undefined> {
    return this.#runs.update(id, (run) => run && transition(run, event, Date.now()));
  }
}

function effectsOf(before: Run | undefined, after: Run): RedisCommand[] {
  const isTakenOver = before !== undefined && before.state === "running" && after.starts > before.starts;
  return [
    ...indexCommands(before, after),
    ...auditAndMetricCommands(before, after),
    ...(after.inputs && !before?.inputs ? runStartCommands(after, after.inputs.policy) : []),
    ...(before ? slotCommands(before, after) : []),
    ...(isTakenOver ? [notifyWorker(after)] : []),
  ];
}

function notifyWorker(run: Run): RedisCommand {
  return notifyCommand(inboxTopic(inboxKeyOf(run)));
}

import type { Deps } from "../deps.ts";
import { diagnose } from "../git/diagnosis.ts";
import { mayBeReadTooEarly } from "../github/lag.ts";
import { AsyncDisposableStack } from "../host/disposal.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { annotate, inSpan, inTrace } from "../host/tracing.ts";
import { firstForgotten, revocationOf } from "../memory/revocation.ts";
import { UnreadablePolicy } from "../policy/policies.ts";
import { showInterrupted, showNotice } from "../publish/progress.ts";
import {
  Cancelled,
  classify,
  describeError,
  failureOf,
  Interrupted,
  isUnexpected,
  MemoryRevoked,
  RetryLater,
  RunFailed,
} from "../run/errors.ts";
import type { WorkerEvent } from "../run/lifecycle.ts";
import { inboxKeyOf } from "../run/origin.ts";
import { spanOptionsOf } from "../run/request.ts";
import { type ActiveRun, candidateOf, isActive, isRebasing } from "../run/run.ts";
import { inboxTopic } from "../store/notifications.ts";
import type { Consumer, RunJob, Tries } from "../store/queues.ts";
import { NoSlot } from "../store/slots.ts";
import { redactData } from "../text/redactor.ts";
import { runJob } from "./run-job.ts";
import { openServerJob } from "./server-job.ts";

/** With the queue's back-off, a run that has no work to lose waits about half an hour for GitHub. Then it fails. */
const MAX_FAILURES = 15;
/** The thread is told of a delay only after this many failures. */
const QUIET_FAILURES = 2;
const MAX_LOST_WORKERS = 10;
const FULL_DISK_WAIT_MS = 3000;

/** Consumes the queue of runs: claims each one, executes it, and stores how that ended. */
export function createRunWorker(deps: Deps, shutdown: AbortSignal): Consumer<RunJob> & { isBusy(): boolean } {
  const { config, store, mirrors, scratch, log } = deps;
  let wasDiskFull = false;
  let running = 0;

  return {
    concurrency: config.concurrency,
    isBusy: () => running > 0,

    async handle({ id, round = 0, installationId }, tries) {
      // A large checkout takes a while to remove, and the run's publication need not wait for that.
      await using cleanup = new AsyncDisposableStack();
      running += 1;
      cleanup.defer(() => {
        running -= 1;
      });
      const stored = await store.runs.get(id);
      try {
        const run = stored && isActive(stored) && stored.round === round ? await claim(stored) : undefined;
        if (run)
          await inTrace(deps.tracer, "run", spanOptionsOf(run), () =>
            work(run, { cleanup, shutdown, tries }, deps),
          );
        else if (stored && !isActive(stored)) await store.slots.leave(stored);
      } finally {
        await store.slots.wake(installationId);
      }
      // Even if the run had already ended: the worker that ended it may have died before this line.
      if (stored) await store.inboxes.advance(inboxKeyOf(stored));
    },

    /** A slot may have been freed, or the run cancelled, while its job was on its way back to the queue. */
    async onDelayed({ id, round = 0, installationId }, reason) {
      if (!(reason instanceof NoSlot)) return;
      const run = await store.runs.get(id);
      await (run && isActive(run)
        ? store.slots.wake(installationId)
        : store.queues.promoteRun({ id, round }));
    },
  };

  async function claim(waiting: ActiveRun): Promise<ActiveRun | undefined> {
    await checkMachine(waiting).catch(async (error) => {
      await store.slots.leave(waiting);
      throw error;
    });
    // A run whose worker was lost still holds its slot.
    if (waiting.state !== "running") await store.slots.take(waiting);
    const run = await store.runs.apply(waiting.id, { type: "claimed", round: waiting.round });
    if (run && isActive(run)) return run;
    await store.slots.leave(waiting);
    return undefined;
  }

  /** A worker that cannot start a run now leaves it to others, or for later. */
  async function checkMachine({ repository }: ActiveRun): Promise<void> {
    mirrors.throwIfStalled(repository.id, "fetch");
    const isFull = await isDiskFull(scratch);
    if (isFull && !wasDiskFull) log.error(`${DISK_IS_FULL} Until then it takes no runs.`);
    wasDiskFull = isFull;
    if (isFull) throw new RetryLater(FULL_DISK_WAIT_MS);
  }
}

type Options = { cleanup: AsyncDisposableStack; shutdown: AbortSignal; tries: Tries };

/** One start of a run. If the run must start again, it is requeued, and the reason is thrown. */
async function work(run: ActiveRun, { cleanup, shutdown, tries }: Options, deps: Deps): Promise<void> {
  const { store, redact, log } = deps;
  log.info({ run: run.id, start: run.starts }, "Started a run");
  using watch = await watchRun(run, shutdown, deps);
  try {
    // First, since any failure from here on would publish the saved work.
    const forgotten = run.checkpoint && !isRebasing(run) && (await firstForgotten(run, deps));
    if (forgotten) throw revocationOf(forgotten);
    if (run.lostWorkers >= MAX_LOST_WORKERS)
      throw new RunFailed(
        `The worker died ${MAX_LOST_WORKERS} times during this run. The operator's log may say why.`,
      );
    watch.signal.throwIfAborted();
    await using opened = await inSpan("fetch", () =>
      openServerJob(run, { cleanup, signal: watch.signal }, deps),
    );
    const last = await runJob(opened.job, opened.host, opened.signal).finally(() =>
      opened.revoked?.throwIfAborted(),
    );
    await opened.end(last);
  } catch (thrown) {
    // Work that rests on revoked memory must not be shown, even by a run that is cancelled as well.
    const isStopped = watch.signal.aborted && !(thrown instanceof MemoryRevoked);
    const error = isStopped ? watch.signal.reason : await explain(thrown, run, deps);
    const event = await eventFor(error, run, tries, deps);
    if (event.type === "requeued") await explainDelay(error, run, tries, deps);
    if (event.type === "failed" && isUnexpected(error))
      log.error({ run: run.id, err: error }, "A run failed");
    await store.runs.applyAs(run, redactData(event, redact));
    if (event.type === "requeued") throw error;
  }
  const ended = await store.runs.get(run.id);
  const outcome = ended && !isActive(ended) ? ended.outcome : undefined;
  const cause = outcome && "cause" in outcome ? outcome.cause : undefined;
  annotate({
    "familiard.status": outcome?.status,
    "error.type": outcome?.status === "failed" ? "failed" : undefined,
  });
  log.info({ run: run.id, status: outcome?.status, cause }, "Finished a run");
}

/** Looks for a failure's real cause, such as GitHub lagging behind its own delivery. */
async function explain(error: unknown, run: ActiveRun, deps: Deps): Promise<unknown> {
  const { githubLagMs, backoffMs } = deps.timings;
  if (mayBeReadTooEarly(error, run.moment, githubLagMs)) return new RetryLater(4 * backoffMs);
  return diagnose(error, run.repository.id, deps);
}

async function eventFor(
  error: unknown,
  run: ActiveRun,
  tries: Tries,
  { store }: Deps<"store">,
): Promise<WorkerEvent> {
  const response = classify(error, tries.unexpectedErrors);
  const hasWork = candidateOf((await store.runs.get(run.id)) ?? run) !== null;
  const mayRetry = response === "retry" && (hasWork || tries.failures < MAX_FAILURES);
  if (response === "wait" || mayRetry) return { type: "requeued", isAfresh: error instanceof MemoryRevoked };

  const usage = await store.spending.ofRun(run.id);
  if (error instanceof Cancelled) return { type: "cancelled", reason: error.message, usage };
  const failure =
    error instanceof UnreadablePolicy
      ? { cause: "The policy cannot be read, so nothing ran.", detail: error.message }
      : failureOf(error);
  return { type: "failed", failure, usage };
}

async function explainDelay(error: unknown, run: ActiveRun, { failures }: Tries, deps: Deps): Promise<void> {
  if (error instanceof RetryLater || !(await deps.store.runs.isCurrent(run))) return;
  if (error instanceof Interrupted) await showInterrupted(run, error.message, deps);
  else if (failures >= QUIET_FAILURES)
    await showNotice(run, { kind: "retrying", error: deps.redact(describeError(error)) }, deps);
}

/** A signal that aborts when the run is cancelled, another worker takes it over, or this one shuts down. */
async function watchRun(run: ActiveRun, shutdown: AbortSignal, { store }: Deps<"store">) {
  const controller = new AbortController();
  const onShutdown = () =>
    controller.abort(new Interrupted("familiard stopped. The run starts again when it is back."));
  shutdown.addEventListener("abort", onShutdown);
  if (shutdown.aborted) onShutdown();

  const watcher = await store.notifications.watch(inboxTopic(inboxKeyOf(run)), async () => {
    const [reason, isCurrent] = await Promise.all([
      store.inboxes.cancellationOf(run),
      store.runs.isCurrent(run),
    ]);
    if (reason !== undefined) controller.abort(new Cancelled(reason));
    if (!isCurrent) controller.abort(new Interrupted("Another worker has taken the run over."));
  });
  return {
    signal: controller.signal,
    [Symbol.dispose]() {
      watcher[Symbol.dispose]();
      shutdown.removeEventListener("abort", onShutdown);
    },
  };
}

import type { Deps } from "../deps.ts";
import { recoverFrom } from "../github/setbacks.ts";
import { AsyncDisposableStack } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import type { Log } from "../host/log.ts";
import { UnreadablePolicy } from "../policy/policies.ts";
import { Cancelled, Interrupted, RetryLater } from "../run/errors.ts";
import { failure, type Outcome, type Verdict } from "../run/outcome.ts";
import type { Run } from "../run/run.ts";
import type { RunJob, Tries } from "../store/queues.ts";
import { redactData } from "../text/redactor.ts";
import { execute, type Taken } from "./execute.ts";
import { noSlot, watchRun } from "./watch.ts";

/** With the queue's backoff, a run waits about half an hour for GitHub before it fails. */
const MAX_POSTPONEMENTS = 15;
const QUIET_POSTPONEMENTS = 2;
const MAX_LOST_WORKERS = 10;
const FULL_DISK_WAIT_MS = 3000;

/** Takes a run from queued to its stored outcome. `postponements` counts the times that this threw for it. */
export function createRunWorker(deps: Deps, { shutdown, log }: { shutdown: AbortSignal; log: Log }) {
  const { store, progress, scratch, redact } = deps;
  let wasFull = false;

  return async ({ id }: RunJob, { failures: postponements }: Tries): Promise<void> => {
    await using leftovers = new AsyncDisposableStack();
    const stored = await store.runs.get(id);
    if (stored?.state === "queued" || stored?.state === "running")
      await claim(stored, leftovers, postponements);
    // Also when it was finished before: that worker may have died right here.
    if (stored) await store.threads.advance(stored.thread);
  };

  /** A worker with a full disk leaves its runs to others, or for later. */
  async function needRoom(): Promise<void> {
    const isFull = await isDiskFull(scratch);
    if (isFull && !wasFull) log.error(`${DISK_IS_FULL} Until then it takes no runs.`);
    wasFull = isFull;
    if (isFull) throw new RetryLater(FULL_DISK_WAIT_MS);
  }

  async function claim(waiting: Run, leftovers: AsyncDisposableStack, postponements: number): Promise<void> {
    await needRoom();
    await using slot = await store.quotas.takeSlot(waiting);
    if (!slot) throw noSlot();
    const run = await store.runs.start(waiting.id);
    if (!run) return;

    log.info({ run: run.id, start: run.starts }, "Started a run");
    const outcome = redactData(await outcomeOf({ run, slot, leftovers }, postponements), redact);
    await store.runs.finish(run, outcome);
    log.info(
      { run: run.id, status: outcome.status, cause: "cause" in outcome ? outcome.cause : undefined },
      "Finished a run",
    );
  }

  async function outcomeOf(taken: Taken, postponements: number): Promise<Outcome> {
    const { run } = taken;
    // Work that only came back to be moved is still there to be shown.
    const endedBy = async (verdict: Verdict) => ({
      hasWork: false,
      ...run.carried,
      ...verdict,
      usage: await store.spending.ofRun(run.id),
    });
    if ((run.lostWorkers ?? 0) >= MAX_LOST_WORKERS)
      return endedBy(
        failure(`The worker died ${MAX_LOST_WORKERS} times during this run. The operator's log may say why.`),
      );

    using watch = await watchRun(run, store, shutdown);
    try {
      watch.signal.throwIfAborted();
      const outcome = await execute(taken, deps, watch.signal);
      return outcome.status === "cancelled" ? endedBy(outcome) : outcome;
    } catch (thrown) {
      const error = watch.signal.aborted ? watch.signal.reason : thrown;
      if (error instanceof Cancelled) return endedBy({ status: "cancelled", cause: error.message, text: "" });

      const isPause = error instanceof Interrupted || error instanceof RetryLater;
      const mayPass = isPause || (await recoverFrom(error, run.thread.repo.id, deps));
      if (!mayPass || (!isPause && !run.carried && postponements >= MAX_POSTPONEMENTS)) {
        const cause =
          error instanceof UnreadablePolicy
            ? "The policy cannot be read, so nothing ran."
            : "The run could not be carried out.";
        return endedBy(failure(cause, messageOf(error)));
      }
      if (await store.runs.isCurrent(run)) {
        if (error instanceof Interrupted) await progress.interrupted(run, error.message);
        else if (!isPause && postponements >= QUIET_POSTPONEMENTS)
          await progress.waiting(run, redact(messageOf(error)));
      }
      await store.runs.requeue(run);
      throw error;
    }
  }
}

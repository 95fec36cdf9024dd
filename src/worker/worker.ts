import { isTransient } from "../github/errors.ts";
import { messageOf } from "../host/errors.ts";
import type { Log } from "../host/log.ts";
import { UnreadablePolicy } from "../policy/policies.ts";
import { failure, type Outcome, type Verdict } from "../store/outcome.ts";
import type { Run } from "../store/run.ts";
import { redactData } from "../text/redactor.ts";
import { carryOut, type Workshop } from "./carry-out.ts";
import { Cancelled, Interrupted, watchRun } from "./watch.ts";

/** With the queue's backoff, a run waits about half an hour for GitHub before it fails. */
const MAX_POSTPONEMENTS = 15;
const QUIET_POSTPONEMENTS = 2;
const MAX_LOST_WORKERS = 5;

/** Takes a run from queued to its stored outcome. `postponements` counts the times that this threw for it. */
export function createRunWorker(workshop: Workshop, { shutdown, log }: { shutdown: AbortSignal; log: Log }) {
  const { store, progress, redact } = workshop;

  return async ({ id }: { id: string }, postponements: number): Promise<void> => {
    const run = await store.runs.start(id);
    if (run) {
      log.info({ run: id, start: run.starts }, "Started a run");
      const outcome = redactData(await outcomeOf(run, postponements), redact);
      await store.runs.finish(run, outcome);
      log.info(
        { run: id, status: outcome.status, cause: "cause" in outcome ? outcome.cause : undefined },
        "Finished a run",
      );
    }
    // Also when it was finished before: that worker may have died right here.
    const thread = (run ?? (await store.runs.get(id)))?.thread;
    if (thread) await store.threads.advance(thread);
  };

  async function outcomeOf(run: Run, postponements: number): Promise<Outcome> {
    const withoutWork = (verdict: Verdict) => ({ ...verdict, hasWork: false });
    if (run.starts - postponements > MAX_LOST_WORKERS) {
      return withoutWork(
        failure(`The worker died ${MAX_LOST_WORKERS} times during this run. The operator's log may say why.`),
      );
    }

    using watch = await watchRun(run, store, shutdown);
    try {
      watch.signal.throwIfAborted();
      return await carryOut(run, workshop, watch.signal);
    } catch (thrown) {
      const error = watch.signal.aborted ? watch.signal.reason : thrown;
      if (error instanceof Cancelled)
        return withoutWork({ status: "cancelled", cause: error.message, text: "" });

      const mayPass = isTransient(error) && postponements < MAX_POSTPONEMENTS;
      if (!(error instanceof Interrupted) && !mayPass) {
        const cause =
          error instanceof UnreadablePolicy
            ? "The policy cannot be read, so nothing ran."
            : "The run could not be carried out.";
        return withoutWork(failure(cause, messageOf(error)));
      }
      if (await store.runs.isCurrent(run)) {
        if (error instanceof Interrupted) await progress.interrupted(run, error.message);
        else if (postponements >= QUIET_POSTPONEMENTS) await progress.waiting(run, redact(messageOf(error)));
      }
      await store.runs.release(run);
      throw error;
    }
  }
}

import type { Deps } from "../deps.ts";
import { isDiskFull } from "../host/full-disk.ts";
import { annotate, inTrace } from "../host/tracing.ts";
import { firstForgotten } from "../memory/revocation.ts";
import { otherAttempts } from "../run/attempts.ts";
import { classify, Interrupted } from "../run/errors.ts";
import { inboxKeyOf } from "../run/origin.ts";
import { isPushed } from "../run/publish-result.ts";
import { spanOptionsOf } from "../run/request.ts";
import { isSettled, type Run, type RunIn, type SettledRun } from "../run/run.ts";
import type { Consumer, RunJob, Tries } from "../store/queues.ts";
import { redactData } from "../text/redactor.ts";
import { publishCandidate } from "./candidate.ts";
import { showNotice } from "./progress.ts";
import type { WaitsFor } from "./render/notices.ts";
import { reportEnding } from "./report.ts";

/** More than the repositories whose git may hang at once. Each of those keeps one busy. */
const CONCURRENCY = 16;

/** After this many failures, which take about half a minute, the thread is told of the delay. */
const FAILURES_BEFORE_NOTICE = 6;

/** Consumes the queue of publications: publishes a run's stored outcome, then lets its inbox move on. */
export function createPublisher(deps: Deps): Consumer<RunJob> {
  const { runs, inboxes } = deps.store;
  return {
    concurrency: CONCURRENCY,
    async handle({ id, round = 0, isNotice, isFollowUp, inbox }, tries) {
      const run = await runs.get(id);
      if (!run) return inbox ? inboxes.advance(inbox) : undefined;
      if (isFollowUp) return inboxes.resume(run);
      if (isNotice) {
        if (run.state === "queued")
          await showNotice(run, { kind: "queued", waitsFor: await waitOf(run, deps) }, deps);
        return;
      }
      if (run.state === "publishing" && run.round === round)
        await inTrace(deps.tracer, "publish", spanOptionsOf(run), () => publish(run, tries, deps));
      await inboxes.advance(inboxKeyOf(run));
    },
  };
}

/** Each step is safe to repeat, and none happens once another publisher has moved the run on. */
async function publish(taken: RunIn<"publishing">, tries: Tries, deps: Deps): Promise<void> {
  const { store, redact, log } = deps;
  if (tries.failures === FAILURES_BEFORE_NOTICE)
    await showNotice(taken, { kind: "publication delayed" }, deps);

  if (!taken.result) {
    const result = redactData(
      await publishCandidate(await withoutForgotten(taken, deps), tries, deps),
      redact,
    );
    await store.runs.applyAs(
      taken,
      result.kind === "moved" ? { type: "branch_moved" } : { type: "published", result },
    );
  }
  const run = await store.runs.get(taken.id);
  if (run?.state !== "publishing" || run.round !== taken.round || !run.result) return;
  const { result } = run;
  annotate({
    "familiard.result": result.kind,
    "vcs.change.id": isPushed(result) ? String(result.pullRequest.number) : undefined,
  });
  // Work that was discarded, or that rested on forgotten memory, leaves no diff either.
  if (!run.candidate && run.outcome.status === "cancelled")
    await Promise.all([store.diffs.keys.remove(run.id), store.changes.keys.remove(run.id)]);
  if (result.kind === "pushed")
    await store.pullRequests.addFollowUp(run.repository, result.pullRequest.number, run.id);

  const superseded = isPushed(result) ? await supersedeHeldAttempts(run, deps) : [];
  for (const ended of [{ ...run, result }, ...superseded])
    await reportEnding(ended, ended.result, tries, deps).catch((err) => {
      // Otherwise the run would hold up its inbox for good.
      if (classify(err, tries.unexpectedErrors) !== "fail") throw err;
      log.error({ run: ended.id, err }, "Could not report how a run ended");
    });
  await Promise.all([store.runs.applyAs(run, { type: "reported" }), store.queues.removeNotice(run)]);
  log.info({ run: run.id, result: result.kind }, "Published a run");
  await store.blobs.prune(run.id);
}

/** Returns the runs that `pushed` has superseded, now or before a crash. */
async function supersedeHeldAttempts(pushed: Run, { store }: Deps<"store">): Promise<SettledRun[]> {
  const superseded: SettledRun[] = [];
  for (const other of otherAttempts(pushed, await store.inboxes.allRuns(inboxKeyOf(pushed)))) {
    const run =
      other.state === "held"
        ? await store.runs.apply(other.id, { type: "superseded", by: pushed.id })
        : other;
    if (run && isSettled(run) && run.result.kind === "unpublished" && run.result.supersededBy === pushed.id)
      superseded.push(run);
  }
  return superseded;
}

/** A run that was cancelled while it waited had no worker to notice that its memory was taken away. */
async function withoutForgotten(run: RunIn<"publishing">, deps: Deps<"store">): Promise<RunIn<"publishing">> {
  if (run.outcome.status !== "cancelled" || !(await firstForgotten(run, deps))) return run;
  const dropped = await deps.store.runs.applyAs(run, { type: "memory_forgotten" });
  if (dropped?.state !== "publishing") throw new Interrupted("Another worker has published the run.");
  return dropped;
}

async function waitOf(run: Run, { store, scratch }: Deps<"store" | "scratch">): Promise<WaitsFor> {
  const { requests } = await store.inboxes.get(inboxKeyOf(run));
  const requestsAhead = requests.findIndex(({ id }) => id === run.id);
  if (requestsAhead > 0) return { requestsAhead };
  if (await isDiskFull(scratch)) return "disk";
  const slotLimit = await store.slots.reachedLimit(run);
  return slotLimit === undefined ? "worker" : { slotLimit };
}

//            ┌────── branch_moved ──────┐
//            ▼                          │
//         queued ─► running ─► publishing ─► done, failed, cancelled or question
//                                   │ ▲
//                                   ▼ │ released, discarded
//                                   held

import { describeSuperseded } from "./attempts.ts";
import { type Checkpoint, NO_CLAIMS } from "./checkpoint.ts";
import { distinctSources, type RunInputs, type Source, type Target } from "./inputs.ts";
import { afterFailure, type Failure, type Outcome, type Usage } from "./outcome.ts";
import { type PublishResult, unpublished } from "./publish-result.ts";
import type { Actor, Request } from "./request.ts";
import {
  type ActiveRun,
  type Bookkeeping,
  type Ended,
  isActive,
  isRebasing,
  type Run,
  type RunIn,
} from "./run.ts";
import type { Moment } from "./trigger.ts";

/** Events that anyone may send. */
export type OpenEvent =
  /** A later request was merged into it while it waited. */
  | { type: "extended"; request: Request }
  /** It was cancelled while no worker had it. */
  | { type: "withdrawn"; reason: string }
  /** A worker takes it, from the queue or from a worker that was lost. */
  | { type: "claimed"; round: number }
  | { type: "released"; by: Actor; moment: Moment }
  /** Its held work is not wanted. */
  | { type: "discarded"; reason: string }
  /** While it was held, the run `by` published another attempt at its request. */
  | { type: "superseded"; by: string };

/** Events from the worker that has the run. */
export type WorkerEvent =
  | { type: "prepared"; inputs: RunInputs }
  /** Its harness is about to be given a further text. */
  | { type: "read"; source: Source }
  /** With `target`, the candidate builds on that. */
  | { type: "saved"; checkpoint: Checkpoint; target?: Target }
  /** It waits for another start. With `isAfresh`, its work rests on memory that was taken away, and is dropped. */
  | { type: "requeued"; isAfresh: boolean }
  | { type: "ended"; outcome: Outcome }
  | { type: "failed"; failure: Failure; usage?: Usage }
  | { type: "cancelled"; reason: string; usage?: Usage };

/** Events from the publisher that has the run. */
export type PublisherEvent =
  | { type: "branch_moved" }
  /** It was cancelled with saved work, which rests on memory that has been forgotten since. */
  | { type: "memory_forgotten" }
  | { type: "published"; result: PublishResult }
  /** The thread has been told how the run ended. */
  | { type: "reported" };

/** A run's counters when a worker or publisher took it. Their events are ignored once either counter has changed. */
export type Fence = Pick<Run, "starts" | "round">;

export type LifecycleEvent = OpenEvent | ((WorkerEvent | PublisherEvent) & { fence: Fence });

const TIMELINE_KEPT = 50;

/** How far GitHub's clock may be behind ours. */
const CLOCK_SKEW_MS = 60_000;

export function createRun(request: Request, now: number): Run {
  return {
    ...request,
    state: "queued",
    inputs: null,
    checkpoint: null,
    starts: 0,
    round: 0,
    lostWorkers: 0,
    rebases: 0,
    releasedBy: null,
    isApproved: false,
    timeline: [{ state: "queued", at: now }],
  };
}

/** The run after an event, or `undefined` when the event does not apply to it, such as one that comes too late. */
export function transition(run: Run, event: LifecycleEvent, now: number): Run | undefined {
  if ("fence" in event && !hasSameFence(run, event.fence)) return undefined;
  const next = move(run, event);
  if (!next || next.state === run.state) return next;

  // The first entry says when the run was requested, so it always stays.
  const [first, ...rest] = [...next.timeline, { state: next.state, at: now }];
  return { ...next, timeline: [first, ...rest.slice(-TIMELINE_KEPT)] };
}

export function hasSameFence(run: Fence, fence: Fence): boolean {
  return run.starts === fence.starts && run.round === fence.round;
}

function move(run: Run, event: LifecycleEvent): Run | undefined {
  switch (event.type) {
    case "extended":
      return run.state === "queued" && !isRebasing(run) ? extend(run, event.request) : undefined;
    case "withdrawn":
      return run.state === "queued" ? cancel(run, event) : undefined;
    case "claimed":
      return isActive(run) && run.round === event.round ? claim(run) : undefined;

    case "prepared":
      return run.state === "running" ? { ...run, inputs: event.inputs } : undefined;
    case "read":
      return run.state === "running" && run.inputs
        ? {
            ...run,
            inputs: { ...run.inputs, sources: distinctSources([...run.inputs.sources, event.source]) },
          }
        : undefined;
    case "saved":
      return run.state === "running" ? save(run, event) : undefined;
    case "requeued":
      return run.state === "running" ? requeue(run, event) : undefined;
    case "ended":
      return run.state === "running" ? end(run, event.outcome) : undefined;
    case "failed":
      return run.state === "running" ? fail(run, event) : undefined;
    case "cancelled":
      return run.state === "running" ? cancel(run, event) : undefined;

    case "branch_moved":
      return run.state === "publishing" && !run.result ? sendBack(run) : undefined;
    case "memory_forgotten":
      return run.state === "publishing" && !run.result ? dropCancelledWork(run) : undefined;
    case "published":
      return run.state === "publishing" && !run.result ? { ...run, result: event.result } : undefined;
    case "reported":
      return run.state === "publishing" && run.result ? settle(run, run.result) : undefined;
    case "released":
      return run.state === "held" ? release(run, event) : undefined;
    case "discarded":
      return run.state === "held" ? discard(run, event.reason) : undefined;
    case "superseded":
      return run.state === "held" ? supersede(run, event.by) : undefined;
  }
}

function extend(run: RunIn<"queued">, request: Request): Run | undefined {
  const hasGrown = (request.joined?.length ?? 0) > (run.joined?.length ?? 0);
  return hasGrown ? { ...run, ...request } : undefined;
}

function claim(run: ActiveRun): Run {
  const lostWorkers = run.lostWorkers + Number(run.state === "running");
  return { ...run, state: "running", starts: run.starts + 1, lostWorkers };
}

/** A checkpoint can replace a candidate, but not remove it, unless a successor's answer is better than that. */
function save(
  run: RunIn<"running">,
  { checkpoint, target }: { checkpoint: Checkpoint; target?: Target },
): Run | undefined {
  const losesWork = run.checkpoint?.candidate && !checkpoint.candidate && !checkpoint.escalation;
  if (!run.inputs || losesWork) return undefined;
  return { ...run, inputs: { ...run.inputs, target: target ?? run.inputs.target }, checkpoint };
}

function requeue(run: ActiveRun, { isAfresh }: { isAfresh: boolean }): Run {
  return isAfresh && !isRebasing(run)
    ? { ...run, state: "queued", checkpoint: null }
    : { ...run, state: "queued" };
}

/** Whatever the outcome, the run keeps the candidate that it has saved. */
function end(run: ActiveRun, outcome: Outcome): RunIn<"publishing"> {
  return {
    ...commonPartOf(run),
    ...withOutcome(run, outcome),
    state: "publishing",
    result: null,
    rebaseFailure: null,
  };
}

function fail(run: ActiveRun, { failure, usage }: { failure: Failure; usage?: Usage }): Run {
  if (isRebasing(run)) return { ...end(run, run.checkpoint.outcome), rebaseFailure: failure };
  return end(run, { ...afterFailure(run.checkpoint?.outcome, failure), usage });
}

function cancel(run: ActiveRun, { reason, usage }: { reason: string; usage?: Usage }): Run {
  const saved = run.checkpoint?.outcome;
  const outcome = { text: "", hasWork: false, ...saved, usage: usage ?? saved?.usage };
  return end(run, { ...outcome, status: "cancelled", cause: reason });
}

function dropCancelledWork(run: RunIn<"publishing">): Run | undefined {
  if (run.outcome.status !== "cancelled") return undefined;
  const { status, cause, usage } = run.outcome;
  return { ...run, candidate: null, outcome: { status, cause, usage, text: "", hasWork: false } };
}

function sendBack(run: RunIn<"publishing">): Run | undefined {
  if (!run.candidate) return undefined;
  const { inputs, candidate, outcome } = run;
  const counts = { round: run.round + 1, rebases: run.rebases + 1 };
  const checkpoint = { flow: "rebase", stage: "moved", outcome, candidate, claims: NO_CLAIMS } as const;
  return { ...commonPartOf(run), ...counts, state: "queued", inputs, checkpoint };
}

function settle(run: RunIn<"publishing">, result: PublishResult): Run {
  const { rebaseFailure: _, ...rest } = run;
  if (result.kind === "held" && rest.candidate) return { ...rest, state: "held", result };
  return { ...rest, state: stateAfter(run.outcome), result };
}

/** From `moment` on the run counts as a new request, which no earlier cancellation covers. */
function release(run: RunIn<"held">, { by, moment }: { by: Actor; moment: Moment }): Run | undefined {
  if (wasReleasedAt(run, moment) || predatesHold(run, moment)) return undefined;
  const released: RunIn<"publishing"> = {
    ...run,
    state: "publishing",
    result: null,
    rebaseFailure: null,
    moment,
    round: run.round + 1,
    rebases: 0,
    lostWorkers: 0,
    releasedBy: by,
    isApproved: run.isApproved || run.result.needsApproval,
  };
  return run.result.needsRebase ? sendBack(released) : released;
}

function supersede(run: RunIn<"held">, by: string): Run {
  const result = { ...unpublished(describeSuperseded(by)), patch: run.result.patch, supersededBy: by };
  return { ...run, state: stateAfter(run.outcome), result };
}

function discard(run: RunIn<"held">, reason: string): Run {
  const { usage, durationMs } = run.outcome;
  const outcome = {
    status: "cancelled",
    cause: reason,
    text: "",
    hasWork: false,
    usage,
    durationMs,
  } as const;
  const round = run.round + 1;
  return { ...run, state: "publishing", round, outcome, candidate: null, result: null, rebaseFailure: null };
}

export function stateAfter({ status }: Outcome) {
  return status === "partial" ? "done" : status;
}

/** A release that was written before the present hold is about something else, and must not approve it. */
export function predatesHold({ timeline }: RunIn<"held">, { happenedAt, receivedAt }: Moment): boolean {
  const heldAt = timeline.at(-1)?.at ?? 0;
  return receivedAt < heldAt || happenedAt < heldAt - CLOCK_SKEW_MS;
}

/** Recognises a `release` command that is delivered a second time. */
export function wasReleasedAt(run: Run, moment: Moment): boolean {
  return run.releasedBy !== null && run.moment.receivedAt === moment.receivedAt;
}

function withOutcome(run: ActiveRun, outcome: Outcome): Ended {
  const withWork = { ...outcome, hasWork: true };
  if (run.checkpoint?.candidate)
    return { inputs: run.inputs, candidate: run.checkpoint.candidate, outcome: withWork };
  return { inputs: run.inputs, candidate: null, outcome: { ...outcome, hasWork: false } };
}

/** The run without the fields that belong to one state, so that none of them lingers in the next. */
function commonPartOf(run: Run): Request & Bookkeeping {
  const { starts, round, lostWorkers, rebases, releasedBy, isApproved, timeline } = run;
  return { ...requestOf(run), starts, round, lostWorkers, rebases, releasedBy, isApproved, timeline };
}

export function requestOf(run: Request): Request {
  const { id, familiar, repository, origin, task, base, actor, actorKind, access, moment, trace } = run;
  const links = { handover: run.handover, resumes: run.resumes, retries: run.retries, joined: run.joined };
  return { id, familiar, repository, origin, task, base, actor, actorKind, access, moment, trace, ...links };
}

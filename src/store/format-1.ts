// What format 1 stored differently from today's, and how each such record is converted.

import { DEFAULT_POLICY } from "../config/policy.ts";
import type { Inbox, InboxEntry } from "../run/inbox.ts";
import type { RunInputs } from "../run/inputs.ts";
import { requestOf } from "../run/lifecycle.ts";
import { fromThread } from "../run/origin.ts";
import type { Outcome } from "../run/outcome.ts";
import type { PublishResult, Pushed, Unpublished } from "../run/publish-result.ts";
import type { Actor, Request } from "../run/request.ts";
import type { Bookkeeping, Ended, Run, State } from "../run/run.ts";
import type { Thread } from "../run/thread.ts";

/** Every request had a thread, which held its repository. */
type Request1 = Omit<Request, "repository" | "origin"> & { thread: Thread; round?: number };

type Outcome1 = Outcome & { work?: { bundle: string; start: string } };

type Landing1 =
  { kind: "nothing" } | Pushed | (Omit<Unpublished, "kind"> & { kind: "kept"; isHeld?: boolean });

/** With `carried`, a queued or running run was being rebased. A run that was `done` could be held, or have a question. */
export type Run1 = Request1 &
  Partial<RunInputs> &
  Pick<Bookkeeping, "starts" | "timeline"> & {
    lostWorkers?: number;
    releasedBy?: Actor;
    carried?: Outcome1;
  } & (
    | { state: "queued" | "running" }
    | { state: "publishing" | "done"; outcome: Outcome1; landing?: Landing1 }
  );

export type Inbox1 = Omit<Inbox, "requests"> & { requests: (Request1 | InboxEntry)[] };

/** Returns `undefined` for a run that is converted already. */
export function convertRun(old: Run1 | Run): Run | undefined {
  if (!("thread" in old)) return undefined;
  const { starts, round = 0, lostWorkers = 0, releasedBy = null, timeline } = old;
  const bookkeeping = {
    starts,
    round,
    lostWorkers,
    rebases: 0,
    releasedBy,
    isApproved: releasedBy !== null,
    timeline,
  };
  return { ...convertRequest(old), ...bookkeeping, ...convertState(old) };
}

/** Returns `undefined` for an inbox that is converted already. */
export function convertInbox(old: Inbox1): Inbox | undefined {
  if (!old.requests.some((entry) => "thread" in entry)) return undefined;
  const requests = old.requests.map((entry) =>
    "thread" in entry ? { ...convertRequest(entry), round: entry.round } : entry,
  );
  return { ...old, requests };
}

/** Each start of a run stored at most one bundle, under this id. */
export function bundleIdsOf({ id, starts }: Run): string[] {
  return Array.from({ length: starts }, (_, index) => `${id}:${index + 1}`);
}

function convertRequest(old: Request1): Request {
  return requestOf({ ...old, ...fromThread(old.thread) });
}

function convertState(old: Run1): State {
  const inputs = inputsOf(old);
  if (!("outcome" in old)) {
    const carried = old.carried && convertOutcome(old.carried, inputs);
    if (carried?.candidate) return { ...carried, state: "rebasing", hasWorker: old.state === "running" };
    return { state: old.state, inputs, checkpoint: null };
  }

  const ended = convertOutcome(old.outcome, inputs);
  const result = old.landing ? convertLanding(old.landing) : null;
  if (old.state === "publishing") return { ...ended, state: "publishing", result, rebaseFailure: null };
  if (result?.kind === "held" && ended.candidate) return { ...ended, state: "held", result };
  const state = old.outcome.status === "question" ? "awaiting_answer" : "finished";
  return { ...ended, state, result: result ?? { kind: "nothing" } };
}

/** These fields were written together. */
function inputsOf({
  target,
  policy,
  sources,
  brief,
  harness,
  model,
  signature,
  recalled,
}: Run1): RunInputs | null {
  if (!target || !policy || !sources || !brief || !harness || !signature) return null;
  return {
    target,
    policy: { ...DEFAULT_POLICY, ...policy },
    sources,
    brief,
    harness,
    model,
    signature,
    recalled,
  };
}

function convertOutcome({ work, ...outcome }: Outcome1, inputs: RunInputs | null): Ended {
  return work && inputs
    ? { outcome, inputs, candidate: { bundle: work.bundle, base: work.start } }
    : { outcome, inputs, candidate: null };
}

/** Format 1 held work only at the gate or after it, so releasing any of it is an approval. */
function convertLanding(landing: Landing1): PublishResult {
  if (landing.kind !== "kept") return landing;
  const { isHeld, ...rest } = landing;
  return isHeld
    ? { ...rest, kind: "held", reason: rest.reason ?? "", needsApproval: true }
    : { ...rest, kind: "unpublished" };
}

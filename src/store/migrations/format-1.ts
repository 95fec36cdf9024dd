// What format 1 stored differently from format 2.

import type { Redis } from "ioredis";
import type { Inbox, InboxEntry } from "../../run/inbox.ts";
import type { RunInputs } from "../../run/inputs.ts";
import { requestOf } from "../../run/lifecycle.ts";
import { fromThread } from "../../run/origin.ts";
import type { PublishResult, Pushed, Unpublished } from "../../run/publish-result.ts";
import type { Actor, Request } from "../../run/request.ts";
import type { Thread } from "../../run/thread.ts";
import { DAY_SECONDS } from "../documents.ts";
import { periodKey, USAGE_DAYS } from "../spending.ts";
import type { Outcome2, Run2 } from "./format-2.ts";

/** Every request had a thread, which held its repository. */
type Request1 = Omit<Request, "repository" | "origin"> & { thread: Thread; round?: number };

type Outcome1 = Outcome2 & { work?: { bundle: string; start: string } };

type Landing1 =
  { kind: "nothing" } | Pushed | (Omit<Unpublished, "kind"> & { kind: "kept"; isHeld?: boolean });

/** With `carried`, a queued or running run was being rebased. A run that was `done` could be held, or have a question. */
type Run1 = Request1 &
  Partial<RunInputs> &
  Pick<Run2, "starts" | "timeline"> & {
    state: "queued" | "running" | "publishing" | "done";
    lostWorkers?: number;
    releasedBy?: Actor;
    carried?: Outcome1;
    outcome?: Outcome1;
    landing?: Landing1;
  };

/** A run of a later format is returned as it is. */
export function runFromFormat1(old: Run1 | Run2): Run2 {
  if (!("thread" in old)) return old;
  const { starts, round = 0, lostWorkers = 0, releasedBy = null, timeline } = old;
  const { target, policy, sources, brief, harness, model, signature, recalled } = old;
  // These fields were written together.
  const hasInputs = target && policy && sources && brief && harness && signature;
  const inputs = hasInputs ? { target, policy, sources, brief, harness, model, signature, recalled } : null;
  const counts = { starts, round, lostWorkers, rebases: 0 };
  const common = {
    ...convertRequest(old),
    ...counts,
    releasedBy,
    isApproved: releasedBy !== null,
    timeline,
    inputs,
  };

  const ended = old.outcome ?? (inputs && old.carried?.work ? old.carried : undefined);
  if (!ended) return { ...common, state: old.state === "running" ? "running" : "queued", checkpoint: null };
  const { work, ...outcome } = ended;
  const candidate = work && inputs ? { bundle: work.bundle, base: work.start } : null;
  if (!old.outcome)
    return { ...common, outcome, candidate, state: "rebasing", hasWorker: old.state === "running" };

  const result = old.landing ? convertLanding(old.landing) : null;
  if (old.state === "publishing")
    return { ...common, outcome, candidate, state: "publishing", result, rebaseFailure: null };
  const state = result?.kind === "held" && candidate ? "held" : "finished";
  return { ...common, outcome, candidate, state, result: result ?? { kind: "nothing" } };
}

export function inboxFromFormat1(
  old: Omit<Inbox, "requests"> & { requests: (Request1 | InboxEntry)[] },
): Inbox {
  const requests = old.requests.map((entry) =>
    "thread" in entry ? { ...convertRequest(entry), round: entry.round } : entry,
  );
  return { ...old, requests };
}

/** Format 1 kept usage only by the day. */
export async function sumUsageByMonth(redis: Redis): Promise<void> {
  const months = new Map<string, Map<string, string | number>>();
  for (const key of (await redis.keys(periodKey("????-??-??"))).sort()) {
    const month = key.slice(-10, -3);
    const fields = months.get(month) ?? new Map();
    months.set(month, fields);
    for (const [field, value] of Object.entries(await redis.hgetall(key)))
      fields.set(field, field.endsWith(" repository") ? value : Number(value) + (fields.get(field) ?? 0));
  }
  for (const [month, fields] of months)
    await redis
      .multi()
      .hset(periodKey(month), fields)
      .expire(periodKey(month), USAGE_DAYS * DAY_SECONDS)
      .exec();
}

function convertRequest(old: Request1): Request {
  return requestOf({ ...old, ...fromThread(old.thread) });
}

/** Format 1 held work only at the gate or after it, so releasing any of it is an approval. */
function convertLanding(landing: Landing1): PublishResult {
  if (landing.kind !== "kept") return landing;
  const { isHeld, ...rest } = landing;
  return isHeld
    ? { ...rest, kind: "held", reason: rest.reason ?? "", needsApproval: true }
    : { ...rest, kind: "unpublished" };
}

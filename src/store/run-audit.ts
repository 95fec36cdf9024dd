import type { Actor } from "../run/run.ts";
import { type Run, statusOf } from "../run/run.ts";
import { threadName } from "../run/trigger.ts";
import { type AuditEvent, recording } from "./audit.ts";
import type { RedisCommand } from "./documents.ts";
import { counting } from "./metrics.ts";

/** What a change of a run's state adds to the audit log and the metrics. It is stored with the change, and so only once. */
export function recordsOf(before: Run | undefined, after: Run): RedisCommand[] {
  if (!before) {
    const by = { kind: after.actorKind ?? "person", name: after.actor };
    return [recording(eventOf(after, by, "run.requested", `${after.task.kind} for ${after.familiar}`))];
  }
  if (before.state === after.state) return [];
  if (before.state === "done")
    return after.releasedBy
      ? [recording(eventOf(after, after.releasedBy, "run.released", after.target?.branch ?? ""))]
      : [];

  const stage = `{stage="${before.state}"}`;
  const seconds = (Date.now() - (before.timeline.at(-1)?.at ?? 0)) / 1000;
  const times = [counting(`stage_seconds_sum${stage}`, seconds), counting(`stage_seconds_count${stage}`, 1)];
  if (after.state !== "done") return times;

  const { landing, familiar } = after;
  const by = { kind: "familiar", name: familiar } as const;
  const ending =
    landing && "head" in landing
      ? eventOf(after, by, "run.pushed", `${landing.head} to #${landing.pullRequest.number}`)
      : eventOf(after, by, "run.ended", statusOf(after));
  return [...times, counting(`runs_total{outcome="${statusOf(after)}"}`, 1), recording(ending)];
}

function eventOf({ id, thread }: Run, by: Actor, action: string, subject: string): AuditEvent {
  const { installationId, id: repoId } = thread.repo;
  return {
    by,
    at: new Date().toISOString(),
    action,
    subject,
    run: id,
    thread: threadName(thread),
    installationId,
    repoId,
  };
}

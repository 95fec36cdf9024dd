import { describeOrigin } from "../run/origin.ts";
import { isPushed } from "../run/publish-result.ts";
import type { Actor, Request } from "../run/request.ts";
import { candidateOf, isSettled, type Run } from "../run/run.ts";
import { caveatOf } from "../run/view.ts";
import { type AuditEvent, auditCommand } from "./audit.ts";
import type { RedisCommand } from "./documents.ts";
import { counterCommand } from "./metrics.ts";

/** What a change to a run adds to the audit log and the metrics. It is stored with the change, and so only once. */
export function auditAndMetricCommands(before: Run | undefined, after: Run): RedisCommand[] {
  const audit = (by: Actor, action: string, subject: string) =>
    auditCommand(eventOn(after, by, action, subject));
  if (!before) {
    const by = { kind: after.actorKind ?? "person", name: after.actor };
    return [audit(by, "run.requested", `${after.task.kind} for ${after.familiar}`)];
  }
  if (before.state === after.state) return [];
  if (before.state === "held" && after.releasedBy && !isSettled(after) && candidateOf(after))
    return [audit(after.releasedBy, "run.released", before.inputs.target.branch)];

  const stage = `{stage="${before.state}"}`;
  const seconds = (Date.now() - (before.timeline.at(-1)?.at ?? 0)) / 1000;
  const times = [
    counterCommand(`stage_seconds_sum${stage}`, seconds),
    counterCommand(`stage_seconds_count${stage}`, 1),
  ];
  if (!isSettled(after)) return times;

  const { result } = after;
  const outcome = caveatOf(after) === "not published" ? "unpublished" : after.state;
  const by = { kind: "familiar", name: after.familiar } as const;
  const ending = isPushed(result)
    ? audit(by, "run.pushed", `${result.head} to #${result.pullRequest.number}`)
    : audit(by, "run.ended", outcome);
  return [...times, counterCommand(`runs_total{outcome="${outcome}"}`, 1), ending];
}

function eventOn(run: Request, by: Actor, action: string, subject: string): AuditEvent {
  const { installationId, id: repoId } = run.repository;
  const at = new Date().toISOString();
  return { by, at, action, subject, run: run.id, thread: describeOrigin(run), installationId, repoId };
}

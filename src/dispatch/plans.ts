// A plan is an answer that waits on its thread: a reply revises it, and `go` carries it out.

import type { Deps } from "../deps.ts";
import { readComment } from "../github/conversation.ts";
import { planText } from "../publish/render/plan.ts";
import { inboxKeyOf, type Provenance } from "../run/origin.ts";
import { isComplete } from "../run/outcome.ts";
import { continuing, type Request } from "../run/request.ts";
import { isActive, isSettled, type Run } from "../run/run.ts";
import type { Task } from "../run/task.ts";
import type { Thread } from "../run/thread.ts";
import { isBefore, type Moment } from "../run/trigger.ts";
import type { Store } from "../store/store.ts";
import { stripHidden } from "../text/hidden.ts";

const hasFailed = (run: Run) => !isActive(run) && ["failed", "cancelled"].includes(run.outcome.status);

/** The latest run of a plan that has not been carried out, dropped or overtaken by a fix. It may still be under way. */
export async function openPlan(where: Provenance, store: Store, familiar?: string): Promise<Run | undefined> {
  const runs = (await store.inboxes.allRuns(inboxKeyOf(where))).filter((run) => !hasFailed(run));
  const plan = runs.findLast(
    (run) => run.task.kind === "plan" && (familiar ?? run.familiar) === run.familiar,
  );
  if (!plan) return undefined;
  const later = runs.slice(runs.indexOf(plan) + 1);
  const isOvertaken = later.some(
    (run) =>
      run.familiar === plan.familiar && ["fix_issue", "address_review_comment"].includes(run.task.kind),
  );
  return isOvertaken || (await store.inboxes.cancellationOf(plan)) !== undefined ? undefined : plan;
}

/** While a plan is open, words to its familiar revise it. Otherwise this returns `undefined`. */
export async function asRevision(request: Request, store: Store): Promise<Request | undefined> {
  const { task, familiar, actor, access } = request;
  const plan = ["plan", "respond_to_mention"].includes(task.kind)
    ? await openPlan(request, store, familiar)
    : undefined;
  if (!plan || (task.kind !== "plan" && access.trust !== "maintainer" && actor !== plan.actor))
    return undefined;
  // Otherwise a maintainer could never get a plan of their own after someone else's.
  if (task.kind === "plan" && access.trust !== plan.access.trust) return undefined;
  const words = `Revise your latest plan, which is under "Earlier runs" in context.md, and give the whole of it again. If they only ask about it, answer that first. ${actor} wrote:\n\n${task.words}`;
  return { ...continuing(plan, request), task: { kind: "plan", words } };
}

/** The task for a `go` that was written at `moment`, or why there is none. What is carried out is what its author was shown. */
export async function taskOfPlan(
  plan: Run,
  { thread, moment }: { thread: Thread; moment: Moment },
  { github, store }: Deps<"github" | "store">,
): Promise<Task | string> {
  if (!isSettled(plan))
    return "the plan is still being written. Read it once it is there, and then say `go` again.";
  if (!isComplete(plan.outcome)) return "the plan has a question that is still open.";

  const written = await store.writes.made(`${plan.id}:status`);
  const comment = written && (await readComment(github.client(thread.repo), written.id));
  const shown = planText(plan);
  // GitHub's clock counts whole seconds, so within one, the order in which things reached us decides.
  const isOlder = (changedAt: number) =>
    isBefore({ happenedAt: changedAt, receivedAt: plan.timeline.at(-2)?.at ?? 0 }, moment);
  if (comment && !isOlder(comment.changedAt))
    return "the plan changed after you wrote that. Read it, and then say `go` again.";
  if (!comment?.body.replaceAll("\r\n", "\n").includes(shown))
    return "the plan's comment has been edited or deleted, and no longer shows the plan. Reply with your changes, and the plan is revised.";

  const words = `Carry out this plan of yours, which has been approved:\n\n${stripHidden(shown)}`;
  return thread.kind === "issue"
    ? { kind: "fix_issue", words }
    : { kind: "address_review_comment", words, comments: [] };
}

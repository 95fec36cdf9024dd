import { branchAskedFor, namesBranch } from "../run/base.ts";
import { inboxKeyOf } from "../run/origin.ts";
import { continuing, type Request } from "../run/request.ts";
import { type EndedRun, isActive, type Run } from "../run/run.ts";
import { joinTasks } from "../run/task.ts";
import type { ThreadEvent } from "../run/trigger.ts";
import type { Store } from "../store/store.ts";
import { cut } from "../text/markdown.ts";
import type { Intent } from "./intents.ts";

const QUESTION_LENGTH = 4000;

type Answer = Pick<Extract<Intent, { kind: "run" }>, "source" | "task" | "spot" | "base">;

/** The run that waits for an answer in an inbox, if there is one. Reviews and other runs can come in between. */
export async function openQuestion(
  key: string,
  store: Store,
  familiar?: string,
): Promise<EndedRun | undefined> {
  const all = await store.inboxes.allRuns(key);
  const runs = all.filter((run) => (familiar ?? run.familiar) === run.familiar);
  const asking = runs.findLast((run): run is EndedRun => !isActive(run) && run.outcome.status === "question");
  if (!asking || runs.slice(runs.indexOf(asking) + 1).some((later) => closesQuestion(later, asking)))
    return undefined;
  return (await store.inboxes.cancellationOf(asking)) === undefined ? asking : undefined;
}

/** Whether a later run has closed the question: by answering it, or by starting the same task afresh. */
function closesQuestion(later: Run, asking: Run): boolean {
  const isAfresh = Boolean(later.handover || later.actorKind) && later.task.kind === asking.task.kind;
  return later.resumes === asking.id || (isAfresh && later.familiar === asking.familiar);
}

/** What would answer a run's question, if it is meant for nobody else: a comment, or a reply in the review thread where it asked. */
export function answerIn(event: ThreadEvent, { task: asked }: Run): Answer | undefined {
  if (event.kind === "comment") {
    const task = { kind: "respond_to_mention", words: event.body } as const;
    const base = asked.kind === "address_review_comment" ? undefined : branchAskedFor(event.body);
    return { source: `comment ${event.id}`, task, spot: { commentId: event.id }, base };
  }
  if (!("comment" in event && "comments" in asked)) return undefined;

  const { comment } = event;
  if (!asked.comments.some(({ rootId }) => rootId === comment.rootId)) return undefined;
  return {
    source: `inline comment ${comment.id}`,
    task: { kind: "address_review_comment", words: "", comments: [comment] },
    spot: { inlineId: comment.id },
  };
}

/** After a question, the next request goes on with the task that was interrupted. Otherwise this returns `undefined`. */
export async function asAnswer(request: Request, store: Store): Promise<Request | undefined> {
  const { familiar, task, actor, access } = request;
  const mayAnswer =
    !request.handover && !request.actorKind && !request.resumes && !["review", "verify"].includes(task.kind);
  const asking = mayAnswer ? await openQuestion(inboxKeyOf(request), store, familiar) : undefined;
  if (!asking || (access.trust !== "maintainer" && actor !== asking.actor)) return undefined;
  // Whoever asks for a plan must get no code, and whoever asks for a fix no plan.
  const isOtherKind =
    task.kind !== "respond_to_mention" && (task.kind === "plan") !== (asking.task.kind === "plan");
  return isOtherKind ? undefined : answering(asking, request);
}

export function answering(asking: EndedRun, request: Request): Request {
  const question = `You asked this. If what follows does not answer it, reply to that and ask again.\n\n${cut(asking.outcome.text, QUESTION_LENGTH).replace(/^/gm, "> ")}`;
  const words = [asking.task.words, question].filter(Boolean).join("\n\n");
  const built = asking.candidate?.baseBranch;
  const isAsked = built !== undefined && namesBranch(asking, { base: null }, built);
  return {
    ...continuing(asking, request),
    ...(isAsked && { base: request.base ?? built }),
    task: joinTasks({ ...asking, task: { ...asking.task, words } }, request),
  };
}

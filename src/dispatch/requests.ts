import { showEyes } from "../github/comments.ts";
import { INBOX_LIMIT, MAX_CHECK_FIXES } from "../store/inbox.ts";
import { type FinishedRun, lowerAccess, type Request } from "../store/run.ts";
import type { Store } from "../store/store.ts";
import { joinTasks } from "../store/tasks.ts";
import { type Thread, threadName } from "../store/trigger.ts";
import { cut } from "../text/markdown.ts";
import { redactData } from "../text/redactor.ts";
import { visible, withoutInvisible } from "../text/visible.ts";
import { answer, type Heard, type Needs, refuse } from "./hearing.ts";
import { type Intent, idOf } from "./intents.ts";

const QUESTION_LENGTH = 4000;

/** Puts a request in its thread's inbox. */
export async function submit(
  intent: Extract<Intent, { kind: "run" }>,
  heard: Heard,
  needs: Needs,
): Promise<void> {
  const { store, github, redact, log } = needs;
  const { actor, actorKind, access, moment, thread } = heard;
  const { familiar, task, handover, spot } = intent;
  const id = idOf(intent, thread);
  const asked = {
    id,
    familiar: familiar.id,
    actor,
    actorKind,
    access,
    moment,
    handover,
    ...redactData(asShown(thread, task), redact),
  };
  const admission = await store.threads.submit(await asAnswer(asked, store));

  const name = familiar.displayName;
  if (admission === "full")
    return refuse(
      intent,
      heard,
      `${name} cannot take this now: ${INBOX_LIMIT} requests are already waiting here.`,
      needs,
    );
  if (admission === "exhausted") {
    const text = `Checks still fail after ${MAX_CHECK_FIXES} tries, so ${name} leaves them alone until a maintainer comments here.`;
    return answer(intent, heard, () => text, needs);
  }
  if (admission === "known") return;

  log.info(
    { thread: threadName(thread), actor, run: id, familiar: familiar.id, task: task.kind },
    "Accepted a request",
  );
  if (actorKind !== "system")
    await showEyes(github.client(thread.repo), thread.number, spot ?? {}).catch((err) =>
      log.warn({ run: id, err }, "Could not react"),
    );
}

/** The run that waits for an answer on a thread, if there is one. */
export async function openQuestion(
  thread: Thread,
  store: Store,
  familiar?: string,
): Promise<FinishedRun | undefined> {
  const { history, requests } = await store.threads.inboxOf(thread);
  const runs = await store.runs.getAll([...history, ...requests.map(({ id }) => id)]);
  const latest = runs.findLast((run) => (familiar ?? run.familiar) === run.familiar);
  if (!latest || !("outcome" in latest) || latest.outcome.status !== "question") return undefined;
  return (await store.threads.cancellationOf(latest)) === undefined ? latest : undefined;
}

/** After a question, the next request goes on with the task that was interrupted. */
async function asAnswer(request: Request, store: Store): Promise<Request> {
  const { thread, familiar, task, actor, access } = request;
  const mayAnswer = !request.handover && !request.actorKind && task.kind !== "review";
  const asking = mayAnswer ? await openQuestion(thread, store, familiar) : undefined;
  if (!asking || (access.trust !== "maintainer" && actor !== asking.actor)) return request;

  const question = `You asked:\n\n${cut(asking.outcome.text, QUESTION_LENGTH).replace(/^/gm, "> ")}`;
  const words = [asking.task.words, question].filter(Boolean).join("\n\n");
  return {
    ...request,
    thread: { ...thread, title: asking.thread.title, body: asking.thread.body },
    task: joinTasks({ ...asking, task: { ...asking.task, words } }, request),
    access: lowerAccess(asking.access, access),
    resumes: asking.id,
  };
}

/** A run gets the text that the maintainer saw, and nothing that was hidden in it. */
function asShown(thread: Thread, task: Request["task"]): Pick<Request, "thread" | "task"> {
  const comments = "comments" in task && {
    comments: task.comments.map((comment) => ({ ...comment, body: visible(comment.body) })),
  };
  return {
    thread: { ...thread, title: withoutInvisible(thread.title), body: visible(thread.body) },
    task: { ...task, words: visible(task.words), ...comments },
  };
}

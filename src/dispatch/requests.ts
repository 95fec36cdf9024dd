import type { Deps } from "../deps.ts";
import { addEyesReaction } from "../github/comments.ts";
import { hasBranch } from "../github/repositories.ts";
import { INBOX_LIMIT, MAX_CHECK_FIXES } from "../run/inbox.ts";
import { fromThread, subjectOf, withThreadText } from "../run/origin.ts";
import { continuing, type Request } from "../run/request.ts";
import type { Task } from "../run/task.ts";
import { type Thread, threadKey, threadName } from "../run/thread.ts";
import { stripHidden } from "../text/hidden.ts";
import { withoutInvisible } from "../text/plain.ts";
import type { RequestRedactor } from "../text/redactor.ts";
import { type Intent, idOf } from "./intents.ts";
import { asRevision } from "./plans.ts";
import { asAnswer } from "./questions.ts";
import { answer, type Requester, refuse } from "./replies.ts";

/** Puts a request in its thread's inbox. It carries out the plan `earlier`, or else goes on from any open question or plan. */
export async function submit(
  intent: Extract<Intent, { kind: "run" }>,
  requester: Requester,
  deps: Deps,
  earlier?: Request,
): Promise<void> {
  const { store, github, redactRequest, log } = deps;
  const { actor, actorKind, access, moment, thread } = requester;
  const { familiar, task, handover, spot } = intent;
  const id = idOf(intent, thread);
  const shown = asShown(thread, task, redactRequest);
  const isBranch = intent.base !== undefined && (await hasBranch(github.client(thread.repo), intent.base));
  const asked = {
    id,
    familiar: familiar.id,
    actor,
    actorKind,
    access,
    moment,
    handover,
    task: shown.task,
    base: isBranch ? intent.base : undefined,
    ...fromThread(shown.thread),
  };
  // A plan is carried out on the thread's text that it was made for.
  const continued = earlier
    ? { ...continuing(earlier, asked), origin: withThreadText(asked, subjectOf(earlier)) }
    : await asAnswer(asked, store);
  if (intent.isThanks && !continued) return;
  const admission = await store.inboxes.submit(continued ?? (await asRevision(asked, store)) ?? asked);

  const name = familiar.displayName;
  if (admission === "full")
    return refuse(
      intent,
      requester,
      `${name} cannot take this now: ${INBOX_LIMIT} requests are already waiting here.`,
      deps,
    );
  if (admission === "exhausted") {
    const text = `Checks still fail after ${MAX_CHECK_FIXES} tries, so ${name} leaves them alone until a maintainer comments here.`;
    // Said once, however many more checks fail.
    const { history } = await store.inboxes.get(threadKey(thread));
    return answer({ ...intent, source: `tries up to ${history.at(-1)}` }, requester, () => text, deps);
  }
  if (admission === "known") return;

  log.info(
    { thread: threadName(thread), actor, run: id, familiar: familiar.id, task: task.kind },
    "Accepted a request",
  );
  if (actorKind !== "system")
    await addEyesReaction(github.client(thread.repo), thread.number, spot ?? {}).catch((err) =>
      log.warn({ run: id, err }, "Could not react"),
    );
}

/** A run gets the text that the maintainer saw, without secrets, and nothing that was hidden in it. */
export function asShown(thread: Thread, task: Task, redact: RequestRedactor): { thread: Thread; task: Task } {
  const shown = (markdown: string) => redact.markdown(stripHidden(markdown));
  const comments = "comments" in task && {
    comments: task.comments.map((comment) => ({
      ...comment,
      path: redact.code(comment.path),
      body: shown(comment.body),
      diffHunk: redact.code(comment.diffHunk),
    })),
  };
  return {
    thread: { ...thread, title: redact.markdown(withoutInvisible(thread.title)), body: shown(thread.body) },
    task: { ...task, words: shown(task.words), ...comments },
  };
}

import type { Deps } from "../deps.ts";
import { commentWrite, reviewReplyWrite } from "../github/comments.ts";
import { lookUpRepository } from "../github/repositories.ts";
import { type EffectivePolicy, UnreadablePolicy } from "../policy/policies.ts";
import type { Request } from "../run/request.ts";
import type { Repo, Thread } from "../run/thread.ts";
import { codeBlock, cut } from "../text/markdown.ts";
import { type Intent, idOf } from "./intents.ts";

/** Who asked for something, when and on which thread, and the access that GitHub says they have. */
export type Requester = Pick<Request, "actor" | "actorKind" | "access" | "moment"> & { thread: Thread };

const ERROR_LENGTH = 2000;

/** Answers an intent once, where it was written. `say` is called only if no answer is there yet. */
export async function answer(
  intent: Intent,
  { thread }: Requester,
  say: () => string | Promise<string>,
  { github, store }: Deps,
): Promise<void> {
  const client = github.client(thread.repo);
  const marker = `${idOf(intent, thread)}:answer`;
  const writeOf = (body: string) => {
    const message = { marker, number: thread.number, body };
    return intent.kind === "command" && intent.rootId
      ? reviewReplyWrite(client, intent.rootId, message)
      : commentWrite(client, message);
  };
  await store.writes.once(marker, {
    find: writeOf("").find,
    create: async () => writeOf(await say()).create(),
  });
}

/** An outsider gets no answer, so that strangers cannot spend our rate limit. */
export async function refuse(
  intent: Intent,
  requester: Requester,
  reason: string,
  deps: Deps,
): Promise<void> {
  if (requester.access.trust !== "external")
    await answer(intent, requester, () => `@${requester.actor}, ${reason}`, deps);
}

/** The repository's policy or, if it cannot be read, the refusal that says so. */
export async function policyOrRefusal(
  repo: Repo,
  { policies, github, redact }: Deps,
): Promise<EffectivePolicy | string> {
  try {
    return await policies.of(await lookUpRepository(github, repo));
  } catch (error) {
    if (!(error instanceof UnreadablePolicy)) throw error;
    return `the policy cannot be read, so nothing was done.\n\n${codeBlock(cut(redact(error.message), ERROR_LENGTH))}`;
  }
}

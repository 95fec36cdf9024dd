import type { GitHubApp } from "../github/app.ts";
import { comment, reviewReply } from "../github/comments.ts";
import type { Store } from "../store/store.ts";
import type { Thread } from "../store/trigger.ts";
import { type Intent, idOf } from "./intents.ts";

/** Answers an intent once, where it was said. `say` is called only if no answer is there yet. */
export async function answer(
  intent: Intent,
  thread: Thread,
  say: () => string | Promise<string>,
  { github, store }: { github: GitHubApp; store: Store },
): Promise<void> {
  const client = github.client(thread.repo);
  const marker = `${idOf(intent, thread)}:answer`;
  const writeOf = (body: string) => {
    const message = { marker, number: thread.number, body };
    return intent.kind === "command" && intent.rootId
      ? reviewReply(client, intent.rootId, message)
      : comment(client, message);
  };
  await store.writes.once(marker, {
    find: writeOf("").find,
    create: async () => writeOf(await say()).create(),
  });
}

import type { Familiar } from "../config/config.ts";
import type { Deps } from "../deps.ts";
import { familiarOfBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import { fetchReview, type Review, readFirstComments } from "../github/reviews.ts";
import { commentsOf } from "../run/task.ts";
import { type Thread, threadKey } from "../run/thread.ts";
import type { ReviewEvent, ThreadTrigger } from "../run/trigger.ts";
import { type Intent, intentsOf } from "./intents.ts";
import { mayMention, readMentions } from "./mentions.ts";
import { peopleIn } from "./people.ts";
import { reviewIntents } from "./review-intents.ts";

/**
 * GitHub can split one act, such as a review, into several deliveries. `partial` is what this delivery asks for,
 * which is enough to tell whether it concerns us. `complete` asks GitHub for the rest.
 */
export type Reading = { partial: Intent[]; complete(): Promise<Intent[]> };

/**
 * Whether a trigger may ask something of a familiar. It parses no Markdown, so it costs next to nothing whoever wrote
 * the text. It says yes to a mention in a quote or in code too, which `readTrigger` then leaves out.
 */
export function mayConcernFamiliar(trigger: ThreadTrigger, familiars: Familiar[]): boolean {
  const { thread, event } = trigger;
  const hasHandle = (text: string) => mayMention(text, familiars);
  switch (event.kind) {
    case "opened":
      return hasHandle(thread.body);
    case "comment":
    case "edited":
      return hasHandle(event.body);
    case "review": {
      const isOnOwnBranch = familiarOfBranch(event.branch, familiars) !== undefined;
      return isOnOwnBranch || hasHandle("comment" in event ? event.comment.body : event.summary.body);
    }
    default:
      return intentsOf(trigger, familiars).length > 0;
  }
}

export async function readTrigger(
  trigger: ThreadTrigger,
  deps: Deps<"config" | "github" | "store">,
): Promise<Reading> {
  const { thread, event } = trigger;
  const { familiars } = deps.config;
  const client = deps.github.client(thread.repo);
  if (event.kind === "review") return readReview(event, thread, client, deps);

  const partial = intentsOf(trigger, familiars);
  if (event.kind !== "opened" || thread.kind !== "issue") return { partial, complete: async () => partial };
  return {
    partial,
    // The assignees and labels that an issue was opened with can be missing from this delivery.
    async complete() {
      const { data } = await client.octokit.issues.get({ ...client.where, issue_number: thread.number });
      const assignees = [...event.assignees, ...(data.assignees ?? []).map(({ login }) => login)];
      const labels = [
        ...event.labels,
        ...data.labels.map((label) => (typeof label === "string" ? label : (label.name ?? ""))),
      ];
      return intentsOf({ ...trigger, event: { ...event, assignees, labels } }, familiars);
    },
  };
}

async function readReview(
  event: ReviewEvent,
  thread: Thread,
  client: RepoClient,
  { config: { familiars }, store }: Deps<"config" | "store">,
): Promise<Reading> {
  const { reviewId, branch } = event;
  const branchOwner = familiarOfBranch(branch, familiars);
  const isOurs = branchOwner !== undefined && thread.author?.login === (await client.bot()).login;
  const askedIn = new Map<number, Familiar>();
  for (const run of isOurs ? await store.inboxes.allRuns(threadKey(thread)) : []) {
    const familiar = familiars.find(({ id }) => id === run.familiar);
    if (familiar) for (const { rootId } of commentsOf(run.task)) askedIn.set(rootId, familiar);
  }

  const part = "comment" in event ? { comments: [event.comment] } : { summary: event.summary, comments: [] };
  const source = reviewId === null ? `inline comment ${part.comments[0]?.id}` : `review ${reviewId}`;
  const intentsIn = async (review: Review) => {
    const texts = [review.summary?.body ?? "", ...review.comments.map(({ body }) => body)];
    const repliedTo = review.comments.filter(
      ({ id, rootId }) => isOurs && id !== rootId && !askedIn.has(rootId),
    );
    const roots = await readFirstComments(client, repliedTo);
    const people = await peopleIn([...texts, ...roots.map(({ body }) => body)], thread, familiars, client);
    const forPeople = roots.filter(({ body }) =>
      readMentions(body, familiars).otherHandles.some((handle) => people.has(handle)),
    );
    return reviewIntents(review, source, {
      familiars,
      author: isOurs ? branchOwner : undefined,
      people,
      askedIn,
      betweenPeople: new Set(forPeople.map(({ id }) => id)),
    });
  };
  const partial = await intentsIn(part);
  return {
    partial,
    async complete() {
      if (reviewId === null) return partial;
      const whole = await fetchReview(client, thread.number, reviewId);
      const comments = [...whole.comments.filter(({ id }) => id !== part.comments[0]?.id), ...part.comments];
      return intentsIn({
        summary: part.summary ?? whole.summary,
        comments: comments.toSorted((a, b) => a.id - b.id),
      });
    },
  };
}

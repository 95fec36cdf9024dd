import type { Familiar } from "../config/config.ts";
import { parseBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import { fetchReview } from "../github/reviews.ts";
import type { Thread } from "../run/thread.ts";
import type { ReviewEvent, ThreadTrigger } from "../run/trigger.ts";
import { type Intent, intentsOf } from "./intents.ts";
import { mayMention } from "./mentions.ts";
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
      return hasHandle(event.body);
    case "review": {
      const isOnOwnBranch = familiars.some(({ id }) => id === parseBranch(event.branch)?.familiar);
      return isOnOwnBranch || hasHandle("comment" in event ? event.comment.body : event.summary.body);
    }
    default:
      return intentsOf(trigger, familiars).length > 0;
  }
}

export async function readTrigger(
  trigger: ThreadTrigger,
  familiars: Familiar[],
  client: RepoClient,
): Promise<Reading> {
  const { thread, event } = trigger;
  if (event.kind === "review") return readReview(event, thread, familiars, client);

  const partial = intentsOf(trigger, familiars);
  if (event.kind !== "opened") return { partial, complete: async () => partial };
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
  { number, author }: Thread,
  familiars: Familiar[],
  client: RepoClient,
): Promise<Reading> {
  const { reviewId, branch } = event;
  const branchOwner = familiars.find(({ id }) => id === parseBranch(branch)?.familiar);
  const isOurs = branchOwner !== undefined && author?.login === (await client.bot()).login;
  const audience = { familiars, author: isOurs ? branchOwner : undefined };

  const part = "comment" in event ? { comments: [event.comment] } : { summary: event.summary, comments: [] };
  const source = reviewId === null ? `inline comment ${part.comments[0]?.id}` : `review ${reviewId}`;
  const partial = reviewIntents(part, source, audience);
  return {
    partial,
    async complete() {
      if (reviewId === null) return partial;
      const whole = await fetchReview(client, number, reviewId);
      const comments = [...whole.comments.filter(({ id }) => id !== part.comments[0]?.id), ...part.comments];
      const review = {
        summary: part.summary ?? whole.summary,
        comments: comments.toSorted((a, b) => a.id - b.id),
      };
      return reviewIntents(review, source, audience);
    },
  };
}

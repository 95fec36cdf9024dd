import type { Familiar } from "../config/config.ts";
import { parseBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import { fetchReview } from "../github/reviews.ts";
import type { ReviewEvent, Thread, ThreadTrigger } from "../run/trigger.ts";
import { type Intent, intentsOf } from "./intents.ts";
import { reviewIntents } from "./review-intents.ts";

/**
 * One delivery can be part of a larger gesture. `partial` is what the delivery itself asks for, which is enough
 * to tell whether it concerns us. `complete` asks GitHub for the rest.
 */
export type Reading = { partial: Intent[]; complete(): Promise<Intent[]> };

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
  const namesake = familiars.find(({ id }) => id === parseBranch(branch)?.familiar);
  const isOurs = namesake !== undefined && author?.login === (await client.bot()).login;
  const audience = { familiars, author: isOurs ? namesake : undefined };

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

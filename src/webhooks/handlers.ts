import type { Probot } from "probot";
import { toInlineComment, toSummary } from "../github/reviews.ts";
import type { Thread, ThreadEvent, Trigger } from "../store/trigger.ts";
import {
  commentPayload,
  type Delivery,
  issuesPayload,
  pullRequestPayload,
  reviewCommentPayload,
  reviewPayload,
  type ThreadPayload,
} from "./payloads.ts";

type OnThread = Delivery &
  ({ issue: ThreadPayload & { pull_request?: object | null } } | { pull_request: ThreadPayload });

/** These stop work, so they count whoever did them. */
const WITHDRAWALS: ThreadEvent["kind"][] = ["closed", "unassigned", "unlabeled"];

/** Turns each delivery that can matter into a trigger, and waits for `accept` to store it. Calls no GitHub API. */
export function registerHandlers(app: Probot, accept: (trigger: Trigger) => Promise<void>): void {
  const emit = async (delivery: string, payload: OnThread, event: ThreadEvent) => {
    if (payload.sender?.type === "Bot" && !WITHDRAWALS.includes(event.kind)) return;
    await accept(toTrigger(delivery, payload, event));
  };

  app.on("issues.opened", async ({ id, payload }) => {
    const parsed = issuesPayload.parse(payload);
    const assignees = parsed.issue.assignees.flatMap((user) => user?.login ?? []);
    await emit(id, parsed, {
      kind: "opened",
      assignees,
      labels: parsed.issue.labels.map(({ name }) => name),
    });
  });

  app.on(["issues.assigned", "issues.unassigned"], async ({ id, payload }) => {
    const parsed = issuesPayload.parse(payload);
    if (parsed.assignee) await emit(id, parsed, { kind: payload.action, login: parsed.assignee.login });
  });

  app.on(["issues.labeled", "issues.unlabeled"], async ({ id, payload }) => {
    const parsed = issuesPayload.parse(payload);
    if (parsed.label) await emit(id, parsed, { kind: payload.action, label: parsed.label.name });
  });

  app.on("issues.closed", ({ id, payload }) => emit(id, issuesPayload.parse(payload), { kind: "closed" }));

  app.on("pull_request.closed", ({ id, payload }) =>
    emit(id, pullRequestPayload.parse(payload), { kind: "closed" }),
  );

  app.on("issue_comment.created", async ({ id, payload }) => {
    const { comment, ...parsed } = commentPayload.parse(payload);
    if (comment.user?.type !== "Bot")
      await emit(id, parsed, { kind: "comment", id: comment.id, body: comment.body });
  });

  app.on("pull_request_review.submitted", async ({ id, payload }) => {
    const { review, ...parsed } = reviewPayload.parse(payload);
    await emit(id, parsed, {
      ...reviewOn(parsed.pull_request),
      reviewId: review.id,
      summary: toSummary(review),
    });
  });

  app.on("pull_request_review_comment.created", async ({ id, payload }) => {
    const { comment, ...parsed } = reviewCommentPayload.parse(payload);
    const reviewId = comment.pull_request_review_id ?? null;
    await emit(id, parsed, { ...reviewOn(parsed.pull_request), reviewId, comment: toInlineComment(comment) });
  });
}

function reviewOn({ user, head }: { user?: { login: string } | null; head: { ref: string } }) {
  return { kind: "review", pullRequest: { author: user?.login ?? null, branch: head.ref } } as const;
}

function toTrigger(delivery: string, payload: OnThread, event: ThreadEvent): Trigger {
  const { installation, repository, sender } = payload;
  const { number, title, body, state, updated_at } =
    "issue" in payload ? payload.issue : payload.pull_request;
  // A pull request's main tab reports itself as an issue.
  const isIssue = "issue" in payload && !payload.issue.pull_request;
  const thread: Thread = {
    repo: {
      id: repository.id,
      installationId: installation.id,
      owner: repository.owner.login,
      name: repository.name,
      isPrivate: repository.private,
    },
    kind: isIssue ? "issue" : "pull_request",
    number,
    title,
    body,
    isOpen: state === "open",
  };
  const receivedAt = Date.now();
  const moment = { happenedAt: Date.parse(updated_at ?? "") || receivedAt, receivedAt };
  return { delivery, moment, actor: sender?.login ?? "ghost", thread, event };
}

import type { Probot } from "probot";
import { parseBranch } from "../git/branch-names.ts";
import { FAILING } from "../github/failed-checks.ts";
import { toInlineComment, toSummary } from "../github/reviews.ts";
import { toAuthor } from "../github/trust.ts";
import {
  type CheckTrigger,
  type InstallationTrigger,
  momentAt,
  type Repo,
  type Thread,
  type ThreadEvent,
  type Trigger,
} from "../run/trigger.ts";
import {
  checkPayload,
  commentPayload,
  type Delivery,
  headPayload,
  installationPayload,
  issuesPayload,
  pullRequestPayload,
  renamePayload,
  repositoryPayload,
  reviewCommentPayload,
  reviewPayload,
  type ThreadPayload,
} from "./payloads.ts";

type OnThread = Delivery &
  ({ issue: ThreadPayload & { pull_request?: object | null } } | { pull_request: ThreadPayload });

/** These start no run, so they count whoever did them. */
const FROM_ANYONE: ThreadEvent["kind"][] = ["closed", "unassigned", "unlabeled", "new head"];

/** KeyedMutex each delivery that can matter into a trigger, and waits for `accept` to store it. Calls no GitHub API. */
export function registerHandlers(app: Probot, accept: (trigger: Trigger) => Promise<void>): void {
  const emit = async (delivery: string, payload: OnThread, event: ThreadEvent) => {
    if (payload.sender?.type === "Bot" && !FROM_ANYONE.includes(event.kind)) return;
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

  app.on(
    [
      "pull_request.opened",
      "pull_request.reopened",
      "pull_request.synchronize",
      "pull_request.ready_for_review",
    ],
    async ({ id, payload }) => {
      const parsed = headPayload.parse(payload);
      const { head, draft, user } = parsed.pull_request;
      const mayReview = !draft && user?.type !== "Bot" && parsed.sender?.type !== "Bot";
      await emit(id, parsed, { kind: "new head", commit: head.sha, mayReview });
    },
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

  const onCheck = (delivery: string, payload: Delivery, event: CheckTrigger["event"]) =>
    accept({ delivery, actor: actorOf(payload), moment: momentAt(), repo: toRepo(payload), event });

  app.on("check_run.completed", async ({ id, payload }) => {
    const parsed = checkPayload.parse(payload);
    const { name, app, conclusion, head_sha: commit, pull_requests } = parsed.check_run;
    const pull = pull_requests.find(({ head }) => parseBranch(head.ref));
    if (pull && FAILING.includes(conclusion ?? ""))
      await onCheck(id, parsed, {
        kind: "check failed",
        name,
        appId: app?.id,
        commit,
        pullNumber: pull.number,
        branch: pull.head.ref,
      });
  });

  app.on(["check_run.requested_action", "check_run.rerequested"], async ({ id, payload }) => {
    const parsed = checkPayload.parse(payload);
    const verb = parsed.requested_action?.identifier ?? "retry";
    await onCheck(id, parsed, { kind: "button", marker: parsed.check_run.external_id ?? "", verb });
  });

  const announce = (delivery: string, payload: unknown, event: InstallationTrigger["event"]) => {
    const parsed = installationPayload.parse(payload);
    return accept({ delivery, actor: actorOf(parsed), installationId: parsed.installation.id, event });
  };

  app.on("installation.deleted", ({ id, payload }) => announce(id, payload, { kind: "uninstalled" }));

  app.on("repository.deleted", ({ id, payload }) =>
    announce(id, payload, { kind: "deleted", repo: toRepo(repositoryPayload.parse(payload)) }),
  );

  app.on("repository.renamed", async ({ id, payload }) => {
    const parsed = renamePayload.parse(payload);
    const repo = toRepo(parsed);
    await announce(id, payload, {
      kind: "renamed",
      repo,
      formerName: `${repo.owner}/${parsed.changes.repository.name.from}`,
    });
  });
}

function reviewOn({ head }: { head: { ref: string } }) {
  return { kind: "review", branch: head.ref } as const;
}

function actorOf({ sender }: Pick<Delivery, "sender">): string {
  return sender?.login ?? "ghost";
}

function toRepo({ installation, repository: { id, owner, name, private: isPrivate } }: Delivery): Repo {
  return { id, installationId: installation.id, owner: owner.login, name, isPrivate };
}

function toTrigger(delivery: string, payload: OnThread, event: ThreadEvent): Trigger {
  const { number, title, body, state, updated_at, user } =
    "issue" in payload ? payload.issue : payload.pull_request;
  // A pull request's main tab reports itself as an issue.
  const isIssue = "issue" in payload && !payload.issue.pull_request;
  const thread: Thread = {
    repo: toRepo(payload),
    kind: isIssue ? "issue" : "pull_request",
    number,
    title,
    body,
    isOpen: state === "open",
    author: toAuthor(user),
  };
  return { delivery, moment: momentAt(updated_at), actor: actorOf(payload), thread, event };
}

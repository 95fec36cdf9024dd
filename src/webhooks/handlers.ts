import type { Probot } from "probot";
import { looksLikeOurs } from "../git/branch-names.ts";
import { FAILING_CONCLUSIONS, FAILING_STATES } from "../github/failed-checks.ts";
import { toInlineComment, toSummary } from "../github/reviews.ts";
import { toAuthor } from "../github/trust.ts";
import { POLICY_PATHS } from "../policy/policy-file.ts";
import type { Repo, Thread } from "../run/thread.ts";
import {
  type CheckTrigger,
  type InstallationTrigger,
  momentAt,
  type ThreadEvent,
  type Trigger,
} from "../run/trigger.ts";
import { withoutMailParts } from "../text/mail.ts";
import {
  checkPayload,
  commentPayload,
  type Delivery,
  headPayload,
  installationPayload,
  issuesPayload,
  parseThreadPayload,
  pullRequestPayload,
  pushPayload,
  renamePayload,
  repositoryPayload,
  reviewCommentPayload,
  reviewPayload,
  statusPayload,
  suitePayload,
  type ThreadPayload,
} from "./payloads.ts";

type ThreadDelivery = Delivery &
  ({ issue: ThreadPayload & { pull_request?: object | null } } | { pull_request: ThreadPayload });

/** Of what a bot does, these can start a run, if the policy names that bot, or stop one. Its comments and reviews never count. */
const ACCEPTED_FROM_BOTS: ThreadEvent["kind"][] = [
  "opened",
  "assigned",
  "labeled",
  "closed",
  "deleted",
  "transferred",
  "unassigned",
  "unlabeled",
  "review_request_removed",
  "new head",
];

/** Turns each relevant delivery into a trigger, and waits until `accept` has stored it. It calls no GitHub API. */
export function registerHandlers(app: Probot, accept: (trigger: Trigger) => Promise<void>): void {
  const acceptThreadEvent = async (delivery: string, payload: ThreadDelivery, event: ThreadEvent) => {
    if (payload.sender?.type === "Bot" && !ACCEPTED_FROM_BOTS.includes(event.kind)) return;
    await accept(toTrigger(delivery, payload, event));
  };

  app.on("issues.opened", async ({ id, payload }) => {
    const parsed = issuesPayload.parse(payload);
    const assignees = parsed.issue.assignees.flatMap((user) => user?.login ?? []);
    await acceptThreadEvent(id, parsed, {
      kind: "opened",
      assignees,
      labels: parsed.issue.labels.map(({ name }) => name),
    });
  });

  app.on(["issues.assigned", "issues.unassigned", "pull_request.assigned"], async ({ id, payload }) => {
    const parsed = parseThreadPayload(payload);
    if (parsed.assignee)
      await acceptThreadEvent(id, parsed, { kind: payload.action, login: parsed.assignee.login });
  });

  app.on(["issues.labeled", "issues.unlabeled", "pull_request.labeled"], async ({ id, payload }) => {
    const parsed = parseThreadPayload(payload);
    if (parsed.label) await acceptThreadEvent(id, parsed, { kind: payload.action, label: parsed.label.name });
  });

  app.on(
    ["pull_request.review_requested", "pull_request.review_request_removed"],
    async ({ id, payload }) => {
      const parsed = parseThreadPayload(payload);
      // A team's request has no reviewer.
      if (parsed.requested_reviewer)
        await acceptThreadEvent(id, parsed, { kind: payload.action, login: parsed.requested_reviewer.login });
    },
  );

  app.on(
    ["issues.edited", "issue_comment.edited", "pull_request.edited", "pull_request_review_comment.edited"],
    async ({ id, payload }) => {
      const parsed = parseThreadPayload(payload);
      const { body } = parsed.comment ?? ("issue" in parsed ? parsed.issue : parsed.pull_request);
      const before = parsed.changes?.body?.from;
      if (before !== undefined && body.includes("@"))
        await acceptThreadEvent(id, parsed, { kind: "edited", id: parsed.comment?.id, before, body });
    },
  );

  app.on(["issues.deleted", "issues.transferred"], ({ id, payload }) => {
    const { issue, ...parsed } = issuesPayload.parse(payload);
    // `updated_at` may be that of the last edit, and the cancellation must cover every request since.
    const updated_at = new Date(Math.max(Date.now(), Date.parse(issue.updated_at ?? "") || 0)).toISOString();
    return acceptThreadEvent(id, { ...parsed, issue: { ...issue, updated_at } }, { kind: payload.action });
  });

  app.on("issues.closed", ({ id, payload }) =>
    acceptThreadEvent(id, issuesPayload.parse(payload), { kind: "closed" }),
  );

  app.on("pull_request.closed", ({ id, payload }) => {
    const parsed = pullRequestPayload.parse(payload);
    const { head, merged } = parsed.pull_request;
    return acceptThreadEvent(id, parsed, { kind: "closed", branch: head.ref, isMerged: merged === true });
  });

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
      // A bot's push counts only on its own pull request.
      const mayReview = !draft && (parsed.sender?.type !== "Bot" || parsed.sender.login === user?.login);
      const isReopened = payload.action === "reopened";
      await acceptThreadEvent(id, parsed, { kind: "new head", commit: head.sha, mayReview, isReopened });
    },
  );

  app.on("pull_request.opened", async ({ id, payload }) => {
    const parsed = pullRequestPayload.parse(payload);
    if (parsed.pull_request.body.includes("@"))
      await acceptThreadEvent(`${id}-description`, parsed, { kind: "opened", assignees: [], labels: [] });
  });

  app.on("issue_comment.created", async ({ id, payload }) => {
    const { comment, ...parsed } = commentPayload.parse(payload);
    if (comment.user?.type !== "Bot")
      await acceptThreadEvent(id, parsed, {
        kind: "comment",
        id: comment.id,
        body: withoutMailParts(comment.body),
      });
  });

  app.on("pull_request_review.submitted", async ({ id, payload }) => {
    const { review, ...parsed } = reviewPayload.parse(payload);
    await acceptThreadEvent(id, parsed, {
      ...reviewOn(parsed.pull_request),
      reviewId: review.id,
      summary: toSummary(review),
    });
  });

  app.on("pull_request_review_comment.created", async ({ id, payload }) => {
    const { comment, ...parsed } = reviewCommentPayload.parse(payload);
    const reviewId = comment.pull_request_review_id ?? null;
    await acceptThreadEvent(id, parsed, {
      ...reviewOn(parsed.pull_request),
      reviewId,
      comment: toInlineComment(comment),
    });
  });

  const acceptCheckEvent = (delivery: string, payload: Delivery, event: CheckTrigger["event"]) =>
    accept({ delivery, actor: actorOf(payload), moment: momentAt(), repo: toRepo(payload), event });

  app.on("check_run.completed", async ({ id, payload }) => {
    const parsed = checkPayload.parse(payload);
    const { name, app, check_suite, conclusion, head_sha: commit, pull_requests } = parsed.check_run;
    const pull = pull_requests.find(({ head }) => looksLikeOurs(head.ref));
    if (pull && FAILING_CONCLUSIONS.includes(conclusion ?? ""))
      await acceptCheckEvent(id, parsed, {
        kind: "check failed",
        name,
        appId: app?.id,
        suiteId: check_suite?.id,
        commit,
        pullNumber: pull.number,
        branch: pull.head.ref,
      });
  });

  app.on("status", async ({ id, payload }) => {
    const { sha, context, state, branches, ...parsed } = statusPayload.parse(payload);
    const branch = branches.find(({ name, commit }) => commit.sha === sha && looksLikeOurs(name))?.name;
    if (branch && FAILING_STATES.includes(state))
      await acceptCheckEvent(id, parsed, { kind: "check failed", name: context, commit: sha, branch });
  });

  app.on(["check_run.requested_action", "check_run.rerequested"], async ({ id, payload }) => {
    const parsed = checkPayload.parse(payload);
    const verb = parsed.requested_action?.identifier ?? "retry";
    await acceptCheckEvent(id, parsed, { kind: "button", marker: parsed.check_run.external_id ?? "", verb });
  });

  app.on("check_suite.rerequested", ({ id, payload }) => {
    const { check_suite: suite, ...parsed } = suitePayload.parse(payload);
    return acceptCheckEvent(id, parsed, { kind: "rerun", commit: suite.head_sha, appId: suite.app.id });
  });

  const acceptInstallationEvent = (
    delivery: string,
    payload: unknown,
    event: InstallationTrigger["event"],
  ) => {
    const parsed = installationPayload.parse(payload);
    return accept({ delivery, actor: actorOf(parsed), installationId: parsed.installation.id, event });
  };

  app.on("installation.deleted", ({ id, payload }) =>
    acceptInstallationEvent(id, payload, { kind: "uninstalled" }),
  );

  app.on("push", async ({ id, payload }) => {
    const { ref, commits, ...parsed } = pushPayload.parse(payload);
    const changed = commits.flatMap(({ added, modified, removed }) => [...added, ...modified, ...removed]);
    if (
      ref === `refs/heads/${parsed.repository.default_branch}` &&
      POLICY_PATHS.some((path) => changed.includes(path))
    )
      await acceptInstallationEvent(id, payload, { kind: "policy pushed", repo: toRepo(parsed) });
  });

  app.on("repository.deleted", ({ id, payload }) =>
    acceptInstallationEvent(id, payload, { kind: "deleted", repo: toRepo(repositoryPayload.parse(payload)) }),
  );

  app.on("repository.renamed", async ({ id, payload }) => {
    const parsed = renamePayload.parse(payload);
    const repo = toRepo(parsed);
    await acceptInstallationEvent(id, payload, {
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

function toTrigger(delivery: string, payload: ThreadDelivery, event: ThreadEvent): Trigger {
  const { number, title, body, state, updated_at, user } =
    "issue" in payload ? payload.issue : payload.pull_request;
  // GitHub reports a comment in a pull request's Conversation tab as a comment on an issue.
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
  const isBot = payload.sender?.type === "Bot" || undefined;
  return { delivery, moment: momentAt(updated_at), actor: actorOf(payload), isBot, thread, event };
}

import type { Simulation } from "./authorize.ts";
import { commit, commitOf, type Files, headOf } from "./git-storage.ts";
import { jsonOf } from "./json.ts";
import type { Payload } from "./webhooks.ts";
import {
  APP,
  type CheckRun,
  type Comment,
  type Issue,
  isPull,
  type PullIssue,
  type Repository,
  type Review,
  type ReviewComment,
} from "./world.ts";

type NewIssue = { title: string; body?: string | null; assignees?: string[]; labels?: string[] };
type NewPull = {
  head: string;
  base?: string;
  files: Files;
  body?: string | null;
  isFork?: boolean;
  draft?: boolean;
};
type NewReview = {
  body?: string;
  state?: Review["state"];
  comments?: (Pick<ReviewComment, "body"> & Partial<ReviewComment>)[];
};

/** The actions of one person on a repository. Each sends the webhooks that GitHub would. */
export function person({ world, webhooks }: Simulation, repo: Repository, login: string) {
  const user = world.user(login);
  const json = jsonOf(world, repo);
  const emit = (event: string, payload: Payload) => webhooks.emit(repo, event, { ...payload, sender: user });
  const touch = <T extends Issue>(issue: T) => Object.assign(issue, { updatedAt: world.timestamp() });
  const emitIssueEvent = (issue: Issue, action: string, more = {}) =>
    emit("issues", { action, issue: json.issue(touch(issue)), ...more });
  const pullJson = async (issue: PullIssue) => json.pull(touch(issue), await headOf(repo, issue));
  const emitThreadEvent = async (issue: Issue, action: string, more = {}) =>
    isPull(issue)
      ? emit("pull_request", { action, pull_request: await pullJson(issue), ...more })
      : emitIssueEvent(issue, action, more);
  const checkJson = (check: CheckRun, issue: Issue | undefined) => ({
    ...json.checkRun(check),
    pull_requests: issue?.pull ? [{ number: issue.number, head: { ref: issue.pull.head } }] : [],
  });

  return {
    async openIssue({ title, body = null, assignees = [], labels = [] }: NewIssue): Promise<Issue> {
      const issue = world.addIssue(repo, {
        user,
        title,
        body,
        labels,
        assignees: assignees.map((name) => world.user(name)),
      });
      await emitIssueEvent(issue, "opened");
      for (const assignee of issue.assignees) await emitIssueEvent(issue, "assigned", { assignee });
      for (const name of labels) await emitIssueEvent(issue, "labeled", { label: { name } });
      return issue;
    },

    async openPull({
      head,
      base = repo.defaultBranch,
      files,
      body = null,
      isFork = false,
      draft = false,
    }: NewPull): Promise<PullIssue> {
      const pull = { head, base, draft, isFork, reviews: [], comments: [] };
      const issue = Object.assign(world.addIssue(repo, { user, title: `Work on ${head}`, body }), {
        pull,
      });
      await commit(repo, isFork ? `refs/pull/${issue.number}/head` : `refs/heads/${head}`, files);
      await emit("pull_request", { action: "opened", pull_request: await pullJson(issue) });
      return issue;
    },

    /** Commits on the default branch, or on a pull request's. */
    async push(files: Files, issue?: PullIssue): Promise<void> {
      await commit(repo, `refs/heads/${issue?.pull.head ?? repo.defaultBranch}`, files);
      repo.pushedAt = world.timestamp();
      if (issue) await emit("pull_request", { action: "synchronize", pull_request: await pullJson(issue) });
      else
        await emit("push", {
          ref: `refs/heads/${repo.defaultBranch}`,
          commits: [{ modified: Object.keys(files) }],
        }).catch(() => {});
    },

    async renameRepository(name: string): Promise<void> {
      const from = repo.name;
      repo.formerNames.push(`${repo.owner}/${from}`);
      repo.name = name;
      await emit("repository", { action: "renamed", changes: { repository: { name: { from } } } });
    },

    async transferRepository(owner: string): Promise<void> {
      repo.formerNames.push(`${repo.owner}/${repo.name}`);
      repo.owner = owner;
      world.install(owner);
      await emit("repository", { action: "transferred" });
    },

    async deleteRepository(): Promise<void> {
      world.repositories.splice(world.repositories.indexOf(repo), 1);
      await emit("repository", { action: "deleted" });
    },

    async uninstallApp(): Promise<void> {
      const installation = { id: world.installationOf(repo) };
      world.installations.delete(repo.owner);
      await emit("installation", { action: "deleted", installation, repository: undefined });
    },

    async assign(issue: Issue, name: string): Promise<void> {
      issue.assignees.push(world.user(name));
      await emitThreadEvent(issue, "assigned", { assignee: world.user(name) });
    },

    async unassign(issue: Issue, name: string): Promise<void> {
      issue.assignees = issue.assignees.filter(({ login }) => login !== name);
      await emitIssueEvent(issue, "unassigned", { assignee: world.user(name) });
    },

    async label(issue: Issue, name: string): Promise<void> {
      issue.labels.push(name);
      await emitThreadEvent(issue, "labeled", { label: { name } });
    },

    async unlabel(issue: Issue, name: string): Promise<void> {
      issue.labels = issue.labels.filter((label) => label !== name);
      await emitIssueEvent(issue, "unlabeled", { label: { name } });
    },

    async edit(issue: Issue, body: string): Promise<void> {
      const changes = { body: { from: issue.body ?? "" } };
      issue.body = body;
      await emitThreadEvent(issue, "edited", { changes });
    },

    async editComment(issue: Issue, comment: Comment, body: string): Promise<void> {
      const changes = { body: { from: comment.body } };
      Object.assign(comment, { body, updated_at: world.timestamp() });
      await emit("issue_comment", {
        action: "edited",
        changes,
        issue: json.issue(issue),
        comment: json.comment(issue, comment),
      });
    },

    async requestReview(issue: PullIssue, name: string): Promise<void> {
      await emitThreadEvent(issue, "review_requested", { requested_reviewer: world.user(name) });
    },

    /** The delivery has the issue as it was last updated. */
    async deleteIssue(issue: Issue): Promise<void> {
      issue.isDeleted = true;
      await emit("issues", { action: "deleted", issue: json.issue(issue) });
    },

    async close(issue: Issue): Promise<void> {
      issue.state = "closed";
      await emitThreadEvent(issue, "closed");
    },

    async reopen(issue: PullIssue): Promise<void> {
      issue.state = "open";
      await emit("pull_request", { action: "reopened", pull_request: await pullJson(issue) });
    },

    /** Only says that it is merged. No branch moves. */
    async merge(issue: PullIssue): Promise<void> {
      issue.pull.isMerged = true;
      await this.close(issue);
    },

    async comment(issue: Issue, body: string): Promise<void> {
      const comment = world.newComment(user, body);
      touch(issue).comments.push(comment);
      await emit("issue_comment", {
        action: "created",
        issue: json.issue(issue),
        comment: json.comment(issue, comment),
      });
    },

    /** Completes a GitHub Actions job, on a pull request's head or on the default branch. */
    async finishJob(
      issue: PullIssue | undefined,
      { name = "test", conclusion = "failure", log = "", workflowId = 1, output }: Partial<CheckRun> = {},
    ): Promise<void> {
      const head_sha = (await (issue ? headOf(repo, issue) : commitOf(repo, "HEAD"))) ?? "";
      const app = { id: 15_368, slug: "github-actions" };
      const check = {
        id: world.nextId(),
        name,
        head_sha,
        status: "completed",
        conclusion,
        app,
        log,
        output,
        workflowId,
        check_suite: { id: world.nextId() },
      };
      repo.checkRuns.push(check);
      await emit("check_run", { action: "completed", check_run: checkJson(check, issue) });
    },

    /** Sets a commit status on a pull request's head, as a CI service without check runs does. */
    async setStatus(
      issue: PullIssue,
      { context = "ci", state = "failure", description = "" } = {},
    ): Promise<void> {
      const status = { sha: (await headOf(repo, issue)) ?? "", context, state, description };
      repo.statuses.push(status);
      await emit("status", { ...status, branches: [{ name: issue.pull.head, commit: { sha: status.sha } }] });
    },

    async press(check: CheckRun, identifier: string): Promise<void> {
      await emit("check_run", {
        action: "requested_action",
        check_run: checkJson(check, undefined),
        requested_action: { identifier },
      });
    },

    async rerunAllChecks({ head_sha }: CheckRun): Promise<void> {
      await emit("check_suite", { action: "rerequested", check_suite: { head_sha, app: APP } });
    },

    async markReady(issue: PullIssue): Promise<void> {
      issue.pull.draft = false;
      await emit("pull_request", { action: "ready_for_review", pull_request: await pullJson(issue) });
    },

    /** Submits a review, and returns the ids of its inline comments. */
    async review(
      issue: PullIssue,
      { body = "", state = "COMMENTED", comments = [] }: NewReview,
    ): Promise<number[]> {
      const review = { ...world.newComment(user, body), state };
      const defaults = { user, reviewId: review.id, path: "README.md", line: 1, diffHunk: "@@ -1 +1 @@" };
      const inline = comments.map((comment) => ({ ...defaults, ...world.newComment(user, ""), ...comment }));
      issue.pull.reviews.push(review);
      issue.pull.comments.push(...inline);

      const pull_request = await pullJson(issue);
      await emit("pull_request_review", {
        action: "submitted",
        pull_request,
        review: { ...review, body: body || null, state: state.toLowerCase() },
      });
      for (const comment of inline) {
        await emit("pull_request_review_comment", {
          action: "created",
          pull_request,
          comment: json.reviewComment(issue, comment),
        });
      }
      return inline.map(({ id }) => id);
    },
  };
}

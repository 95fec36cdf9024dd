import {
  APP,
  type CheckRun,
  type Comment,
  type Issue,
  type PullIssue,
  type Repository,
  type Review,
  type ReviewComment,
  type World,
} from "./world.ts";

/** Serializers for a repository's objects, in the shapes of GitHub's API and webhooks. */
export function jsonOf(world: World, repo: Repository) {
  const url = `${world.url}/${repo.owner}/${repo.name}`;
  const urlOf = ({ pull, number }: Issue) => `${url}/${pull ? "pull" : "issues"}/${number}`;

  const repository = () => ({
    id: repo.id,
    name: repo.name,
    full_name: `${repo.owner}/${repo.name}`,
    owner: world.user(repo.owner),
    private: repo.isPrivate,
    html_url: url,
    clone_url: `${url}.git`,
    default_branch: repo.defaultBranch,
    pushed_at: repo.pushedAt ?? null,
  });

  const thread = (issue: Issue) => ({
    id: issue.id,
    node_id: `${repo.id}:${issue.number}`,
    number: issue.number,
    locked: issue.isLocked ?? false,
    user: issue.user,
    title: issue.title,
    body: issue.body,
    state: issue.state,
    assignees: issue.assignees,
    labels: issue.labels.map((name) => ({ name })),
    html_url: urlOf(issue),
    updated_at: issue.updatedAt,
  });

  return {
    repository,
    issue: (issue: Issue) => ({
      ...thread(issue),
      pull_request: issue.pull && { html_url: urlOf(issue) },
      parent_issue_url: issue.parent ? `${url}/issues/${issue.parent}` : null,
      sub_issues_summary: { total: repo.issues.filter(({ parent }) => parent === issue.number).length },
    }),
    pull: (issue: PullIssue, sha: string | undefined) => ({
      ...thread(issue),
      draft: issue.pull.draft,
      merged: issue.pull.isMerged ?? false,
      head: {
        ref: issue.pull.head,
        sha,
        repo: issue.pull.isFork ? { ...repository(), id: -repo.id, fork: true } : repository(),
      },
      base: { ref: issue.pull.base, repo: repository() },
    }),
    comment: (issue: Issue, { reactions: _, ...comment }: Comment) => ({
      ...comment,
      html_url: `${urlOf(issue)}#issuecomment-${comment.id}`,
    }),
    reviewComment: (
      issue: Issue,
      { id, user, body, path, line, created_at, updated_at, ...comment }: ReviewComment,
    ) => ({
      ...{ id, user, body, path, line, created_at, updated_at },
      ...comment.place,
      pull_request_review_id: comment.reviewId,
      in_reply_to_id: comment.inReplyTo,
      diff_hunk: comment.diffHunk,
      html_url: `${urlOf(issue)}#discussion_r${id}`,
    }),
    review: (issue: Issue, { id, user, body, state, created_at }: Review) => ({
      ...{ id, user, body, state },
      submitted_at: created_at,
      html_url: `${urlOf(issue)}#pullrequestreview-${id}`,
    }),
    checkRun: ({ log: _, workflowId: __, output, ...check }: CheckRun) => ({
      app: APP,
      ...check,
      output: {
        title: output?.title,
        summary: output?.summary,
        annotations_count: output?.annotations?.length ?? 0,
      },
      html_url: `${url}/runs/${check.id}`,
    }),
  };
}

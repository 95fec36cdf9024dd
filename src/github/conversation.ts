// Reads what people wrote on an issue or pull request, for a run's context.

import { z } from "zod";
import { type Author, describePlace, type Thread } from "../run/thread.ts";
import { withoutMailParts } from "../text/mail.ts";
import type { RepoClient } from "./app.ts";
import { httpStatusOf, unlessGone, unlessRefused } from "./errors.ts";
import { graphql } from "./graphql.ts";
import { toInlineComment } from "./reviews.ts";
import { toAuthor } from "./trust.ts";

/** An issue, comment or review. `what` is its heading, and `changedAt` is at or after its last edit. */
export type Post = {
  what: string;
  author: Author;
  body: string;
  /** As GitHub renders it. Only this has addresses from which its attachments can be fetched. */
  html: string;
  writtenAt: number;
  changedAt: number;
  hunk?: string;
  /** Someone has hidden it, as spam or as outdated, say. */
  isHidden?: boolean;
};

type Item = {
  user: Parameters<typeof toAuthor>[0];
  body?: string | null;
  body_html?: string;
  created_at?: string;
  updated_at?: string;
  minimized?: unknown;
};

const MAX_SUB_ISSUES = 20;
const WITH_HTML = { mediaType: { format: "full" } };

const threadsPage = z
  .object({
    repository: z.object({
      pullRequest: z.object({
        reviewThreads: z.object({
          pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
          nodes: z.array(
            z.object({
              isResolved: z.boolean(),
              comments: z.object({ nodes: z.array(z.object({ fullDatabaseId: z.coerce.number() })) }),
            }),
          ),
        }),
      }),
    }),
  })
  .transform(({ repository }) => repository.pullRequest.reviewThreads);

export function listComments({ octokit, where }: RepoClient, issue_number: number): Promise<Post[]> {
  return octokit.paginate(
    octokit.issues.listComments,
    { ...where, ...WITH_HTML, issue_number, per_page: 100 },
    ({ data }) => data.map(toCommentPost),
  );
}

/** The REST API does not say when a review was edited, so `changedAt` is infinite for each. */
export function listReviews({ octokit, where }: RepoClient, pull_number: number): Promise<Post[]> {
  return octokit.paginate(
    octokit.pulls.listReviews,
    { ...where, ...WITH_HTML, pull_number, per_page: 100 },
    ({ data }) => data.map((review) => toPost("Review", { ...review, created_at: review.submitted_at })),
  );
}

/**
 * Lists the comments of unresolved review threads, grouped by thread. The first of each thread has its diff hunk. A thread whose first
 * comment is in `askedIn` counts as unresolved, since a reply does not reopen it.
 */
export async function listUnresolved(
  client: RepoClient,
  pull_number: number,
  askedIn: number[],
): Promise<Post[]> {
  const { octokit, where } = client;
  const all = await octokit.paginate(octokit.pulls.listReviewComments, {
    ...where,
    ...WITH_HTML,
    pull_number,
    per_page: 100,
  });
  const resolved = all.length > 0 ? await resolvedRoots(client, pull_number) : new Set();
  return all
    .map((data) => ({ data, ...toInlineComment(data) }))
    .filter(({ rootId }) => !resolved.has(rootId) || askedIn.includes(rootId))
    .sort((a, b) => a.rootId - b.rootId || a.id - b.id)
    .map(({ data, ...comment }) => {
      const { id, rootId, body, diffHunk } = comment;
      return id === rootId
        ? { ...toPost(`Comment ${id} on ${describePlace(comment)}`, { ...data, body }), hunk: diffHunk }
        : toPost(`Reply ${id} to comment ${rootId}`, { ...data, body });
    });
}

/** The logins of all who have written on a thread. */
export async function listParticipants(
  client: RepoClient,
  { kind, number, author }: Thread,
): Promise<string[]> {
  // Each inline comment belongs to a review by the same author.
  const posts = await Promise.all([
    listComments(client, number),
    kind === "pull_request" ? listReviews(client, number) : [],
  ]);
  return [author, ...posts.flat().map((post) => post.author)].flatMap((each) => each?.login ?? []);
}

/** A comment in the Conversation tab of any of the repository's threads. */
export async function readComment(
  { octokit, where }: RepoClient,
  comment_id: number,
): Promise<Post | undefined> {
  const comment = (await unlessGone(octokit.issues.getComment({ ...where, ...WITH_HTML, comment_id })))?.data;
  return comment && isIn(where, comment)
    ? { ...toCommentPost(comment), what: `Linked comment ${comment_id}` }
    : undefined;
}

export async function readIssue(
  { octokit, where }: RepoClient,
  issue_number: number,
): Promise<Post | undefined> {
  const issue = (await unlessGone(octokit.issues.get({ ...where, ...WITH_HTML, issue_number })))?.data;
  return issue && isIn(where, issue) ? toIssuePost(`#${issue_number}`, issue) : undefined;
}

/** An issue's parent and its first sub-issues, as far as they are in this repository. */
export async function readRelatives({ octokit, where }: RepoClient, issue_number: number): Promise<Post[]> {
  const issue = { ...where, ...WITH_HTML, issue_number };
  const { parent_issue_url, sub_issues_summary } = (await unlessGone(octokit.issues.get(issue)))?.data ?? {};
  const [parent, children] = await Promise.all([
    parent_issue_url ? unlessRefused(octokit.issues.getParent(issue)) : undefined,
    sub_issues_summary?.total
      ? unlessRefused(octokit.issues.listSubIssues({ ...issue, per_page: MAX_SUB_ISSUES }))
      : undefined,
  ]);
  const relatives = [
    ...(parent ? [{ ...parent.data, what: "Parent issue" }] : []),
    ...(children?.data ?? []).map((child) => ({ ...child, what: `Sub-issue (${child.state})` })),
  ];
  return relatives
    .filter((relative) => isIn(where, relative))
    .map(({ what, ...relative }) => toIssuePost(`${what} #${relative.number}`, relative));
}

function toIssuePost(what: string, issue: Item & { title: string }): Post {
  return toPost(what, { ...issue, body: describeThread({ ...issue, body: issue.body ?? "" }) });
}

/** An issue's state, or what has become of it. */
export async function lookUpIssue({ octokit, where }: RepoClient, issue_number: number) {
  try {
    const { data } = await octokit.issues.get({ ...where, issue_number });
    return isIn(where, data) ? data : "transferred";
  } catch (error) {
    if (httpStatusOf(error) === 410) return "deleted";
    throw error;
  }
}

/** For a transferred issue, GitHub redirects to the other repository, whose contents must not be read. */
function isIn({ owner, repo }: RepoClient["where"], { html_url }: { html_url: string }): boolean {
  return new URL(html_url).pathname.toLowerCase().startsWith(`/${owner}/${repo}/`.toLowerCase());
}

/** An issue's title and body as one Markdown text. The title is plain text, so its markup is escaped. */
export function describeThread({ title, body }: { title: string; body: string }): string {
  return `${title.replace(/[<[`]/g, "\\$&")}\n\n${body}`.trim();
}

function toCommentPost(comment: Item): Post {
  const body = comment.body ?? "";
  const post = toPost("Comment", {
    ...comment,
    body: comment.user?.type === "Bot" ? body : withoutMailParts(body),
  });
  return { ...post, isHidden: Boolean(comment.minimized) };
}

function toPost(what: string, { user, body, body_html, created_at = "", updated_at = "" }: Item): Post {
  const changedAt = Date.parse(updated_at) || Number.POSITIVE_INFINITY;
  return {
    what,
    author: toAuthor(user),
    body: body ?? "",
    html: body_html ?? "",
    writtenAt: Date.parse(created_at) || 0,
    changedAt,
  };
}

/** The ids of the first comments of resolved threads. Only the GraphQL API tells which threads are resolved. */
async function resolvedRoots({ octokit, where }: RepoClient, number: number): Promise<Set<number>> {
  const roots = new Set<number>();
  for (let after: string | null = null; ; ) {
    const page: z.output<typeof threadsPage> = await graphql(
      octokit,
      "reviewThreads",
      { ...where, number, after },
      threadsPage,
    );
    const { pageInfo, nodes } = page;
    for (const { isResolved, comments } of nodes)
      if (isResolved) roots.add(comments.nodes[0]?.fullDatabaseId ?? 0);
    if (!pageInfo.hasNextPage) return roots;
    after = pageInfo.endCursor;
  }
}

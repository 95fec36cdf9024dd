// Reads what people wrote on an issue or pull request, for a run's context.

import { z } from "zod";
import type { Author } from "../run/thread.ts";
import type { RepoClient } from "./app.ts";
import { unlessGone } from "./errors.ts";
import { toInlineComment } from "./reviews.ts";
import { toAuthor } from "./trust.ts";

/** An issue, comment or review. `what` is its heading, and `changedAt` is at or after its last edit. */
export type Post = {
  what: string;
  author: Author;
  body: string;
  writtenAt: number;
  changedAt: number;
  hunk?: string;
};

type Item = {
  user: Parameters<typeof toAuthor>[0];
  body?: string | null;
  created_at?: string;
  updated_at?: string;
};

const RESOLVED_THREADS = `
  query ($owner: String!, $repo: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $repo) {
      pullRequest(number: $number) {
        reviewThreads(first: 100, after: $after) {
          pageInfo { hasNextPage endCursor }
          nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        }
      }
    }
  }`;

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
    { ...where, issue_number, per_page: 100 },
    ({ data }) => data.map((comment) => toPost("Comment", comment)),
  );
}

/** The REST API does not say when a review was edited, so `changedAt` is infinite for each. */
export function listReviews({ octokit, where }: RepoClient, pull_number: number): Promise<Post[]> {
  return octokit.paginate(octokit.pulls.listReviews, { ...where, pull_number, per_page: 100 }, ({ data }) =>
    data.map((review) => toPost("Review", { ...review, created_at: review.submitted_at })),
  );
}

/** Lists the comments of unresolved review threads, grouped by thread. The first of each thread has its diff hunk. */
export async function listUnresolved(client: RepoClient, pull_number: number): Promise<Post[]> {
  const { octokit, where } = client;
  const all = await octokit.paginate(octokit.pulls.listReviewComments, {
    ...where,
    pull_number,
    per_page: 100,
  });
  const resolved = all.length > 0 ? await resolvedRoots(client, pull_number) : new Set();
  return all
    .map((comment) => ({ comment, ...toInlineComment(comment) }))
    .filter(({ rootId }) => !resolved.has(rootId))
    .sort((a, b) => a.rootId - b.rootId || a.id - b.id)
    .map(({ comment, id, rootId, path, line, diffHunk }) =>
      id === rootId
        ? {
            ...toPost(`Comment ${id} on ${JSON.stringify(path)}${line ? `, line ${line}` : ""}`, comment),
            hunk: diffHunk,
          }
        : toPost(`Reply ${id} to comment ${rootId}`, comment),
    );
}

export async function readIssue(
  { octokit, where }: RepoClient,
  issue_number: number,
): Promise<Post | undefined> {
  const issue = (await unlessGone(octokit.issues.get({ ...where, issue_number })))?.data;
  // For a transferred issue, GitHub redirects to the other repository, whose contents must not be read.
  const isHere = issue?.html_url.toLowerCase().includes(`/${where.owner}/${where.repo}/`.toLowerCase());
  return issue && isHere
    ? toPost(`#${issue_number}`, { ...issue, body: describeThread({ ...issue, body: issue.body ?? "" }) })
    : undefined;
}

/** An issue's title and body as one Markdown text. The title is plain text, so its markup is escaped. */
export function describeThread({ title, body }: { title: string; body: string }): string {
  return `${title.replace(/[<[`]/g, "\\$&")}\n\n${body}`.trim();
}

function toPost(what: string, { user, body, created_at = "", updated_at = "" }: Item): Post {
  const changedAt = Date.parse(updated_at) || Number.POSITIVE_INFINITY;
  return {
    what,
    author: toAuthor(user),
    body: body ?? "",
    writtenAt: Date.parse(created_at) || 0,
    changedAt,
  };
}

/** The ids of the first comments of resolved threads. Only the GraphQL API tells which threads are resolved. */
async function resolvedRoots({ octokit, where }: RepoClient, number: number): Promise<Set<number>> {
  const roots = new Set<number>();
  for (let after: string | null = null; ; ) {
    const { pageInfo, nodes }: z.output<typeof threadsPage> = threadsPage.parse(
      await octokit.graphql(RESOLVED_THREADS, { ...where, number, after }),
    );
    for (const { isResolved, comments } of nodes)
      if (isResolved) roots.add(comments.nodes[0]?.fullDatabaseId ?? 0);
    if (!pageInfo.hasNextPage) return roots;
    after = pageInfo.endCursor;
  }
}

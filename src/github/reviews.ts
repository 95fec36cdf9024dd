import type { InlineComment, ReviewSummary } from "../store/trigger.ts";
import type { RepoClient } from "./app.ts";

export type Review = { summary?: ReviewSummary; comments: InlineComment[] };

type CommentData = {
  id: number;
  in_reply_to_id?: number | null;
  body: string;
  path: string;
  line?: number | null;
  original_line?: number | null;
  diff_hunk: string;
};

/** A review's deliveries bring one part each, in any order. This is the whole. */
export async function fetchReview(
  { octokit, where }: RepoClient,
  number: number,
  id: number,
): Promise<Review> {
  const pull = { ...where, pull_number: number };
  const [{ data }, all] = await Promise.all([
    octokit.pulls.getReview({ ...pull, review_id: id }),
    // The list of one review's comments leaves out their line numbers.
    octokit.paginate(octokit.pulls.listReviewComments, { ...pull, per_page: 100 }),
  ]);
  const comments = all.filter((comment) => comment.pull_request_review_id === id);
  return { summary: toSummary(data), comments: comments.map(toInlineComment) };
}

/** The state is in capitals in the API, and in lower case in webhooks. */
export function toSummary({ body, state }: { body?: string | null; state: string }): ReviewSummary {
  return { body: body ?? "", approves: state.toLowerCase() === "approved" };
}

export function toInlineComment(comment: CommentData): InlineComment {
  return {
    id: comment.id,
    rootId: comment.in_reply_to_id ?? comment.id,
    body: comment.body,
    path: comment.path,
    line: comment.line ?? comment.original_line ?? null,
    diffHunk: comment.diff_hunk,
  };
}

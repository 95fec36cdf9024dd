import { classify } from "../run/errors.ts";
import type { InlineComment } from "../run/thread.ts";
import type { ReviewSummary } from "../run/trigger.ts";
import { withoutMailParts } from "../text/mail.ts";
import type { RepoClient } from "./app.ts";
import { httpStatusOf, unlessGone } from "./errors.ts";
import { findMarked, toWritten, type Write, withMarker } from "./writes.ts";

const MAX_FIRST_COMMENTS = 20;

export type Review = { summary?: ReviewSummary; comments: InlineComment[] };

type CommentData = {
  id: number;
  in_reply_to_id?: number | null;
  body: string;
  path: string;
  line?: number | null;
  original_line?: number | null;
  start_line?: number | null;
  original_start_line?: number | null;
  side?: string | null;
  start_side?: string | null;
  subject_type?: string | null;
  commit_id?: string;
  original_commit_id?: string;
  diff_hunk: string;
};

/** Fetches a whole review. Webhooks deliver its summary and each comment separately, in any order. */
export async function fetchReview(
  { octokit, where }: RepoClient,
  number: number,
  id: number,
): Promise<Review> {
  const pull = { ...where, pull_number: number };
  const [{ data }, all] = await Promise.all([
    octokit.pulls.getReview({ ...pull, review_id: id }),
    // The endpoint for a single review's comments omits their line numbers.
    octokit.paginate(octokit.pulls.listReviewComments, { ...pull, per_page: 100 }),
  ]);
  const comments = all.filter((comment) => comment.pull_request_review_id === id);
  return { summary: toSummary(data), comments: comments.map(toInlineComment) };
}

/** `state` is upper case in the API, and lower case in webhooks. */
export function toSummary({ body, state }: { body?: string | null; state: string }): ReviewSummary {
  return { body: body ?? "", approves: state.toLowerCase() === "approved" };
}

export function toInlineComment(comment: CommentData): InlineComment {
  const { id, path, diff_hunk: diffHunk } = comment;
  const common = {
    id,
    rootId: comment.in_reply_to_id ?? id,
    body: withoutMailParts(comment.body),
    path,
    diffHunk,
  };
  // A comment on a whole file has the line 1.
  if (comment.subject_type === "file") return { ...common, line: null };

  // Once its lines have changed, a comment has only its original place.
  const isOutdated = !comment.line && Boolean(comment.original_line);
  return {
    ...common,
    line: comment.line ?? comment.original_line ?? null,
    startLine: (isOutdated ? comment.original_start_line : comment.start_line) ?? undefined,
    side: comment.side ?? undefined,
    startSide: comment.start_side ?? undefined,
    commit: isOutdated ? comment.original_commit_id : comment.commit_id,
    isOutdated: isOutdated || undefined,
  };
}

export type ReviewDraft = {
  body: string;
  comments: { path: string; line: number; start_line?: number; body: string }[];
};

/**
 * The write that posts a review, which neither approves nor requests changes. GitHub rejects a whole review if one
 * comment is outside the diff, so `plain` is a fallback with no inline comments.
 */
export function reviewWrite(
  client: RepoClient,
  { marker, number, commit }: { marker: string; number: number; commit: string },
  drafts: { inline: ReviewDraft; plain: ReviewDraft },
): Write {
  const { octokit, where } = client;
  const pull = { ...where, pull_number: number };
  const post = async ({ body, comments }: ReviewDraft) => {
    const placed = comments.map((comment) => ({
      ...comment,
      side: "RIGHT",
      start_side: comment.start_line ? "RIGHT" : undefined,
    }));
    const fields = { ...pull, commit_id: commit, body: withMarker(marker, body), comments: placed };
    return toWritten((await octokit.pulls.createReview({ ...fields, event: "COMMENT" })).data);
  };
  return {
    create: () =>
      post(drafts.inline).catch((error) => {
        if (httpStatusOf(error) !== 422 || classify(error) !== "fail" || drafts.inline.comments.length === 0)
          throw error;
        return post(drafts.plain);
      }),
    async find() {
      const found = await findMarked(
        client,
        marker,
        octokit.paginate.iterator(octokit.pulls.listReviews, { ...pull, per_page: 100 }),
      );
      return found && toWritten(found);
    },
  };
}

/** The first comments of the review threads that `replies` are in. */
export async function readFirstComments({ octokit, where }: RepoClient, replies: InlineComment[]) {
  const ids = [...new Set(replies.map(({ rootId }) => rootId))].slice(0, MAX_FIRST_COMMENTS);
  const read = (comment_id: number) => unlessGone(octokit.pulls.getReviewComment({ ...where, comment_id }));
  return (await Promise.all(ids.map(read))).flatMap((response) => response?.data ?? []);
}

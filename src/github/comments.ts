import type { RepoClient } from "./app.ts";
import type { Write } from "./writes.ts";
import { findMarked, marked, written } from "./writes.ts";

export type Message = { marker: string; number: number; body: string };

/** A comment on an issue, or on a pull request's main tab. */
export function comment(client: RepoClient, { marker, number, body }: Message): Write {
  const { octokit, where } = client;
  const thread = { ...where, issue_number: number };
  return {
    create: async () =>
      written((await octokit.issues.createComment({ ...thread, body: marked(marker, body) })).data),
    async find() {
      const pages = octokit.paginate.iterator(octokit.issues.listComments, { ...thread, per_page: 100 });
      const found = await findMarked(client, marker, pages);
      return found && written(found);
    },
  };
}

export async function editComment({ octokit, where }: RepoClient, id: number, { marker, body }: Message) {
  return octokit.issues.updateComment({ ...where, comment_id: id, body: marked(marker, body) });
}

/** A reply in the review thread that starts with the comment `rootId`. */
export function reviewReply(client: RepoClient, rootId: number, { marker, number, body }: Message): Write {
  const { octokit, where } = client;
  const pull = { ...where, pull_number: number };
  return {
    async create() {
      const reply = { ...pull, comment_id: rootId, body: marked(marker, body) };
      return written((await octokit.pulls.createReplyForReviewComment(reply)).data);
    },
    async find() {
      const pages = octokit.paginate.iterator(octokit.pulls.listReviewComments, { ...pull, per_page: 100 });
      const found = await findMarked(client, marker, pages);
      return found && written(found);
    },
  };
}

export async function editReply(
  { octokit, where }: RepoClient,
  id: number,
  { marker, body }: Message,
): Promise<void> {
  await octokit.pulls.updateReviewComment({ ...where, comment_id: id, body: marked(marker, body) });
}

/** What a reaction can go on. Without either id, that is the issue or pull request itself. */
export type Spot = { commentId?: number; inlineId?: number };

/** GitHub keeps one of each kind for each account, so this needs no marker. */
export async function showEyes(
  { octokit, where }: RepoClient,
  issue_number: number,
  { commentId, inlineId }: Spot,
): Promise<void> {
  const eyes = { ...where, content: "eyes" } as const;
  if (commentId) await octokit.reactions.createForIssueComment({ ...eyes, comment_id: commentId });
  else if (inlineId)
    await octokit.reactions.createForPullRequestReviewComment({ ...eyes, comment_id: inlineId });
  else await octokit.reactions.createForIssue({ ...eyes, issue_number });
}

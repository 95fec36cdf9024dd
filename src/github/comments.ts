import type { RepoClient } from "./app.ts";
import { findMarked, toWritten, type Write, withMarker } from "./writes.ts";

export type Message = { marker: string; number: number; body: string };

/** The write that comments on an issue, or in a pull request's Conversation tab. */
export function commentWrite(client: RepoClient, { marker, number, body }: Message): Write {
  const { octokit, where } = client;
  const thread = { ...where, issue_number: number };
  return {
    create: async () =>
      toWritten((await octokit.issues.createComment({ ...thread, body: withMarker(marker, body) })).data),
    async find() {
      const pages = octokit.paginate.iterator(octokit.issues.listComments, { ...thread, per_page: 100 });
      const found = await findMarked(client, marker, pages);
      return found && toWritten(found);
    },
  };
}

export async function editComment({ octokit, where }: RepoClient, id: number, { marker, body }: Message) {
  return octokit.issues.updateComment({ ...where, comment_id: id, body: withMarker(marker, body) });
}

/** The write that replies in the review thread whose first comment is `rootId`. */
export function reviewReplyWrite(
  client: RepoClient,
  rootId: number,
  { marker, number, body }: Message,
): Write {
  const { octokit, where } = client;
  const pull = { ...where, pull_number: number };
  return {
    async create() {
      const reply = { ...pull, comment_id: rootId, body: withMarker(marker, body) };
      return toWritten((await octokit.pulls.createReplyForReviewComment(reply)).data);
    },
    async find() {
      const pages = octokit.paginate.iterator(octokit.pulls.listReviewComments, { ...pull, per_page: 100 });
      const found = await findMarked(client, marker, pages);
      return found && toWritten(found);
    },
  };
}

export async function editReply(
  { octokit, where }: RepoClient,
  id: number,
  { marker, body }: Message,
): Promise<void> {
  await octokit.pulls.updateReviewComment({ ...where, comment_id: id, body: withMarker(marker, body) });
}

export function issueWrite(
  client: RepoClient,
  { marker, title, body }: { marker: string; title: string; body: string },
): Write {
  const { octokit, where } = client;
  return {
    create: async () =>
      toWritten((await octokit.issues.create({ ...where, title, body: withMarker(marker, body) })).data),
    async find() {
      const query = { ...where, creator: (await client.bot()).login, state: "all", per_page: 100 } as const;
      const found = await findMarked(
        client,
        marker,
        octokit.paginate.iterator(octokit.issues.listForRepo, query),
      );
      return found && toWritten(found);
    },
  };
}

/** What to react to: a comment, an inline review comment or, with neither id, the issue or pull request itself. */
export type ReactionTarget = { commentId?: number; inlineId?: number };

/** Adds the 👀 reaction. GitHub keeps one reaction of each kind for an account, so repeating this is harmless. */
export async function addEyesReaction(
  { octokit, where }: RepoClient,
  issue_number: number,
  { commentId, inlineId }: ReactionTarget,
): Promise<void> {
  const eyes = { ...where, content: "eyes" } as const;
  if (commentId) await octokit.reactions.createForIssueComment({ ...eyes, comment_id: commentId });
  else if (inlineId)
    await octokit.reactions.createForPullRequestReviewComment({ ...eyes, comment_id: inlineId });
  else await octokit.reactions.createForIssue({ ...eyes, issue_number });
}

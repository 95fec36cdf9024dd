import { messageOf } from "../host/errors.ts";
import type { PullRequest } from "../run/inputs.ts";
import type { Repo, Thread } from "../run/thread.ts";
import type { RepoClient } from "./app.ts";
import { httpStatusOf } from "./errors.ts";
import { toAuthor } from "./trust.ts";
import { findMarked, type Write, withMarker } from "./writes.ts";

type NewPullRequest = {
  marker: string;
  title: string;
  body: string;
  head: string;
  base: string;
  draft: boolean;
};

/** The write that opens a pull request. The `id` of its result is the pull request's number. */
export function pullRequestWrite(
  client: RepoClient,
  { marker, body, draft, ...fields }: NewPullRequest,
): Write {
  const { octokit, where } = client;
  const open = async (asDraft: boolean) => {
    const { data } = await octokit.pulls.create({
      ...where,
      ...fields,
      body: withMarker(marker, body),
      draft: asDraft,
    });
    return { id: data.number, url: data.html_url };
  };
  return {
    async create() {
      try {
        return await open(draft);
      } catch (error) {
        // Some GitHub plans do not allow drafts in private repositories.
        if (draft && httpStatusOf(error) === 422 && /draft/i.test(messageOf(error))) return open(false);
        throw error;
      }
    },
    async find() {
      const query = { ...where, head: `${where.owner}:${fields.head}`, state: "all", per_page: 100 } as const;
      const found = await findMarked(client, marker, octokit.paginate.iterator(octokit.pulls.list, query));
      return found && { id: found.number, url: found.html_url };
    },
  };
}

/** The open pull request that our bot made from `branch`, if there is one. */
export async function ownOpenPullRequest(
  client: RepoClient,
  branch: string,
): Promise<(PullRequest & { baseBranch: string }) | undefined> {
  const { octokit, where } = client;
  const { login } = await client.bot();
  const { data } = await octokit.pulls.list({ ...where, head: `${where.owner}:${branch}`, state: "open" });
  const own = data.find(({ user }) => user?.login === login);
  return own && { number: own.number, url: own.html_url, baseBranch: own.base.ref };
}

/** Fetches a pull request's current state. */
export async function readPullRequest({ octokit, where }: RepoClient, repo: Repo, number: number) {
  const { data } = await octokit.pulls.get({ ...where, pull_number: number });
  const { title, body, state, user } = data;
  const thread: Thread = {
    repo,
    kind: "pull_request",
    number,
    title,
    body: body ?? "",
    isOpen: state === "open",
    author: toAuthor(user),
  };
  return { thread, head: data.head.sha, base: data.base.ref, isDraft: data.draft ?? false };
}

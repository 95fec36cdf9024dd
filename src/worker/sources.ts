import { parseBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import { unlessGone } from "../github/errors.ts";
import { lookUpAccess, toAuthor } from "../github/trust.ts";
import type { Request, Source, Target } from "../store/run.ts";
import type { Author, Repo } from "../store/trigger.ts";

/** Who wrote each piece of text that a run is given. */
export async function sourcesOf(
  { actor, access, thread }: Request,
  target: Target,
  { client, repository }: { client: RepoClient; repository: Repo },
): Promise<Source[]> {
  const source = async (what: string, author: Author): Promise<Source> => {
    if (!author) return { what, author: "ghost", trust: "external" };
    if (author.isBot) return { what, author: author.login, trust: "bot" };
    const known = author.login === actor ? access : await lookUpAccess(client, repository, author.login);
    return { what, author: author.login, trust: known?.trust ?? "external" };
  };

  const sources = [
    { what: "the request", author: actor, trust: access.trust },
    await source(`#${thread.number}`, thread.author),
  ];

  // A familiar's pull request has the title of its issue, and a description that was written after reading it.
  const isOurs = thread.kind === "pull_request" && thread.author?.login === (await client.bot()).login;
  const issue_number = isOurs ? parseBranch(target.branch)?.issue : undefined;
  if (issue_number === undefined) return sources;
  const issue = await unlessGone(client.octokit.issues.get({ ...client.where, issue_number }));
  return [...sources, await source(`#${issue_number}`, toAuthor(issue?.data.user))];
}

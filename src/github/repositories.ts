import type { Mirror, Mirrors } from "../git/mirrors.ts";
import type { Repo, Thread } from "../store/trigger.ts";
import type { GitHubApp } from "./app.ts";

/** A repository as it is now: it may have been renamed since a request was made. */
export type Repository = Repo & { cloneUrl: string; defaultBranch: string };

/** Asks GitHub for a thread's repository, and brings its mirror up to date. */
export async function fetchRepository(
  { repo, kind, number }: Thread,
  { github, mirrors }: { github: GitHubApp; mirrors: Mirrors },
  signal?: AbortSignal,
): Promise<{ repository: Repository; mirror: Mirror }> {
  const { octokit, where } = github.client(repo);
  const { data } = await octokit.repos.get(where);
  if (data.id !== repo.id)
    throw new Error(`${repo.owner}/${repo.name} is now the name of another repository.`);
  const repository = {
    ...repo,
    owner: data.owner.login,
    name: data.name,
    cloneUrl: data.clone_url,
    defaultBranch: data.default_branch,
  };

  const mirror = await mirrors.sync({
    repoId: repo.id,
    remote: await github.remote(repo, repository.cloneUrl, "fetch"),
    defaultBranch: repository.defaultBranch,
    pullNumber: kind === "pull_request" ? number : undefined,
    signal,
  });
  return { repository, mirror };
}

import { branchName } from "../config/policy.ts";
import type { Mirror, Mirrors } from "../git/mirrors.ts";
import { PermanentError } from "../run/errors.ts";
import type { Repo } from "../run/thread.ts";
import type { GitHubApp, RepoClient } from "./app.ts";
import { unlessGone } from "./errors.ts";

/** A repository's current details. It may have been renamed since the request was made. */
export type Repository = Repo & { cloneUrl: string; defaultBranch: string };

/** A repository's API client, current details and mirror. */
export type RepoHandles = { client: RepoClient; repository: Repository; mirror: Mirror };

export async function lookUpRepository(github: GitHubApp, repo: Repo): Promise<Repository> {
  const { octokit, where } = github.client(repo);
  const { data } = await octokit.repos.get(where);
  if (data.id !== repo.id)
    throw new PermanentError(`${repo.owner}/${repo.name} is now the name of another repository.`);
  return {
    ...repo,
    owner: data.owner.login,
    name: data.name,
    isPrivate: data.private,
    cloneUrl: data.clone_url,
    defaultBranch: data.default_branch,
  };
}

/** GitHub also answers for a branch's former name, so the name is compared. */
export async function hasBranch({ octokit, where }: RepoClient, branch: string): Promise<boolean> {
  if (!branchName.safeParse(branch).success) return false;
  return (await unlessGone(octokit.repos.getBranch({ ...where, branch })))?.data.name === branch;
}

export async function defaultBranchTip(github: GitHubApp, repo: Repo): Promise<string> {
  const { octokit, where } = github.client(repo);
  const { defaultBranch } = await lookUpRepository(github, repo);
  return (await octokit.repos.getBranch({ ...where, branch: defaultBranch })).data.commit.sha;
}

/** Brings the mirror of a repository up to date. With `pullNumber`, that pull request's head is fetched too. */
export async function syncMirror(
  repository: Repository,
  pullNumber: number | undefined,
  { github, mirrors, signal }: { github: GitHubApp; mirrors: Mirrors; signal?: AbortSignal },
): Promise<Mirror> {
  return mirrors.sync({
    repoId: repository.id,
    remote: await github.remote(repository, repository.cloneUrl, "fetch"),
    defaultBranch: repository.defaultBranch,
    pullNumber,
    signal,
  });
}

/** Finds the repository that is now called `owner/name`, if the App is installed on it. */
export async function findRepository(github: GitHubApp, fullName: string): Promise<Repo | undefined> {
  const [, owner, name] = /^([\w.-]+)\/([\w.-]+)\/?$/.exec(fullName) ?? [];
  if (!owner || !name) throw new Error(`Expected OWNER/REPO, not ${fullName}.`);
  const installationId = await github.installationOf(owner);
  return installationId === undefined ? undefined : github.repositoryNamed(installationId, name);
}

export function notInstalled(name: string): Error {
  return new Error(
    `The App is not installed on ${name}. Check the name, and the installation's repository access.`,
  );
}

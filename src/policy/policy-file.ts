import { installationFile, policyBlock } from "../config/policy.ts";
import { checkSize, decodeText, FileError } from "../config/text-file.ts";
import { parseYaml } from "../config/yaml-file.ts";
import type { GitHubApp, RepoClient } from "../github/app.ts";
import { unlessGone } from "../github/errors.ts";
import type { Repo } from "../run/thread.ts";
import type { PolicyFile } from "./layers.ts";

/** The repository in each account that holds the installation's policy file. */
export const POLICY_REPOSITORY = ".github";

export const POLICY_PATHS = [".github/familiars.yml", ".github/familiars.yaml"];

export function isPolicyRepository(name: string): boolean {
  return name.toLowerCase() === POLICY_REPOSITORY;
}

/**
 * Reads a repository's `familiars.yml` at `ref`, by default on its default branch. Throws a `FileError` if it is
 * invalid.
 */
export async function readPolicyFile(
  { octokit, where }: RepoClient,
  ref?: string,
): Promise<PolicyFile | undefined> {
  const candidates = await Promise.all(
    POLICY_PATHS.map(async (path) => {
      const response = await unlessGone(octokit.repos.getContent({ ...where, path, ref }));
      return response ? [{ path, data: response.data }] : [];
    }),
  );
  const [found, duplicate] = candidates.flat();
  if (!found) return undefined;

  const { path, data } = found;
  const name = `${where.owner}/${where.repo}/${path}`;
  if (duplicate) throw FileError.about(name, `${duplicate.path} is there too; keep one of them`);
  if (Array.isArray(data) || data.type !== "file") throw FileError.about(name, "is not an ordinary file");
  checkSize(name, data.size);
  // GitHub omits the content of a large file, which must not be mistaken for an empty one.
  if (data.size > 0 && data.content === "") throw FileError.about(name, "is too large for GitHub to send");

  const schema = isPolicyRepository(where.repo) ? installationFile : policyBlock;
  return { name, content: parseYaml(schema, decodeText(name, Buffer.from(data.content, "base64")), name) };
}

/** An installation's admin is the owner of its account, or an admin of the repository that holds its policy. */
export async function isInstallationAdmin(github: GitHubApp, repo: Repo, username: string): Promise<boolean> {
  if (repo.owner === username) return true;
  const policyRepo = await github.repositoryNamed(repo.installationId, POLICY_REPOSITORY);
  if (!policyRepo) return false;
  const { octokit, where } = github.client(policyRepo);
  return (
    (await unlessGone(octokit.repos.getCollaboratorPermissionLevel({ ...where, username })))?.data
      .permission === "admin"
  );
}

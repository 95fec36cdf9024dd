import { FileError } from "../config/file-error.ts";
import { installationFile, policyBlock } from "../config/policy.ts";
import { checkSize, decodeText } from "../config/text-file.ts";
import { parseYaml } from "../config/yaml-file.ts";
import type { RepoClient } from "../github/app.ts";
import { unlessGone } from "../github/errors.ts";
import type { PolicyFile } from "./layers.ts";

/** The repository of an account that holds its installation's file. */
export const POLICY_REPOSITORY = ".github";

export const POLICY_PATHS = [".github/familiars.yml", ".github/familiars.yaml"];

export function isPolicyRepository(name: string): boolean {
  return name.toLowerCase() === POLICY_REPOSITORY;
}

/** A repository's `familiars.yml` at `ref`, or else on its default branch. What is wrong with it is a `FileError`. */
export async function readPolicyFile(
  { octokit, where }: RepoClient,
  ref?: string,
): Promise<PolicyFile | undefined> {
  const answers = await Promise.all(
    POLICY_PATHS.map(async (path) => {
      const answer = await unlessGone(octokit.repos.getContent({ ...where, path, ref }));
      return answer ? [{ path, data: answer.data }] : [];
    }),
  );
  const [found, twin] = answers.flat();
  if (!found) return undefined;

  const { path, data } = found;
  const name = `${where.owner}/${where.repo}/${path}`;
  if (twin) throw FileError.about(name, `${twin.path} is there too; keep one of them`);
  if (Array.isArray(data) || data.type !== "file") throw FileError.about(name, "is not an ordinary file");
  checkSize(name, data.size);
  // GitHub leaves out the content of a large file, which must not pass for an empty one.
  if (data.size > 0 && data.content === "") throw FileError.about(name, "is too large for GitHub to send");

  const schema = isPolicyRepository(where.repo) ? installationFile : policyBlock;
  return { name, content: parseYaml(schema, decodeText(name, Buffer.from(data.content, "base64")), name) };
}

import { type Access, FULL_ACCESS } from "../run/access.ts";
import type { Author, Repo } from "../run/thread.ts";
import type { RepoClient } from "./app.ts";
import { unlessGone } from "./errors.ts";

const OUTSIDER: Access = { trust: "external", needsAllow: "anyone" };

/**
 * Asks GitHub what access a user has, since a payload's `author_association` does not tell whether they can write.
 * Returns `undefined` for an actor that is not a user, such as Copilot.
 */
export async function lookUpAccess(
  { octokit, where }: RepoClient,
  repo: Repo,
  username: string,
): Promise<Access | undefined> {
  const response = await unlessGone(octokit.repos.getCollaboratorPermissionLevel({ ...where, username }));
  if (!response) return undefined;

  const { permission, role_name, user } = response.data;
  if (permission === "admin" || permission === "write") return { ...FULL_ACCESS, userId: user?.id };
  if (permission !== "read") return OUTSIDER;
  // A custom role that is based on triage has another name, so the permission is checked too.
  if (role_name === "triage" || user?.permissions?.triage)
    return { trust: "collaborator", needsAllow: "triage" };

  // On a public repository, everyone has `read`.
  const isCollaborator =
    repo.isPrivate || (await unlessGone(octokit.repos.checkCollaborator({ ...where, username })));
  return isCollaborator ? { trust: "collaborator", needsAllow: "anyone" } : OUTSIDER;
}

export function toAuthor(user: { login: string; type?: string } | null | undefined): Author {
  return user ? { login: user.login, isBot: user.type === "Bot" } : null;
}

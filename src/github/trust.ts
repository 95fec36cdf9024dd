import { type Access, FULL_ACCESS } from "../run/run.ts";
import type { Author, Repo } from "../run/trigger.ts";
import type { RepoClient } from "./app.ts";
import { unlessGone } from "./errors.ts";

const OUTSIDER: Access = { trust: "external", needsAllow: "anyone" };

/**
 * A payload's `author_association` says nothing about write access, so this asks GitHub. Actors that are not
 * users, such as Copilot, have no access at all.
 */
export async function lookUpAccess(
  { octokit, where }: RepoClient,
  repo: Repo,
  username: string,
): Promise<Access | undefined> {
  const answer = await unlessGone(octokit.repos.getCollaboratorPermissionLevel({ ...where, username }));
  if (!answer) return undefined;

  const { permission, role_name, user } = answer.data;
  if (permission === "admin" || permission === "write") return { ...FULL_ACCESS, userId: user?.id };
  if (permission !== "read") return OUTSIDER;
  // A custom role has a name of its own.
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

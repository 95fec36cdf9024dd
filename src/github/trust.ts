import type { Repo } from "../store/trigger.ts";
import type { RepoClient } from "./app.ts";
import { unlessGone } from "./errors.ts";

export type Trust = "maintainer" | "collaborator" | "external";

/** A payload's `author_association` says nothing about write access, so this asks GitHub. */
export async function lookUpTrust(
  { octokit, where }: RepoClient,
  repo: Repo,
  username: string,
): Promise<Trust> {
  // Actors that are not users, such as Copilot, give 404.
  const access = (await unlessGone(octokit.repos.getCollaboratorPermissionLevel({ ...where, username })))
    ?.data;
  if (access?.permission === "admin" || access?.permission === "write") return "maintainer";
  if (access?.permission !== "read") return "external";
  if (repo.isPrivate || access.role_name === "triage") return "collaborator";

  // On a public repository, everyone has `read`.
  const isCollaborator = await unlessGone(octokit.repos.checkCollaborator({ ...where, username }));
  return isCollaborator ? "collaborator" : "external";
}

import type { WebDeps } from "../../deps.ts";
import { findRepository } from "../../github/repositories.ts";
import { type Repo, repoName } from "../../run/thread.ts";
import type { Viewer } from "../viewer.ts";

export const NO_SUCH_REPOSITORY =
  "The App is not installed on that repository, or you have no write access to it.";

/** The first repository to which the viewer can write. The operator has none in particular. */
export function firstWritable(viewer: Viewer): string | undefined {
  const first = viewer.roles?.find(({ repo }) => viewer.mayOn("write", repo));
  return first && repoName(first.repo);
}

export async function findWritable(
  name: string,
  viewer: Viewer,
  { github }: WebDeps,
): Promise<Repo | undefined> {
  if (!viewer.roles) return /^[\w.-]+\/[\w.-]+$/.test(name) ? findRepository(github, name) : undefined;
  return viewer.roles
    .map(({ repo }) => repo)
    .find((repo) => repoName(repo).toLowerCase() === name.toLowerCase() && viewer.mayOn("write", repo));
}

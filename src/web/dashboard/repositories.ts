import type { WebDeps } from "../../deps.ts";
import { findRepository } from "../../github/repositories.ts";
import type { EffectivePolicy } from "../../policy/policies.ts";
import { type Repo, repoName } from "../../run/thread.ts";
import { type RepoNamespace, repoNamespace } from "../../store/memory-records.ts";
import { namesRepository, readRepositoryName } from "../../store/references.ts";
import type { Viewer } from "../viewer.ts";

export const NO_SUCH_REPOSITORY =
  "The App is not installed on that repository, or you have no write access to it.";

function writableOf(viewer: Viewer): Repo[] | undefined {
  return viewer.roles?.map(({ repo }) => repo).filter((repo) => viewer.mayOn("write", repo));
}

/** The first repository to which the viewer can write. The operator has none in particular. */
export function firstWritable(viewer: Viewer): string | undefined {
  const first = writableOf(viewer)?.[0];
  return first && repoName(first);
}

/** The ids and names of the repositories to which the viewer can write. The operator's are those that familiard knows. */
export async function writableNamespaces(viewer: Viewer, { store }: WebDeps): Promise<RepoNamespace[]> {
  return (
    writableOf(viewer)?.map(repoNamespace) ??
    (await store.memories.namespaces()).filter((namespace) => namespace.scope === "repo")
  );
}

/** A name without its owner will do, if only one repository has it. */
export async function findWritable(typed: string, viewer: Viewer, deps: WebDeps): Promise<Repo | undefined> {
  const [only, ...others] = (await writableNamespaces(viewer, deps)).filter(({ names }) =>
    namesRepository(typed, names[0]),
  );
  const name = readRepositoryName(only && others.length === 0 ? only.names[0] : typed);
  if (viewer.roles) return writableOf(viewer)?.find((repo) => repoName(repo).toLowerCase() === name);
  return /^[\w.-]+\/[\w.-]+$/.test(name) ? findRepository(deps.github, name) : undefined;
}

/** For a page that only remarks on a policy, and is still of use while that cannot be read. */
export async function policyInForce(
  { installationId, repoId, names }: RepoNamespace,
  { github, policies }: WebDeps,
): Promise<EffectivePolicy | undefined> {
  try {
    const repo = await github.repositoryNamed(installationId, names[0].replace(/.*\//, ""));
    return repo?.id === repoId ? await policies.of(repo) : undefined;
  } catch {
    return undefined;
  }
}

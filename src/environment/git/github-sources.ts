// The sources of a run on GitHub. A token goes only to the clone URL that GitHub's API gave for the run's repository,
// or for one of `read_repos`. An address from `.gitmodules` can choose among those, and is otherwise fetched as a guest.

import type { Policy } from "../../config/policy.ts";
import { fetchCommit } from "../../git/fetch-commit.ts";
import { LfsClient } from "../../git/lfs-client.ts";
import type { Mirrors } from "../../git/mirrors.ts";
import type { GitHubApp } from "../../github/app.ts";
import { type Repository, syncMirror } from "../../github/repositories.ts";
import { proxiedFetch } from "../../host/outbound.ts";
import { involvesOutsider } from "../../run/access.ts";
import { resolveAddress } from "./addresses.ts";
import { guestAccess, guestRefusal } from "./guest-access.ts";
import { grantedRepos, type Reader } from "./read-repos.ts";
import type { Source, Sources } from "./sources.ts";

/** `mirror` is the path of the run's own mirror. */
type Run = Reader & { mirror: string; policy: Policy; operatorHosts: string[]; signal?: AbortSignal };

export async function githubSources(
  run: Run,
  { github, mirrors }: { github: GitHubApp; mirrors: Mirrors },
): Promise<Sources> {
  const { repository, policy, signal } = run;
  const { site } = github;
  const allowlist = { hosts: policy["network.setup"], operators: run.operatorHosts };
  const { granted, notes } = await grantedRepos(policy.read_repos, run, github);

  const locateFrom =
    (parent: string): Source["locate"] =>
    async (submodule) => {
      const address = resolveAddress(submodule.address, parent, site);
      if (address.kind === "refused") return { refusal: address.reason };
      const { url, fullName } = address;
      const known = [repository, ...granted].find((each) => fullNameOf(each).toLowerCase() === fullName);
      if (known) return installed(known);

      const hint = fullName?.startsWith(`${repository.owner.toLowerCase()}/`) ? NEEDS_READ_REPOS : "";
      const refusal = await guestRefusal(url, allowlist);
      if (refusal) return { refusal: refusal + hint };
      return { id: url.href, ...guestAccess(url, allowlist, hint), locate: locateFrom(url.href) };
    };

  const installed = (repo: Repository): Source => {
    const remote = () => github.remote(repo, repo.cloneUrl, "fetch");
    return {
      id: `repository ${repo.id}`,
      locate: locateFrom(repo.cloneUrl),
      async fetchCommit(cwd, commit, signal) {
        const from = repo === repository ? { path: run.mirror } : { remote: await remote() };
        await fetchCommit(commit, from, { cwd, signal });
      },
      async *downloads(objects, signal) {
        yield* new LfsClient({ ...(await remote()), fetch: proxiedFetch, signal }).downloads(objects);
      },
    };
  };

  const readable = await Promise.all(
    granted.map(async (repo) => {
      const { path } = await syncMirror(repo, undefined, { github, mirrors, signal });
      return { fullName: fullNameOf(repo), mirror: path, site };
    }),
  );
  return {
    own: installed(repository),
    readable,
    notes,
    key: JSON.stringify([granted.map(({ id }) => id).sort(), allowlist]),
    cache: mirrors.linkedContentOf(repository.id),
    involvesOutsider: involvesOutsider(run),
  };
}

const NEEDS_READ_REPOS = ". If it is private, it must be in `read_repos`";

function fullNameOf({ owner, name }: Repository): string {
  return `${owner}/${name}`;
}

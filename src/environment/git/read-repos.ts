// Which of the policy's `read_repos` a run gets.

import type { GitHubApp } from "../../github/app.ts";
import { lookUpRepository, type Repository } from "../../github/repositories.ts";
import { involvesOutsider, type Trust } from "../../run/access.ts";

export type Reader = { repository: Repository; trust: Trust; isFork: boolean };

/**
 * The repositories that the run may read, and a note if any is left out. The note names none, since the list comes from files
 * that the thread's readers may not see.
 */
export async function grantedRepos(
  names: string[],
  reader: Reader,
  github: GitHubApp,
): Promise<{ granted: Repository[]; notes: string[] }> {
  const { repository: own } = reader;
  if (names.length === 0) return { granted: [], notes: [] };
  if (involvesOutsider(reader))
    return {
      granted: [],
      notes: ["`read_repos` is withheld from an outsider's run, and on a fork's pull request."],
    };

  const found = await Promise.all(
    names.map(async (written) => {
      const [name = "", owner = own.owner] = written.split("/").reverse();
      const isSameOwner = owner.toLowerCase() === own.owner.toLowerCase();
      const repo = isSameOwner ? await github.repositoryNamed(own.installationId, name) : undefined;
      const isGranted = repo !== undefined && (own.isPrivate || !repo.isPrivate);
      return isGranted ? await lookUpRepository(github, repo) : undefined;
    }),
  );
  const refused = found.filter((repo) => !repo).length;
  const rule = `The App must be installed on each${own.isPrivate ? "" : ", and a public repository gets only public ones"}.`;
  const granted = new Map(found.flatMap((repo) => (repo && repo.id !== own.id ? [[repo.id, repo]] : [])));
  return {
    granted: [...granted.values()],
    notes: refused > 0 ? [`Left out of \`read_repos\`: ${refused} of ${names.length}. ${rule}`] : [],
  };
}

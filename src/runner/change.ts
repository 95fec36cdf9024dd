import { tryGit } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import { Quarantine } from "../git/quarantine.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Candidate } from "../run/checkpoint.ts";
import type { Scope } from "./scope.ts";

export type Change = Awaited<ReturnType<typeof openChange>>;

/** Unpacks a candidate on the host, and finds what it changes. On a familiar's own pull request, that is the whole of it. */
export async function openChange({ job: { commits }, host }: Scope, candidate: Candidate) {
  const bundle = await host.fetchBundle(candidate);
  await using resources = new AsyncDisposableStack();
  const folder = resources.use(await scratchFolder(host.dirs.folder));
  const work = await Quarantine.receive({ bundle, mirror: host.source, folder: folder.path });
  const { cwd, head } = work;
  const mergeBase =
    commits.pullRequestBase && (await tryGit(["merge-base", commits.pullRequestBase, head], { cwd })).stdout;
  const base =
    mergeBase ||
    (commits.mayChangeBase ? await work.forkPoint(commits.start) : await work.patchBase(commits.start));
  return transferResources(resources, { work, base, paths: await changedPaths(cwd, base, head) });
}

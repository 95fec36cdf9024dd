import { tryGit } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import { Quarantine } from "../git/quarantine.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Candidate } from "../run/checkpoint.ts";
import type { Scope } from "./scope.ts";

export type Change = Awaited<ReturnType<typeof openChange>>;

/**
 * Unpacks a candidate on the host, and finds what it changes: on a pull request, together with that one's earlier commits.
 * Without a candidate, the change is only those. What is found here decides what is run, so no sandbox's git is asked.
 */
export async function openChange({ job: { commits }, host }: Scope, candidate: Candidate | null) {
  const bundle = candidate ? await host.fetchBundle(candidate) : undefined;
  await using resources = new AsyncDisposableStack();
  const place = { mirror: host.source, folder: resources.use(await scratchFolder(host.dirs.folder)).path };
  const work = await (bundle
    ? Quarantine.receive({ bundle, ...place })
    : Quarantine.at({ head: commits.start, ...place }));
  const { cwd, head } = work;
  const mergeBase =
    commits.pullRequestBase && (await tryGit(["merge-base", commits.pullRequestBase, head], { cwd })).stdout;
  const base =
    mergeBase ||
    (commits.mayChangeBase ? await work.forkPoint(commits.start) : await work.patchBase(commits.start));
  return transferResources(resources, { work, bundle, base, paths: await changedPaths(cwd, base, head) });
}

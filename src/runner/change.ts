import { tryGit } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import { Quarantine } from "../git/quarantine.ts";
import { AsyncDisposableStack, handOver } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Job } from "./job.ts";

export type Change = Awaited<ReturnType<typeof openChange>>;

/** Unpacks a draft on the host, and finds what it changes. On a familiar's own pull request, that is the whole of it. */
export async function openChange({ checkout, dirs }: Job, bundle: string) {
  await using resources = new AsyncDisposableStack();
  const folder = resources.use(await scratchFolder(dirs.folder));
  const work = await Quarantine.receive({ bundle, mirror: checkout.source, folder: folder.path });
  const { cwd, head } = work;
  const mergeBase =
    checkout.pullRequestBase &&
    (await tryGit(["merge-base", checkout.pullRequestBase, head], { cwd })).stdout;
  const base =
    mergeBase ||
    (checkout.mayChangeBase ? await work.forkPoint(checkout.start) : await work.patchBase(checkout.start));
  return handOver(resources, { work, base, paths: await changedPaths(cwd, base, head) });
}

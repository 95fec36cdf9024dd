import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { git } from "../../git/git.ts";
import { planLfsConversion } from "../../git/lfs-conversion.ts";
import { objectPath } from "../../git/lfs-pointers.ts";
import { type LocalRepository, lfsFolderOf } from "../../git/local-repository.ts";
import type { Quarantine } from "../../git/quarantine.ts";
import { rewriteCommits } from "../../git/rewrite-commits.ts";
import { hasCode } from "../../host/errors.ts";

/** Turns the work's new LFS files into pointers, and puts their objects where the person's `git lfs` looks for them. */
export async function storeLfsFilesLocally(
  work: Quarantine,
  { root, source, head }: LocalRepository,
): Promise<void> {
  const lfs = await planLfsConversion({ cwd: work.cwd, start: head, head: work.head });
  if (!lfs) return;

  const folder = await lfsFolderOf(root);
  for (const { object } of lfs.files) {
    const contents = await lfs.read(object);
    if (!contents) continue;
    const path = objectPath(folder, object);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, contents, { flag: "wx" }).catch((error) => {
      if (!hasCode(error, "EEXIST")) throw error;
    });
  }
  const published = (await git(["rev-parse", "--branches"], { cwd: source })).split("\n");
  const { convertTree } = lfs;
  work.head = await rewriteCommits(work.cwd, work.head, {
    reword: (message) => message,
    published,
    convertTree,
  });
}

import { mkdir, mkdtemp, readdir, realpath } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { releasedBy } from "./disposal.ts";
import { hasCode } from "./errors.ts";
import { runProgram } from "./programs.ts";

/**
 * Creates a private temporary folder in `parent`, which is removed on disposal. Its name has the id of the owning
 * process.
 */
export async function scratchFolder(parent: string) {
  await mkdir(parent, { recursive: true, mode: 0o700 });
  const path = await realpath(await mkdtemp(join(parent, `familiard-${process.pid}-`)));
  return releasedBy({ path }, () => removeTree(path));
}

/** Removes the scratch folders of processes that died. Call it before this process makes any. */
export async function sweepScratchFolders(parent: string): Promise<void> {
  await mkdir(parent, { recursive: true, mode: 0o700 });
  for (const name of await readdir(parent)) {
    const owner = Number(/^familiard-(\d+)-/.exec(name)?.[1]);
    if (owner === process.pid || (owner > 0 && !isAlive(owner))) await removeTree(join(parent, name));
  }
}

export function isWithin(path: string, folder: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}

/**
 * Unlike `fs.rm`, this copes with the read-only folders and very deep paths that builds leave. It does not follow
 * symbolic links.
 */
export async function removeTree(path: string): Promise<void> {
  const firstTry = await runProgram("rm", ["-rf", path]);
  if (!firstTry.failed) return;
  await runProgram("chmod", ["-R", "u+rwX", path]);
  await runProgram("rm", ["-rf", path]);
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, "ESRCH");
  }
}

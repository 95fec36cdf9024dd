// Gives a sandbox files of the host's, in a folder that it can only read, at the cost of a hard link each.

import { chmod, copyFile, link, mkdir, readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hasCode } from "./errors.ts";

/** Links a file, or copies it where the file system cannot. A file that is at `to` already stays. */
export async function linkFile(from: string, to: string): Promise<void> {
  await makeReadableFolder(dirname(to));
  await link(from, to).catch((error) => (hasCode(error, "EEXIST") ? undefined : copyFile(from, to)));
}

/** Links all that is in a folder, but for the files and folders whose names `skip` matches. */
export async function linkTree(from: string, to: string, skip: RegExp): Promise<void> {
  await makeReadableFolder(to);
  const entries = (await readdir(from, { withFileTypes: true })).filter(({ name }) => !skip.test(name));
  await Promise.all(
    entries.map((entry) => {
      const [source, target] = [join(from, entry.name), join(to, entry.name)];
      return entry.isDirectory() ? linkTree(source, target, skip) : linkFile(source, target);
    }),
  );
}

export async function sizeOfTree(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true });
  const sizes = await Promise.all(names.map(async (name) => (await stat(join(folder, name))).size));
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** Creates a folder that all users can read, whatever the umask, since the sandbox may run as another user. */
export async function makeReadableFolder(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true });
  for (let made = path; first && made.length >= first.length; made = dirname(made)) await chmod(made, 0o755);
}

import { join } from "node:path";
import { git } from "./git.ts";
import type { Quarantine } from "./quarantine.ts";
import { listTree } from "./trees.ts";

const NO_OBJECT = "0".repeat(40);
const AUTHOR = "familiard <proof@familiard.invalid> 1 +0000";

/** Writes a bundle of the work and one more commit, which it returns. That gives each of `files` its text, or else takes it from `base`. */
export async function bundleOverlay(
  { cwd, head, prerequisites }: Quarantine,
  base: string,
  files: Map<string, string | undefined>,
  bundle: string,
): Promise<string> {
  const entriesOf = async (commit: string) =>
    new Map((await listTree(cwd, commit)).map((entry) => [entry.path, entry]));
  const [inBase, inWork] = await Promise.all([entriesOf(base), entriesOf(head)]);
  const entries: string[] = [];
  for (const [path, input] of files) {
    const { mode = "0", id = NO_OBJECT } = (input === undefined ? inBase : inWork).get(path) ?? {};
    const blob = input === undefined ? id : await git(["hash-object", "-w", "--stdin"], { cwd, input });
    entries.push(`${mode} ${blob}\t${path}\0`);
  }
  const options = { cwd, env: { GIT_INDEX_FILE: join(cwd, "overlay.index") } };
  await git(["read-tree", head], options);
  await git(["update-index", "-z", "--index-info"], { ...options, input: entries.join("") });
  const tree = await git(["write-tree"], options);

  const input = `tree ${tree}\nparent ${head}\nauthor ${AUTHOR}\ncommitter ${AUTHOR}\n\nUndo a part of the change\n`;
  const commit = await git(["hash-object", "-t", "commit", "-w", "--stdin"], { cwd, input });
  await git(["update-ref", "--no-deref", "HEAD", commit], { cwd });
  await git(["bundle", "create", "--quiet", bundle, "HEAD", "--not", ...prerequisites], { cwd });
  return commit;
}

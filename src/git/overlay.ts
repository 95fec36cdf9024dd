import { join } from "node:path";
import { git } from "./git.ts";
import type { Quarantine } from "./quarantine.ts";
import { listTree } from "./trees.ts";

const NO_OBJECT = "0".repeat(40);
const AUTHOR = "familiard <proof@familiard.invalid> 1 +0000";

/** Writes a bundle of one commit: `base`, with `paths` as the work has them. */
export async function bundleOverlay(
  { cwd, head }: Quarantine,
  base: string,
  paths: string[],
  bundle: string,
): Promise<void> {
  const inWork = new Map(
    (paths.length > 0 ? await listTree(cwd, head) : []).map((entry) => [entry.path, entry]),
  );
  const entries = paths.map((path) => {
    const { mode = "0", id = NO_OBJECT } = inWork.get(path) ?? {};
    return `${mode} ${id}\t${path}\0`;
  });
  const options = { cwd, env: { GIT_INDEX_FILE: join(cwd, "overlay.index") } };
  await git(["read-tree", base], options);
  await git(["update-index", "-z", "--index-info"], { ...options, input: entries.join("") });
  const tree = await git(["write-tree"], options);

  const input = `tree ${tree}\nparent ${base}\nauthor ${AUTHOR}\ncommitter ${AUTHOR}\n\nTry the tests\n`;
  const commit = await git(["hash-object", "-t", "commit", "-w", "--stdin"], { cwd, input });
  await git(["update-ref", "--no-deref", "HEAD", commit], { cwd });
  await git(["bundle", "create", "--quiet", bundle, "HEAD", `^${base}`], { cwd });
}

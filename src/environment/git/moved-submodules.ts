import { Quarantine } from "../../git/quarantine.ts";
import { listTree, SUBMODULE_MODE } from "../../git/trees.ts";
import { scratchFolder } from "../../host/folders.ts";
import { type GitDependencies, linkedContentOf } from "./dependencies.ts";

type Checkout = { source: string; start: string; mainline: string; dependencies: GitDependencies };

/** The path of a submodule that a bundle's work moves to a commit which the host has not fetched, if there is one. */
export async function findMovedSubmodule(
  bundle: string,
  checkout: Checkout,
  scratch: string,
): Promise<string | undefined> {
  const linked = linkedContentOf(checkout);
  const known = new Set(linked.flatMap(({ declared }) => declared.map(({ commit }) => commit)));
  const paths = linked.flatMap(({ declared }) => declared.map(({ path }) => path));
  if (paths.length === 0) return undefined;

  await using folder = await scratchFolder(scratch);
  const { cwd, head } = await Quarantine.receive({ bundle, mirror: checkout.source, folder: folder.path });
  return (await listTree(cwd, head, paths)).find(({ mode, id }) => mode === SUBMODULE_MODE && !known.has(id))
    ?.path;
}

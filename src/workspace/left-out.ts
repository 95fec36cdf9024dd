// Chooses which of the files that are in no commit are worth naming.

import { isCache } from "./caches.ts";

const PATHS_NAMED = 10;
const MAX_ROOTS = 10_000;

/** More changed files than this in one ignored folder are named by that folder. */
const FILES_NAMED = 20;
/** So many files in such a folder are a build's output or an install, and no work. */
const OUTPUT_FOLDER =
  /(^|\/)(\.[^/]*|_?build|dist|out|target|bin|obj|coverage|htmlcov|node_modules|vendor|v?env)\/$/;

/** Takes the lines of the script `left_out`: each is an ignored folder or file, a tab, and a changed file's path within that. */
export class LeftOut {
  readonly #byRoot = new Map<string, string[]>();

  add(line: string): void {
    const [root = "", within = ""] = line.replace(/^\.\//, "").split("\t");
    const paths = this.#byRoot.get(root) ?? [];
    if (paths.length > FILES_NAMED || this.#byRoot.size >= MAX_ROOTS) return;
    const path = within ? `${root.replace(/\/$/, "")}/${within}` : root;
    if (!isCache(path)) this.#byRoot.set(root, [...paths, path]);
  }

  get paths(): string[] {
    const named = [...this.#byRoot].flatMap(([root, paths]) => {
      if (paths.length <= FILES_NAMED) return paths;
      return OUTPUT_FOLDER.test(root) ? [] : root;
    });
    // What was written by hand comes before what a build may have made.
    const isOutput = (path: string) => Number(OUTPUT_FOLDER.test(path.replace(/(?<=\/).*/, "")));
    return [...new Set(named)].sort((a, b) => isOutput(a) - isOutput(b)).slice(0, PATHS_NAMED);
  }
}

// Finds what a checkout of a commit needs besides the commit: its submodules and its LFS objects.

import { rm } from "node:fs/promises";
import { join } from "node:path";
import { tryGit } from "./git.ts";
import { type LfsFile, lfsFilesAmong } from "./lfs-pointers.ts";
import { findFiles, listTree, readObjects, SUBMODULE_MODE } from "./trees.ts";

/** `address` is the repository's own text. It is missing if `.gitmodules` has none, or cannot be read. */
export type Submodule = { path: string; commit: string; address?: string };

/** `converts` is for attributes that convert a file whatever it holds, which `text=auto` does not. */
type Features = { hasSubmodules: boolean; converts: boolean; hasLfs: boolean };

type Survey = Features & { submodules: Submodule[]; lfsFiles: LfsFile[] };

const ALWAYS_CONVERTS = /\s(text|crlf(=input)?|ident)(\s|$)/;

/** A cheap first look: it reads no file unless the commit has a `.gitattributes`. */
export async function featuresOf(cwd: string, commit: string): Promise<Features> {
  const found = await findFiles(cwd, commit, [".gitmodules", "**/.gitattributes"]);
  const files = found.filter(({ mode }) => mode.startsWith("100"));
  const attributes = files.filter(({ path }) => path !== ".gitmodules").map(({ id }) => id);
  const lines = (await readObjects(cwd, attributes)).flatMap((text) => String(text).split("\n"));
  return {
    hasSubmodules: attributes.length < files.length,
    converts: lines.some(
      (line) => ALWAYS_CONVERTS.test(line) || (line.includes("eol=") && !line.includes("text=auto")),
    ),
    hasLfs: lines.some((line) => line.includes("filter=lfs")),
  };
}

/** `scratch` is a folder for a temporary file. */
export async function survey(
  cwd: string,
  commit: string,
  scratch: string,
  signal: AbortSignal,
): Promise<Survey> {
  signal.throwIfAborted();
  const features = await featuresOf(cwd, commit);
  const { hasSubmodules, hasLfs } = features;
  if (!hasSubmodules && !hasLfs) return { ...features, submodules: [], lfsFiles: [] };

  const [tree, declared] = await Promise.all([
    listTree(cwd, commit),
    hasSubmodules ? readGitmodules(cwd, commit) : undefined,
  ]);
  const submodules = tree.flatMap(({ mode, id, path }) => {
    const settings = declared?.get(path);
    // `git submodule update` skips such a submodule too.
    const isWanted = mode === SUBMODULE_MODE && settings?.get("update") !== "none";
    return isWanted ? { path, commit: id, address: settings?.get("url") } : [];
  });
  if (!hasLfs) return { ...features, submodules, lfsFiles: [] };

  const index = join(scratch, `${crypto.randomUUID()}.index`);
  try {
    return { ...features, submodules, lfsFiles: await lfsFilesAmong(tree, { cwd, commit, index }) };
  } finally {
    await rm(index, { force: true });
  }
}

/** Each submodule's settings, by its path. */
async function readGitmodules(
  cwd: string,
  commit: string,
): Promise<Map<string | undefined, Map<string, string>>> {
  const args = ["config", "--no-includes", "--null", "--list", "--blob", `${commit}:.gitmodules`];
  const { stdout } = await tryGit(args, { cwd });
  const byName = new Map<string, Map<string, string>>();
  for (const entry of stdout.split("\0")) {
    const [, name, key = "", value = ""] = /^submodule\.([^\n]+)\.(\w+)\n(.*)$/s.exec(entry) ?? [];
    if (name) byName.set(name, (byName.get(name) ?? new Map()).set(key, value));
  }
  return new Map([...byName.values()].map((settings) => [settings.get("path"), settings]));
}

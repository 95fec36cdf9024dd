import { commitOf } from "../../src/simulator/github/git-storage.ts";

export const LFS_ATTRIBUTES = "*.csv filter=lfs diff=lfs merge=lfs -text\n";

/** The files for submodules, from `{ path: [address, repository or commit] }`. */
export async function submodules(wanted) {
  const files = { ".gitmodules": "" };
  for (const [path, [address, target]] of Object.entries(wanted)) {
    files[".gitmodules"] += `[submodule "${path}"]\npath = ${path}\nurl = ${address}\n`;
    files[path] = { mode: "160000", content: target.gitDir ? await commitOf(target, "HEAD") : target };
  }
  return files;
}

export function addLibrary(github, name, files, fields) {
  return github.addRepository({ owner: "acme", name, roles: {}, files, ...fields });
}

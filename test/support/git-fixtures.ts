import { execa } from "execa";
import { commitOf } from "../../src/simulator/github/git-storage.ts";
import { testFolder, writeFiles } from "./folders.ts";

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

export const gitIn = (cwd, ...args) =>
  execa("git", ["-c", "user.name=A", "-c", "user.email=a@b.c", ...args], { cwd });

/** A working tree with one commit, on `main`. */
export async function newRepository(files) {
  const folder = await testFolder();
  await gitIn(folder, "init", "--quiet", "--initial-branch=main");
  await commitAll(folder, files);
  return folder;
}

export async function commitAll(folder, files) {
  await writeFiles(folder, files);
  await gitIn(folder, "add", "--all");
  await gitIn(folder, "commit", "--quiet", "--message=Update");
}

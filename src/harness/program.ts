// Finds a harness's program on the host, and the files that it needs in order to run in a sandbox.

import { createReadStream, existsSync } from "node:fs";
import { readFile, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { execa } from "execa";
import which from "which";
import { z } from "zod";
import { isWithin } from "../host/folders.ts";

const versionsByName = z.record(z.string(), z.string()).default({});
const manifest = z.object({
  dependencies: versionsByName,
  optionalDependencies: versionsByName,
  peerDependencies: versionsByName,
});

const SYSTEM_LIBRARY = /^(\/usr)?\/lib(32|64|x32)?\//;

/**
 * Returns a program's path in the sandbox, and the paths to mount for it. `mounted` are those that the sandbox has
 * anyway.
 */
export async function locateProgram(
  name: string,
  mounted: string[],
): Promise<{ path: string; mounts: string[] } | undefined> {
  const found = await which(name, { nothrow: true });
  if (!found) return undefined;
  if ((await realpath(found)) === process.execPath) return { path: "node", mounts: [] };

  // Twice, because a version manager's shim can point to a package manager's shim.
  const real = await realpath(await resolveShim(await resolveShim(found)));
  // Keep a symbolic link if possible: some programs depend on the name or path by which they were started.
  const isMounted = (path: string) => mounted.some((folder) => isWithin(path, folder));
  const path = isMounted(found) && isMounted(real) && real === (await realpath(found)) ? found : real;

  const npmPackage = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(real)?.[0];
  return {
    path,
    mounts: npmPackage ? [...(await withDependencies(npmPackage))] : [real, ...(await librariesOf(real))],
  };
}

/**
 * Returns the program behind a shim of pnpm, mise, Volta, asdf, or pyenv and its kin. The shim itself would need its
 * manager and the user's home folder.
 */
async function resolveShim(path: string): Promise<string> {
  const real = await realpath(path);
  const start = await startOf(real);
  const script = start.startsWith("#!") ? start : "";

  const pnpm = /^\s*exec .*"\$basedir\/([^"]+)" +"\$@"/m.exec(script)?.[1];
  if (pnpm) return resolve(dirname(real), pnpm);

  const linked = /^(mise|volta)(-shim)?$/.exec(basename(real)) && real.replace(/-shim$/, "");
  const manager = linked || /^exec "?([^"\n]*\b(?:asdf|(?:nod|py|rb|go|j)env))"? exec /m.exec(script)?.[1];
  if (!manager || basename(manager) === basename(path)) return path;
  // Without the folder that its shim names, pyenv looks in the home folder, which may not be where it is.
  const [, variable, root] = /^export (\w+_ROOT)="(.*)"$/m.exec(script) ?? [];
  const ask = (...args: string[]) =>
    execa(manager, [...args, basename(path)], { env: variable ? { [variable]: root } : {} });
  // pyenv and its kin have shims for inactive versions too, such as `python3.12`. `whence` lists those, oldest first.
  const { stdout } = await ask("which").catch((error) => {
    if (!manager.endsWith("env")) throw error;
    return ask("whence", "--path");
  });
  return stdout.trim().split("\n").at(-1) ?? path;
}

/** The first few kilobytes of a program, which show whether it is a script, and for which interpreter. */
export async function startOf(program: string): Promise<string> {
  return (await buffer(createReadStream(program, { end: 8192 }))).toString();
}

/** The shared libraries outside the system's folders, which a program from Nix, conda or Homebrew has. */
async function librariesOf(program: string): Promise<string[]> {
  const { stdout = "" } = await execa("ldd", [program], { reject: false });
  return (stdout.match(/\/\S+(?= \(0x)/g) ?? [])
    .map((path) => resolve(path))
    .filter((path) => !SYSTEM_LIBRARY.test(path));
}

/** An npm package's folder and those of its transitive dependencies, which npm often installs beside it. */
async function withDependencies(folder: string, found = new Set<string>()): Promise<Set<string>> {
  if (found.has(folder)) return found;
  found.add(folder);
  // pnpm gives each package a folder that holds it and links to its dependencies.
  const links = /^.*\/\.pnpm\/[^/]+\/node_modules/.exec(folder)?.[0];
  if (links) found.add(links);

  const dependencies = manifest.parse(JSON.parse(await readFile(join(folder, "package.json"), "utf8")));
  for (const name of Object.values(dependencies).flatMap(Object.keys)) {
    const installed = findInstalled(name, folder);
    if (installed) await withDependencies(links ? await realpath(installed) : installed, found);
  }
  return found;
}

function findInstalled(name: string, from: string): string | undefined {
  const candidate = join(from, basename(from) === "node_modules" ? "" : "node_modules", name);
  if (existsSync(join(candidate, "package.json"))) return candidate;
  return dirname(from) === from ? undefined : findInstalled(name, dirname(from));
}

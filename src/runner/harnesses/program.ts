import { existsSync } from "node:fs";
import { readFile, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import which from "which";
import { z } from "zod";
import { isWithin } from "../../host/folders.ts";

const names = z.record(z.string(), z.string()).default({});
const manifest = z.object({ dependencies: names, optionalDependencies: names });

/** A program's path in the sandbox, and what must be mounted for it besides `shown`. */
export async function locateProgram(
  name: string,
  shown: string[],
): Promise<{ path: string; mounts: string[] } | undefined> {
  const found = await which(name, { nothrow: true });
  if (!found) return undefined;

  const real = await realpath(found);
  // Keep a link where we can: some programs look at the name or place that they were started from.
  const isShown = (path: string) => shown.some((folder) => isWithin(path, folder));
  const path = isShown(found) && isShown(real) ? found : real;

  const npmPackage = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(real)?.[0];
  return { path, mounts: npmPackage ? [...(await withDependencies(npmPackage))] : [real] };
}

/** An npm package's folder, and those of all that it loads. npm often puts them beside it, not within it. */
async function withDependencies(folder: string, found = new Set<string>()): Promise<Set<string>> {
  if (found.has(folder)) return found;
  found.add(folder);
  const { dependencies, optionalDependencies } = manifest.parse(
    JSON.parse(await readFile(join(folder, "package.json"), "utf8")),
  );
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
    const installed = findInstalled(name, folder);
    if (installed) await withDependencies(installed, found);
  }
  return found;
}

function findInstalled(name: string, from: string): string | undefined {
  const candidate = join(from, basename(from) === "node_modules" ? "" : "node_modules", name);
  if (existsSync(join(candidate, "package.json"))) return candidate;
  return dirname(from) === from ? undefined : findInstalled(name, dirname(from));
}

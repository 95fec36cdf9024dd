import { existsSync } from "node:fs";
import { symlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { z } from "zod";

/** The Node that runs familiard, which every sandbox gets. */
export type NodeInstall = { programs: Record<string, string>; mounts: string[] };

const report = z.object({ sharedObjects: z.array(z.string()) });

/** Only the program, the libraries that it loaded, and npm: the folder around them may be someone's home. */
export function findNode(): NodeInstall {
  const node = process.execPath;
  const loaded = report.parse(process.report.getReport()).sharedObjects;
  const libraries = loaded.filter((path) => /^\/.*\.so(\.\d+)*$/.test(path)).map((path) => resolve(path));
  const npm = resolve(node, "../../lib/node_modules/npm");
  if (!existsSync(npm)) return { programs: { node }, mounts: [node, ...libraries] };
  return {
    programs: { node, npm: join(npm, "bin/npm-cli.js"), npx: join(npm, "bin/npx-cli.js") },
    mounts: [node, npm, ...libraries],
  };
}

export async function linkNode({ programs }: NodeInstall, bin: string): Promise<void> {
  for (const [name, target] of Object.entries(programs)) await symlink(target, join(bin, name));
}

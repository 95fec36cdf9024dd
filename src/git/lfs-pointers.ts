// Git LFS keeps a pointer in git, and the file's contents, its object, on a server. See git-lfs's docs/spec.md.

import { createHash } from "node:crypto";
import { join } from "node:path";
import { attributeOf } from "./attributes.ts";
import { git } from "./git.ts";
import { readObjects, type TreeEntry } from "./trees.ts";

export type LfsObject = { oid: string; size: number };

/** A file under `filter=lfs`. Without `object`, its blob is no pointer, and holds the contents itself. */
export type LfsFile = TreeEntry & { object?: LfsObject };

const MAX_POINTER_BYTES = 1024;
const POINTER =
  /^version https:\/\/(?:git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(?:ext-.*\r?\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,15})\s*$/;

function parsePointer(bytes: Buffer | undefined): LfsObject | undefined {
  const [, oid, size] = POINTER.exec(bytes?.toString("latin1") ?? "") ?? [];
  return oid ? { oid, size: Number(size) } : undefined;
}

export function pointerTo({ oid, size }: LfsObject): string {
  return `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${size}\n`;
}

export function objectOf(contents: Buffer): LfsObject {
  return { oid: createHash("sha256").update(contents).digest("hex"), size: contents.length };
}

/** Where git-lfs keeps an object, under a repository's `lfs` folder. */
export function objectPath(folder: string, { oid }: Pick<LfsObject, "oid">): string {
  return join(folder, "objects", oid.slice(0, 2), oid.slice(2, 4), oid);
}

/**
 * Those of `files` that the attributes of `commit` put under `filter=lfs`. Empty files are left out, as git-lfs stores
 * them as they are. `index` is a free path for a temporary index.
 */
export async function lfsFilesAmong(
  files: Omit<TreeEntry, "size">[],
  { cwd, commit, index }: { cwd: string; commit: string; index: string },
): Promise<LfsFile[]> {
  const regular = files.filter(({ mode }) => mode.startsWith("100"));
  const filters = await attributeOf(
    "filter",
    regular.map(({ path }) => path),
    { cwd, commit, index },
  );
  const tracked = regular.filter((_, position) => filters[position] === "lfs");
  if (tracked.length === 0) return [];

  const ids = tracked.map(({ id }) => `${id}\n`).join("");
  const sizes = (await git(["cat-file", "--batch-check=%(objectsize)"], { cwd, input: ids })).split("\n");
  const sized = tracked.map((file, position) => ({ ...file, size: Number(sizes[position]) }));
  const small = sized.filter(({ size }) => size < MAX_POINTER_BYTES).map(({ id }) => id);
  const blobs = await readObjects(cwd, small);
  const objects = new Map(small.map((id, position) => [id, parsePointer(blobs[position])]));
  return sized.filter(({ size }) => size > 0).map((file) => ({ ...file, object: objects.get(file.id) }));
}

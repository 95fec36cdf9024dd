// Reads the pictures that commands left in `FAMILIARD_ARTIFACTS`. Call this only once their sandbox has no process left.

import type { Dirent } from "node:fs";
import { opendir, readFile, stat } from "node:fs/promises";
import { join, relative } from "node:path";

export const PICTURE_LIMITS = { count: 20, megabytes: 5 };
const MAX_ENTRIES = 2000;

/** Not SVG, which can hold scripts. */
const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const EXTENSION = /\.(png|jpe?g|gif|webp)$/i;

/** By its content, whatever its name says. Nothing for any other kind of file. */
export async function pictureTypeOf(bytes: Uint8Array): Promise<string | undefined> {
  const { fileTypeFromBuffer } = await import("file-type");
  const { mime = "" } = (await fileTypeFromBuffer(bytes).catch(() => undefined)) ?? {};
  return TYPES.includes(mime) ? mime : undefined;
}

/** By their paths in `folder`. `leftOut` counts those that are past a limit, or are not what their names say. */
export async function readPictures(folder: string) {
  const paths = (await plainFilesIn(folder)).filter((path) => EXTENSION.test(path)).sort();
  const pictures = new Map<string, Uint8Array>();
  for (const path of paths) {
    if (pictures.size === PICTURE_LIMITS.count) break;
    const read = async () =>
      (await stat(path)).size <= PICTURE_LIMITS.megabytes * 1024 * 1024 ? readFile(path) : undefined;
    const bytes = await read().catch(() => undefined);
    if (bytes && (await pictureTypeOf(bytes))) pictures.set(relative(folder, path), bytes);
  }
  return { pictures, leftOut: paths.length - pictures.size };
}

/** A link could lead to the host's own files, so none is followed. */
async function plainFilesIn(top: string): Promise<string[]> {
  const [folders, files] = [[top], [] as string[]];
  let entries = 0;
  for (const folder of folders) {
    const listing: AsyncIterable<Dirent> | Dirent[] = await opendir(folder).catch(() => []);
    for await (const entry of listing) {
      entries += 1;
      if (entries > MAX_ENTRIES) return files;
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
      if (entry.isFile()) files.push(join(folder, entry.name));
    }
  }
  return files;
}

import { createReadStream } from "node:fs";
import { mkdir, open, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../../host/errors.ts";
import type { BlobBackend } from "./backend.ts";

/** A file needs no temporary name, since nothing names a blob until it is whole. */
export function fileBackend(folder: string): BlobBackend {
  const pathOf = (key: string) => join(folder, key.replace("/", "-"));
  return {
    async put(key, content) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await using file = await open(pathOf(key), "w", 0o600);
      await writeFile(file, content.stream());
      // The folder too, or a power cut could lose the file's name.
      await using parent = await open(folder);
      await Promise.all([file.sync(), parent.sync()]);
    },

    async *read(key) {
      try {
        yield* createReadStream(pathOf(key));
      } catch (error) {
        if (!hasCode(error, "ENOENT")) throw error;
      }
    },

    remove: (key) => rm(pathOf(key), { force: true }),
  };
}

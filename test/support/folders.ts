import { mkdir, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { scratchFolder } from "../../src/host/folders.ts";

/** Releases a resource when the test ends. */
export function untilTestEnds(resource) {
  onTestFinished(() => resource[Symbol.asyncDispose]());
  return resource;
}

export async function testFolder() {
  return untilTestEnds(await scratchFolder(tmpdir())).path;
}

/** Writes files that anyone may read and run, and returns their folder. */
export async function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text, { mode: 0o755 });
  }
  return folder;
}

import { tmpdir } from "node:os";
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

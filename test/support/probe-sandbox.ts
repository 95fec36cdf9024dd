import { tmpdir } from "node:os";
import { DEFAULT_SANDBOX } from "../../src/config/schema.ts";
import { startBackend } from "../../src/sandbox/backends.ts";

/** Where bubblewrap cannot work, tests use `none`, and those about the sandbox are skipped. Not in CI. */
export default async function probeSandbox(project) {
  try {
    await startBackend(DEFAULT_SANDBOX, tmpdir());
    project.provide("backend", "bubblewrap");
  } catch (error) {
    if (process.env.CI) throw error;
    console.log(`${error.message}\nTesting with sandbox.backend: none.`);
    project.provide("backend", "none");
  }
}

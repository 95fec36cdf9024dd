import { expect } from "vitest";
import { testFolder, writeFiles } from "./folders.ts";
import { familiard } from "./processes.ts";

/** Starts `familiard init` in a folder that has only `files`, and returns once it waits for the App to be registered. */
export async function startInit(stage, args, files = {}) {
  const cwd = await testFolder();
  await writeFiles(cwd, files);
  const child = familiard(["init", "--github-url", stage.github.url, "--harness", "codex", ...args], { cwd });
  await expect.poll(child.printed).toContain("Paste its address");
  return { child, cwd, url: /Open (\S+)/.exec(child.printed())[1] };
}

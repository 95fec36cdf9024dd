// The checks of `familiard doctor` for the operator's `tools`, and for micromamba.

import { mkdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Toolchain } from "../config/schema.ts";
import { findMicromamba, MICROMAMBA_HINT } from "../environment/toolchains/cache.ts";
import { COMMON_TOOLS, findTools } from "../environment/tools.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Backend } from "../sandbox/backend.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import type { Checks } from "./checks.ts";

const TIMEOUT_MS = 60_000;
const VERSION_ARGUMENTS = new Map([
  ["go", "version"],
  ["java", "-version"],
]);

/** The shell's exit codes for a program that cannot be run, or whose interpreter or library is missing. */
const NOT_STARTED = [126, 127];

export async function checkTools(
  checks: Checks,
  names: string[],
  { backend, secretPaths }: { backend: Backend | undefined; secretPaths: string[] },
): Promise<void> {
  for (const name of names) {
    if (backend)
      await checks.check(`tool ${name}`, async () =>
        runTool(name, backend, await findTools([name], secretPaths)),
      );
    else checks.skip(`tool ${name}`, "a sandbox");
  }
}

export async function checkMicromamba(checks: Checks, backend: Backend | undefined): Promise<void> {
  const program = await findMicromamba();
  if (!program)
    checks.warn(
      "micromamba",
      `It is not installed, so runs get only the versions of Node, Python and so on that this machine has. ${MICROMAMBA_HINT}`,
    );
  else if (backend)
    await checks.check("micromamba", () =>
      runTool(program, backend, { mounts: [program], path: [], env: {} }),
    );
  else checks.skip("micromamba", "a sandbox");
}

/** Returns the line in which the tool gives its version. */
async function runTool(name: string, backend: Backend, toolchain: Toolchain): Promise<string> {
  await using folder = await scratchFolder(tmpdir());
  const source = join(folder.path, "empty");
  await mkdir(source);
  await using sandbox = await openSandbox({ backend, root: join(folder.path, "sandbox"), source, toolchain });

  const argument = VERSION_ARGUMENTS.get(name) ?? "--version";
  const { code, output } = await sandbox.run({
    command: ["/bin/sh", "-c", '"$0" "$1" 2>&1', name, argument],
    deadline: Date.now() + TIMEOUT_MS,
  });
  const ending = output.trim().slice(-300);
  if (code === 0) return versionLine(name, output) ?? "runs in the sandbox";
  // Not every program knows `--version`.
  if (typeof code === "number" && !NOT_STARTED.includes(code) && !COMMON_TOOLS.includes(name))
    return `starts in the sandbox, but ${argument} exits with ${code}: ${ending}`;
  throw new Error(
    `It does not run in the sandbox: ${ending}\nMake its files readable by all users, or give it an entry under environments, with the mounts that it needs.`,
  );
}

/** Gradle prints Java's version before its own, and Maven prints colours even to a pipe. */
function versionLine(name: string, output: string): string | undefined {
  const lines = stripVTControlCharacters(output)
    .split("\n")
    .filter((line) => /\d\.\d/.test(line));
  return lines.find((line) => line.toLowerCase().startsWith(name)) ?? lines[0];
}

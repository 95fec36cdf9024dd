// The scripts that toolchains, services and workflows need in a sandbox.

import { readFileSync } from "node:fs";
import type { Sandbox } from "../sandbox/sandbox.ts";

const script = (name: string) => ({
  bytes: readFileSync(new URL(`./scripts/${name}.sh`, import.meta.url)),
  isExecutable: true,
});

const PROGRAMS = { "familiard-service": script("service"), "familiard-python": script("python") };
const STAND_IN = script("stand-in");
const STOOD_IN_FOR = ["sudo", "apt", "apt-get", "add-apt-repository", "rustup"];

/** Puts `familiard-service` and `familiard-python` on the sandbox's `PATH`. */
export async function addPrograms(sandbox: Sandbox): Promise<void> {
  await Promise.all(
    Object.entries(PROGRAMS).map(([name, file]) => sandbox.write("tools", `bin/${name}`, file)),
  );
}

/** Returns a folder of stand-ins for `sudo`, `apt-get` and the like, to put first on `PATH`. */
export async function addStandIns(sandbox: Sandbox): Promise<string> {
  await Promise.all(STOOD_IN_FOR.map((name) => sandbox.write("tools", `stand-ins/${name}`, STAND_IN)));
  return `${sandbox.inside.tools}/stand-ins`;
}

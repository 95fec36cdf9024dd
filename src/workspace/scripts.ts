// A harness can make git run anything in its workspace, through hooks, filters and configuration. So every git
// command there is a function of these files, runs in the sandbox, and takes names and messages as variables.

import { readFileSync } from "node:fs";
import { shellWords } from "../text/plain.ts";

const FUNCTIONS = ["checkout", "collect", "attributes", "submodules"]
  .map((name) => readFileSync(new URL(`./scripts/${name}.sh`, import.meta.url), "utf8"))
  .join("\n");

export type ScriptName =
  | "check_out"
  | "move"
  | "switch"
  | "warm_up"
  | "remove_hooks"
  | "set_aside_setup"
  | "exclude"
  | "carry"
  | "reset_to_bundle"
  | "hide"
  | "collect"
  | "left_out";

export function commandFor(name: ScriptName, args: string[]): string[] {
  return ["/bin/sh", "-euc", `${FUNCTIONS}\nremove_locks\n${name} "$@"`, "sh", ...args];
}

export function submoduleHook(tools: string): string {
  return `#!/bin/sh -e\nTOOLS=${shellWords([tools])}\n${FUNCTIONS}\nafter_index_change "$@"\n`;
}

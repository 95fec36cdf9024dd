// A tool as a run has it, and the shell that puts it on `PATH`.

import { usesProxyVariables } from "../../gateway/client-variables.ts";
import { shellWords } from "../../text/plain.ts";
import { type Requirement, TOOLS } from "./table.ts";

/**
 * With `prefix` it was installed there, and with `program` it is the worker's own. With neither it is missing. `difference` is a
 * sentence, for when it is not what the repository names.
 */
export type ProvidedTool = {
  wanted: Requirement;
  version?: string;
  prefix?: string;
  program?: string;
  difference?: string;
};

export function findProvided(
  tools: ProvidedTool[],
  { name, version }: Requirement,
): ProvidedTool | undefined {
  return tools.find(({ wanted }) => wanted.name === name && wanted.version === version);
}

/** Lines for a POSIX shell. What they export holds for the commands that follow. */
export function activationOf({ wanted: { name }, version = "", prefix, program }: ProvidedTool): string[] {
  const { variables, isAuxiliary } = TOOLS.get(name) ?? {};
  // What `setup` installs under ~/.local still comes first.
  const first = (folder: string) => `export PATH="$HOME/.local/bin:${folder}:$PATH"`;
  const lines = prefix
    ? [
        `prefix=${shellWords([prefix])}`,
        isAuxiliary ? 'export PATH="$PATH:$prefix/bin"' : first("$prefix/bin"),
        ...(variables ? [`export ${variables}`] : []),
      ]
    : [];
  if (!prefix && !program) return [];

  switch (name) {
    case "python": {
      const python = shellWords([prefix ? `${prefix}/bin/python3` : (program ?? "")]);
      return [...lines, `bin=$(familiard-python ${python})`, first("$bin")];
    }
    case "node":
      return [...lines, `export NODE_USE_ENV_PROXY=${usesProxyVariables(version)}`];
    case "ruby":
      return [...lines, 'export GEM_HOME="$HOME/.local"'];
    default:
      return lines;
  }
}

export function prefixesOf(tools: ProvidedTool[]): string[] {
  return [...new Set(tools.flatMap(({ prefix }) => prefix ?? []))];
}

/** Such as `python 3.13.1`. */
export function describeTool({ wanted, version }: Pick<ProvidedTool, "wanted" | "version">): string {
  return `${wanted.name} ${version ?? wanted.version}`.trim();
}

// The tools that steps need without saying so. GitHub's runners have them installed.

import { posix } from "node:path";
import { requirementsOf, type Step } from "../ci-job.ts";
import type { Project } from "../project.ts";
import { commandsOf } from "../roles.ts";
import { isLanguage, type Language, type Requirement, TOOLS, toolsWithProgram } from "./table.ts";
import { versionNamedIn } from "./version-files.ts";

/** Many projects refuse an older Maven than that of GitHub's runners. */
const DEFAULT_VERSIONS: Record<string, string> = { maven: "^3.9" };

/** The programs that a script starts, such as `mvnw` for `./mvnw verify`. */
export function programsOf(script: string): string[] {
  const first = commandsOf(script).map((command) => posix.basename(command.split(" ")[0] ?? ""));
  // `commandsOf` takes these for wrappers.
  return [
    ...first,
    ...(script.match(/\b(python3?(?= -m )|npx|corepack|bundle(?= exec )|(pnpm|yarn)(?= (exec|dlx) ))\b/g) ??
      []),
  ];
}

export function languagesOf(steps: Step[]): Language[] {
  const tools = steps.flatMap(({ script }) => programsOf(script)).flatMap(toolsWithProgram);
  return [...new Set(tools.filter(isLanguage))];
}

/** Those that `steps` or `languages` need and no step sets up, in the versions that the repository's files name. */
export function impliedTools(steps: Step[], project: Project, languages: Language[] = []): Requirement[] {
  const named = requirementsOf({ steps }).map(({ name }) => name);
  const used = [...languages, ...steps.flatMap(({ script }) => programsOf(script)).flatMap(toolsWithProgram)];
  const needed = [...used, ...named].flatMap((name) => TOOLS.get(name)?.needs ?? []);
  const folder = (steps.find(({ role }) => role === "test") ?? steps.at(-1))?.folder ?? ".";
  return [...new Set([...used, ...needed])]
    .filter((name) => !named.includes(name))
    .map((name) => ({
      name,
      version: isLanguage(name) ? versionNamedIn(project, folder, name) : (DEFAULT_VERSIONS[name] ?? ""),
    }));
}

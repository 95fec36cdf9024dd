// Reads `.env`, and refuses the values that would not be what their author typed or meant.

import dotenv from "dotenv";
import { FileError, type Mistake, readTextFile } from "./text-file.ts";

const ASSIGNMENT = /^\s*(?:export\s+)?([\w.-]+)\s*(?:=|:\s)(.*)$/;

/** `$(command)`, `${NAME}`, `$NAME` or a template's `{{ name }}`. Other uses of `$` are common in generated passwords. */
const SHELL_EXPANSION =
  /^\$\(.*\)$|\$\([\w/.-]+ [^)]*\)|\$\{[A-Za-z_]\w*(:?[-=?][^}]*)?\}|\{\{.+\}\}|^\$([A-Z\d]+|[A-Za-z]*_\w*)$/;

/** Only the variables in `checked` are examined, since the file may also hold another program's. */
export async function readEnvFile(path: string, checked: string[]): Promise<Record<string, string>> {
  const text = (await readTextFile(path)) ?? "";
  const values = dotenv.parse(text);
  const mistakes = text.split(/\r\n?|\n/).flatMap((line, index): Mistake[] => {
    const [, name = "", typed = ""] = ASSIGNMENT.exec(line) ?? [];
    const problem = checked.includes(name) && describeMisreadValue(typed, values[name] ?? "");
    return problem ? [{ line: index + 1, message: `${name} ${problem}` }] : [];
  });
  if (mistakes.length > 0) throw new FileError(path, mistakes);
  return values;
}

/** No message has any of the value, which may be a secret. */
function describeMisreadValue(typed: string, value: string): string | undefined {
  const isCutAtHash = value ? typed.trimStart().startsWith(`${value}#`) : /^\s*#\S/.test(typed);
  if (isCutAtHash) return "is cut off at its #, which starts a comment. Put the value in single quotes.";
  if (typed.trimStart().startsWith("`"))
    return "is in backticks, but no command is run here. Run it yourself, and paste what it prints.";
  if (/^["'“”‘’]/.test(value) && typed.trimStart().startsWith(value))
    return "would keep its quote as part of the value. Use a pair of straight quotes, or none.";
  return undefined;
}

/** Finds shell syntax that nothing expanded. Docker's `--env-file` and systemd pass it on as typed, as `.env` does. */
export function findUnexpanded(variables: Record<string, string>, checked: string[]): string[] {
  return checked
    .filter((name) => SHELL_EXPANSION.test(variables[name]?.trim() ?? ""))
    .map(
      (name) =>
        `${name} has a shell's $(command) or $VARIABLE as its value, and nothing expands that. Write the value itself.`,
    );
}

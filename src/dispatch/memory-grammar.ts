import { ID } from "../memory/verdicts.ts";
import { afterQuotes } from "../text/markdown.ts";

const VERBS = ["approve", "reject", "forget", "allow"] as const;

export type MemoryCommand =
  | { verb: "memory" }
  | { verb: "remember"; text: string }
  | { verb: (typeof VERBS)[number]; targets: string[] };

const COMMAND =
  /^(?:(?:hey|hi|ok|thanks|please)[\s,.!]+){0,3}@([\w-]+)[\s,:]+(?:please[\s,]+)?([a-z]+)\b(.*)$/is;
const PLEASANTRY = /^(please|thanks|and)$/i;
const MAX_TARGETS = 50;

/** A command that takes a text or keys. It is read from the source, since those may be written as code. */
export function readMemoryCommand(markdown: string): { handle: string; command: MemoryCommand } | undefined {
  const [, handle = "", word = "", rest = ""] = COMMAND.exec(afterQuotes(markdown)) ?? [];
  if (word.toLowerCase() === "remember") {
    const text = /^ *:(.*)$/s.exec(rest)?.[1];
    return text === undefined ? undefined : { handle, command: { verb: "remember", text: text.trim() } };
  }

  const verb = VERBS.find((each) => each === word.toLowerCase());
  if (!verb || !/^(:?\s|$)/.test(rest)) return undefined;
  const targets = rest
    .split(/[\s,]+/)
    .map((target) => target.replace(/^[`"'“‘:]{1,3}|[`"'”’.!]{1,4}$/g, ""))
    .filter((target) => target !== "" && !PLEASANTRY.test(target));
  // "forget about the tests" is talk.
  const areKeys = targets.length <= 1 || targets.every((target) => ID.test(target) || target.includes("/"));
  return areKeys && targets.length <= MAX_TARGETS ? { handle, command: { verb, targets } } : undefined;
}

import { afterQuotes } from "../text/markdown.ts";
import { ID } from "./verdicts.ts";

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
  const [firstLine = ""] = rest.trim().split("\n");
  const words = firstLine
    .split(/[\s,]+/)
    .map((word) => word.replace(/^[`"'“‘:]{1,3}|[`"'”’.!:]{1,4}$/g, ""))
    .filter((word) => word !== "" && !PLEASANTRY.test(word));
  // "forget about the tests" is talk. After an id or a path, other words are only a remark.
  const remark = words.findIndex((word) => !ID.test(word) && !word.includes("/"));
  const targets = words.length <= 1 || remark === -1 ? words : words.slice(0, remark);
  const isTalk = words.length > 0 && targets.length === 0;
  return isTalk || targets.length > MAX_TARGETS ? undefined : { handle, command: { verb, targets } };
}

import { afterQuotes } from "../text/prose.ts";
import { ENTRY_ID } from "./edits.ts";

const VERBS = ["approve", "reject", "confirm", "forget", "allow"] as const;

export type MemoryCommand =
  | { verb: "memory" }
  | { verb: "remember"; text: string }
  | { verb: (typeof VERBS)[number]; targets: string[] };

const COMMAND =
  /^(?:(?:hey|hi|ok|thanks|please)[\s,.!]+){0,3}@([\w-]+)[\s,:]+(?:please[\s,]+)?([a-z]+)\b(.*)$/is;
const FILLER_WORD = /^(please|thanks|and)$/i;
const MAX_TARGETS = 50;

/**
 * Parses a memory command that has arguments, such as `@cody forget KEY`. It reads the raw Markdown, because people
 * often write a key or a text as code.
 */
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
    .filter((word) => word !== "" && !FILLER_WORD.test(word));
  // "forget about the tests" is conversation, not a command. Words that follow an id or a path are a remark, and are
  // ignored.
  const remarkStart = words.findIndex((word) => !ENTRY_ID.test(word) && !word.includes("/"));
  const targets = words.length <= 1 || remarkStart === -1 ? words : words.slice(0, remarkStart);
  // "confirm src/a.ts is unused" is a question.
  const isEntry = (target: string) => ENTRY_ID.test(target) || /^repo\//i.test(target);
  const isConversation =
    verb === "confirm" ? !isEntry(targets[0] ?? "") : words.length > 0 && targets.length === 0;
  return isConversation || targets.length > MAX_TARGETS ? undefined : { handle, command: { verb, targets } };
}

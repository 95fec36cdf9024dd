import type { Entry } from "../store/memory-records.ts";
import { codeBlock, firstThatFit, inlineCode } from "../text/markdown.ts";
import type { MemorySet } from "./memory-set.ts";

/** For each of the three parts, which together must fit a comment. */
const ROOM = { pending: 25_000, approved: 30_000, denied: 5000 };

/** The answer to `memory`: one repository's memory, newest first. */
export function listForThread(memory: MemorySet, familiar: string): string {
  const entries = memory.live().sort((a, b) => b.proposed.at.localeCompare(a.proposed.at));
  const pending = entries
    .filter(({ approved }) => !approved)
    .map((entry) => describe(entry, `Comment \`@${familiar} approve ${entry.id}\`.`));
  const approved = entries.flatMap((entry) =>
    entry.approved ? describe(entry, `Approved by ${entry.approved.by.name}.`) : [],
  );

  const parts = [
    ...part("Waiting for approval", pending, ROOM.pending),
    ...part("Remembered", approved, ROOM.approved),
    ...part(
      "Denied",
      memory.denied.map((key) => `- ${inlineCode(key)}`),
      ROOM.denied,
    ),
  ];
  const hint = `Nothing is remembered about this repository. To add something, comment \`@${familiar} remember: TEXT\`.`;
  return [...(approved.length === 0 ? [hint] : []), ...parts].join("\n\n");
}

function describe({ id, key, text, proposed }: Entry, state: string): string {
  return `${inlineCode(key)} (${id}), from ${proposed.by.name} on ${proposed.at.slice(0, 10)}. ${state}\n\n${codeBlock(text)}`;
}

function part(title: string, items: string[], room: number): string[] {
  if (items.length === 0) return [];
  const shown = firstThatFit(items, room);
  const rest = items.length - shown.length;
  const more = `There is no room for ${rest} more. \`familiard memory list\` shows them all.`;
  return [`#### ${title}`, ...shown, ...(rest > 0 ? [more] : [])];
}

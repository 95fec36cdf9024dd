// The replies to memory commands.

import type { Entry } from "../store/memory-records.ts";
import { codeBlock, firstThatFit, inlineCode } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import type { EditResult } from "./edits.ts";
import type { MemorySet } from "./memory-set.ts";

export const MEMORY_IS_OFF =
  "Memory is off here. The operator, or an admin of the installation, can set `memory.enabled`.";

/** Describes the result of an edit, for a thread or a terminal. It names keys and ids, but never an entry's text. */
export function describeEdit(result: EditResult): string {
  if (result.kind === "refused") return result.reason;
  if (result.kind === "allowed") {
    const rest = result.stillDeniedBy
      ? `It is still denied by ${inlineCode(result.stillDeniedBy)}.`
      : "It can be written again.";
    return `Lifted the denial of ${inlineCode(result.key)}. ${rest}`;
  }
  if (result.kind === "forgotten") {
    const { key, erased, keptBelow } = result;
    return [
      erased > 0
        ? `Forgot ${inlineCode(key)}, and erased ${count(erased, "entry", "entries")}.`
        : `Nothing was stored as ${inlineCode(key)}.`,
      "It is denied until it is allowed again.",
      ...(keptBelow > 0
        ? [
            `To forget the ${count(keptBelow, "entry", "entries")} under it too, name ${inlineCode(`${key}/`)}.`,
          ]
        : []),
    ].join(" ");
  }

  const entry = `${inlineCode(result.entry.key)} (${result.entry.id})`;
  return {
    approved: `Remembered ${entry}${"replaced" in result && result.replaced ? `, in place of ${result.replaced}` : ""}.`,
    corrected: `Corrected ${entry}.${result.entry.approved ? "" : " It is still waiting for approval."}`,
    pending: `${entry} is waiting for approval.`,
    duplicate: `That text is already ${result.entry.approved ? "remembered" : "waiting for approval"}, as ${entry}. Nothing was changed.`,
    confirmed: `Confirmed ${entry}. It is no longer stale.`,
    rejected: `Rejected ${entry}, and erased its text.`,
  }[result.kind];
}

/** The most characters for each section. Together they must fit in one comment. */
const SECTION_LIMITS = { pending: 25_000, approved: 30_000, denied: 5000 };

/** The reply to `@cody memory`: one repository's entries, newest first. */
export function listForThread(memory: MemorySet, familiar: string): string {
  const entries = memory.live().sort((a, b) => b.proposed.at.localeCompare(a.proposed.at));
  const pending = entries
    .filter(({ approved }) => !approved)
    .map((entry) => describeEntry(entry, `Comment \`@${familiar} approve ${entry.id}\`.`));
  const staleHint = ({ id, files = [] }: Entry) =>
    ` **Stale:** it rests on ${files.map(inlineCode).join(", ")}, which changed. If it still holds, comment \`@${familiar} confirm ${id}\`.`;
  const approved = entries.flatMap((entry) =>
    entry.approved
      ? describeEntry(entry, `Approved by ${entry.approved.by.name}.${entry.stale ? staleHint(entry) : ""}`)
      : [],
  );

  const sections = [
    ...section("Waiting for approval", pending, SECTION_LIMITS.pending),
    ...section("Remembered", approved, SECTION_LIMITS.approved),
    ...section(
      "Denied",
      memory.denied.map((key) => `- ${inlineCode(key)}`),
      SECTION_LIMITS.denied,
    ),
  ];
  const hint = `Nothing is remembered about this repository. To add something, comment \`@${familiar} remember: TEXT\`.`;
  return [...(approved.length === 0 ? [hint] : []), ...sections].join("\n\n");
}

function describeEntry({ id, key, text, proposed }: Entry, state: string): string {
  return `${inlineCode(key)} (${id}), from ${proposed.by.name} on ${proposed.at.slice(0, 10)}. ${state}\n\n${codeBlock(text)}`;
}

function section(title: string, items: string[], maxLength: number): string[] {
  if (items.length === 0) return [];
  const shown = firstThatFit(items, maxLength);
  const omitted = items.length - shown.length;
  const more = `There is no room for ${omitted} more. \`familiard memory list\` shows them all.`;
  return [`#### ${title}`, ...shown, ...(omitted > 0 ? [more] : [])];
}

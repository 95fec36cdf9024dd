import { LIMITS } from "../../github/writes.ts";
import { codeBlock, fitMarkdown } from "../../text/markdown.ts";
import { withoutTerminalCodes } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";

export const PARTIAL_NOTE = "The harness says that it did only part of the task.";

/** For the hidden marker, and the blank lines between the parts. */
const RESERVE = 200;
const LEAST_ROOM = 1000;

export const DETAIL_LENGTH = 2000;

export type Paragraph = string | false | undefined;

/** `text` is the harness's. */
type Parts = { before?: Paragraph[]; text: string; after?: Paragraph[] };

/** A body for GitHub: our own paragraphs, and between them as much of the harness's text as fits, made harmless. */
export function compose({ before = [], text, after = [] }: Parts): string {
  const join = (paragraphs: Paragraph[]) => paragraphs.filter(Boolean).join("\n\n");
  const limit = LIMITS.body - RESERVE;
  const room = Math.max(limit - join([...before, ...after]).length, LEAST_ROOM);
  const paragraphs = [...before, fitMarkdown(text.trim(), room, sanitize), ...after];

  // Whole paragraphs give way, the longest first, since a cut could turn one's code into prose.
  while (join(paragraphs).length > limit + RESERVE / 2) {
    const lengths = paragraphs.map((paragraph) => (paragraph || "").length);
    paragraphs[lengths.indexOf(Math.max(...lengths))] = "*A part was left out to fit GitHub's limit.*";
  }
  return join(paragraphs);
}

/** The end of a program's output is where it says what went wrong. */
export function detailBlock(detail = ""): string | false {
  const end = [...withoutTerminalCodes(detail).trim()].slice(-DETAIL_LENGTH).join("");
  return end !== "" && codeBlock(end);
}

export function folded(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}

// The HTML that a harness's text may keep: sections that fold, and a few inline styles. None has an attribute that does anything, and
// each is closed, so that it cannot reach into what familiard writes after it.

import { findCode } from "./find-code.ts";

const FOLD =
  /(?<=^ {0,3})<details(?: open)?>(?:\s{0,20}<summary>([\s\S]{0,300}?)<\/summary>)?|<\/details>/gim;

/** As `spaceOutFolds` leaves it. HTML goes on up to a blank line, and within it a backtick starts no code. */
const SPACED_FOLD =
  /(?<=^|\n\n)(?:<details(?: open)?>(?:<summary>[^<`\r\n]{0,300}<\/summary>)?|<\/details>)(?=\n\n|$)/g;

/** Small print must follow a word, or it could pass for the footer that familiard writes. */
const STYLED = /<(b|i|em|strong|kbd|code|(?<=[a-zA-Z\d] ?<)su[bp])>[^<>`[\]\\|\r\n]{1,300}<\/([a-z]{1,6})>/g;

/** Gives each opening and closing of a fold a paragraph of its own, so that what is between them is still Markdown. */
export function spaceOutFolds(text: string): string {
  const parts: string[] = [];
  let from = 0;
  for (const { 0: tag, 1: summary, index } of pairedFolds(text, FOLD)) {
    const opening = tag.toLowerCase().replace(/>[\s\S]*/, ">");
    const plain = summary
      ?.replace(/<\/?\w{1,10}>|[<`]/g, "")
      .replace(/\s+/g, " ")
      .trim();
    parts.push(text.slice(from, index), plain ? `${opening}<summary>${plain}</summary>` : opening);
    from = index + tag.length;
  }
  if (parts.length === 0) return text;
  return [...parts, text.slice(from)]
    .map((part) => part.replace(/^\s*\n/, "").trimEnd())
    .filter(Boolean)
    .join("\n\n");
}

/** The index of each "<" that need not be escaped. */
export function findHarmlessTags(text: string): Set<number> {
  const styled = [...text.matchAll(STYLED)].filter(([, opened, closed]) => opened === closed);
  const tags = [...pairedFolds(text, SPACED_FOLD), ...styled];
  return new Set(
    tags.flatMap(({ 0: tag, index }) => Array.from(tag.matchAll(/</g), (inner) => index + inner.index)),
  );
}

/** In the order of the text. Those in code, and those that lack their other half, are left out. */
function pairedFolds(text: string, pattern: RegExp): RegExpExecArray[] {
  const isInCode = findCode(text, pattern);
  const open: RegExpExecArray[] = [];
  const paired: RegExpExecArray[] = [];
  for (const match of text.matchAll(pattern)) {
    if (isInCode(match.index)) continue;
    if (!match[0].startsWith("</")) open.push(match);
    else if (open.length > 0) paired.push(...open.splice(-1), match);
  }
  return paired.sort((a, b) => a.index - b.index);
}

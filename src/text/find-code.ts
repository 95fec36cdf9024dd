import { randomUUID } from "node:crypto";
import { createParser, unlessTooComplex } from "./parser.ts";

/** HTML is off, since `sanitize` escapes all that could change what is code. A bare address is parsed, because a backtick in it starts no code. */
const parser = createParser({ linkify: true });
// This later pass turns text such as "example.com" into links, and never changes what is code.
parser.core.ruler.disable("linkify");

/**
 * Returns a test of whether the match of `pattern` at an index is in code. The parser gives no positions, so a label
 * with its index is put before each match, and then looked for in the parsed code.
 */
export function findCode(text: string, pattern: RegExp): (index: number) => boolean {
  const canHaveCode = /`|~~~|\t| {4}/.test(text);
  if (!canHaveCode || text.search(pattern) === -1) return () => false;

  const label = `x${randomUUID().slice(0, 8)}`;
  const labelled = text.replace(pattern, (match, ...rest) => `${label}${rest.at(-2)}x${match}`);
  // In a text that is too complex to parse, nothing counts as code, so everything is escaped.
  const parsed = unlessTooComplex(() => parser.parse(labelled, { originalLength: text.length })) ?? [];
  const tokens = parsed.flatMap((token) => token.children ?? token);
  const indexesIn = (...types: string[]) => {
    const code = tokens.filter(({ type }) => types.includes(type)).map(({ content }) => content);
    const labels = code.join().matchAll(new RegExp(`${label}(\\d+)x`, "g"));
    return new Set(Array.from(labels, ([, index]) => Number(index)));
  };
  const inBlocks = indexesIn("fence", "code_block");
  const inSpans = indexesIn("code_inline");
  return (index) => inBlocks.has(index) || (inSpans.has(index) && !isTagAtLineStart(text, index));
}

/** HTML at the start of a line, also after list and quote marks, ends the paragraph and any code span with it. */
function isTagAtLineStart(text: string, index: number): boolean {
  const tagAtLineStart = /(?<=[\r\n][\s>*+\d.)-]{0,99}|[\s>*+\d.)-]{100})</y;
  tagAtLineStart.lastIndex = index;
  return tagAtLineStart.test(text);
}

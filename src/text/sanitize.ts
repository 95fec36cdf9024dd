import { randomUUID } from "node:crypto";
import { createParser, unlessTooComplex } from "./parser.ts";
import { withoutInvisible } from "./plain.ts";

// On GitHub, text has side effects: it notifies people, closes issues and loads images. A harness's text must have none.

/** HTML is off, since all of it gets escaped. A bare address is parsed, because a backtick in it starts no code. */
const parser = createParser({ linkify: true });
// This later pass turns text such as "example.com" into links, and never changes what is code.
parser.core.ruler.disable("linkify");

const ZERO_WIDTH_SPACE = "\u200b";
const MENTION = /(?<![a-z\d])@(?=\S)/gi;

/** The first character of a mention, HTML other than a bare link or a line break, an image, a footnote or an entity. */
const NEEDS_ESCAPE = new RegExp(
  [
    MENTION.source,
    /<(?!https?:\/\/[^\s<>`]{1,2000}>|br ?\/?>)(?=[a-z/!?])/.source,
    /!(?=\[)|\[(?=\^)/.source,
    /&(?!(?:amp|lt|gt|quot);)(?=#?\w{1,32};)/.source,
  ].join("|"),
  "gi",
);

/** "#1", "gh-1", "owner/repo#1" or an issue's address. An owner's leading "_" has already been read as `GAP`. */
const ISSUE_REFERENCE =
  /(?:#|gh-|(?:[\w.-]{1,100}|(?<=_))\/[\w.-]{1,100}\\?#|https?:\/\/\S{1,300}\/(?:issues|pull)\/)\d+/.source;
/** What can stand between a closing keyword and its issue. */
const GAP = /[\s:*_~<>[\\]/.source;
/** The rest of "[text](", whose "[" was in the gap. */
const LINK_TEXT = String.raw`(?<=\[${GAP}{0,200})[^\]]{0,200}\]\(<?`;
/** The "fixes" of "fixes #1". The gap is taken whole, so that the reference is looked for only once. */
const CLOSING_KEYWORD = new RegExp(
  `(?<![a-z])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![a-z])(?=${GAP}*(?!${GAP})(?:${LINK_TEXT})?(${ISSUE_REFERENCE}))`,
  "gi",
);

/**
 * Markdown that notifies nobody, closes no issue but `ownIssue`, loads nothing and has no HTML. Code stays as it is.
 * With `ownIssue`, code loses its closing keywords too, since a squashed commit can take the text as its message.
 */
export function sanitize(text: string, ownIssue?: number): string {
  const uncommented = withoutComments(text).trim();
  const isKeywordInCode = ownIssue === undefined ? findCode(uncommented, CLOSING_KEYWORD) : undefined;
  const source = withoutClosing(uncommented, ownIssue, isKeywordInCode);
  const isInCode = findCode(source, NEEDS_ESCAPE);
  return source.replace(NEEDS_ESCAPE, (character, index) => {
    if (isInCode(index)) return character;
    if (character === "<") return "&lt;";
    if (character === "&") return "&amp;";
    if (character === "@" && isInAddress(source, index)) return "%40";
    return character + ZERO_WIDTH_SPACE;
  });
}

function isInAddress(text: string, index: number): boolean {
  // Matched backwards from `index`, so it stops at the first character that no address has.
  const afterAddress = /(?<=https?:\/\/[\w./:?=%-]{0,192})/y;
  afterAddress.lastIndex = index;
  return afterAddress.test(text);
}

/** A name after "@", and whether a slash follows. "@example.com" is the end of an address, which GitHub does not take for one. */
const NAME_AFTER_AT = /(?<![a-z\d@])@+(?=([a-z\d][\w-]{0,99})(?![\w-]|\.\w)(\/)?)/gi;

/**
 * The same for a title or a commit message, in which nothing is code, and nothing invisible may be added. A person and a team
 * of `owner` lose their "@". A package such as `@types/node` keeps it.
 */
export function sanitizePlain(text: string, owner: string, ownIssue?: number): string {
  const unmentioned = withoutInvisible(text).replace(NAME_AFTER_AT, (at, name: string, slash) =>
    slash && name.toLowerCase() !== owner.toLowerCase() ? at : "",
  );
  return withoutClosing(unmentioned, ownIssue);
}

/** Turns "fixes #1" into "addresses #1", for every issue but `ownIssue`. */
export function withoutClosing(
  text: string,
  ownIssue?: number,
  isInCode?: (index: number) => boolean,
): string {
  return text.replace(CLOSING_KEYWORD, (keyword, reference, index) => {
    if (reference === `#${ownIssue}` || isInCode?.(index)) return keyword;
    const ending = /e[sd]$/i.exec(keyword)?.[0].toLowerCase() ?? "";
    return `${/^[A-Z]/.test(keyword) ? "A" : "a"}ddress${ending}`;
  });
}

/** Pull request templates are full of HTML comments, and a harness leaves them in. */
function withoutComments(text: string): string {
  const opening = /<!--/g;
  const isInCode = findCode(text, opening);
  let kept = "";
  let from = 0;
  for (const { index } of text.matchAll(opening)) {
    if (index < from || isInCode(index)) continue;
    const end = text.indexOf("-->", index);
    if (end === -1) break;
    kept += text.slice(from, index);
    from = end + "-->".length;
  }
  return kept + text.slice(from);
}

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

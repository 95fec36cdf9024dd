import { findCode } from "./find-code.ts";
import { findHarmlessTags, spaceOutFolds } from "./harmless-tags.ts";
import { withoutInvisible } from "./plain.ts";

// On GitHub, text has side effects: it notifies people, closes issues and loads images. A harness's text must have none.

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
const GAP = /(?:<\/?[a-z]{1,7}>|[\s:*_~<>[\\])/.source;
/** The rest of "[text](", whose "[" was in the gap. */
const LINK_TEXT = String.raw`(?<=\[${GAP}{0,200})[^\]]{0,200}\]\(<?`;
/** The "fixes" of "fixes #1". The gap is taken whole, so that the reference is looked for only once. */
const CLOSING_KEYWORD = new RegExp(
  `(?<![a-z])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![a-z])(?=${GAP}*(?!${GAP})(?:${LINK_TEXT})?(${ISSUE_REFERENCE}))`,
  "gi",
);

/**
 * Markdown that notifies nobody, closes no issue but those in `closes`, loads nothing and has only harmless HTML. Code stays as it is.
 * With `closes`, code loses its closing keywords too, since a squashed commit can take the text as its message.
 */
export function sanitize(text: string, closes?: number[]): string {
  const uncommented = spaceOutFolds(withoutComments(text).trim());
  const isKeywordInCode = closes === undefined ? findCode(uncommented, CLOSING_KEYWORD) : undefined;
  const source = withoutClosing(uncommented, closes, isKeywordInCode);
  const isInCode = findCode(source, NEEDS_ESCAPE);
  const harmless = findHarmlessTags(source);
  return source.replace(NEEDS_ESCAPE, (character, index) => {
    if (isInCode(index) || harmless.has(index)) return character;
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
export function sanitizePlain(text: string, owner: string, closes?: number[]): string {
  const unmentioned = withoutInvisible(text).replace(NAME_AFTER_AT, (at, name: string, slash) =>
    slash && name.toLowerCase() !== owner.toLowerCase() ? at : "",
  );
  return withoutClosing(unmentioned, closes);
}

/** Turns "fixes #1" into "addresses #1", for every issue but those in `closes`. */
export function withoutClosing(
  text: string,
  closes: number[] = [],
  isInCode?: (index: number) => boolean,
): string {
  const kept = closes.map((number) => `#${number}`);
  return disarmClosing(text, (reference, index) => !kept.includes(reference) && !isInCode?.(index));
}

/** What follows each closing keyword outside code, such as "#1" or an issue's address. */
export function closingReferences(text: string): string[] {
  const uncommented = withoutComments(text);
  const isInCode = findCode(uncommented, CLOSING_KEYWORD);
  return [...uncommented.matchAll(CLOSING_KEYWORD)].flatMap(({ index, 1: reference = "" }) =>
    isInCode(index) ? [] : reference,
  );
}

/** The same, for each reference that `applies` picks. */
export function disarmClosing(text: string, applies: (reference: string, index: number) => boolean): string {
  return text.replace(CLOSING_KEYWORD, (keyword, reference, index) => {
    if (!applies(reference, index)) return keyword;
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

import { randomUUID } from "node:crypto";
import { withoutInvisible } from "./invisible.ts";
import { createParser, unlessTooComplex } from "./parser.ts";

// On GitHub, text acts: it notifies people, closes issues and loads images. A harness's text must only be read.

/** Without HTML, since none will be left. */
const parser = createParser({ linkify: true });

const BREAK = "\u200b";
const MENTION = /(?<![a-z\d])@(?=\S)/gi;

/** A mention, HTML other than a bare link or a line break, an image, a footnote, or a character in disguise. */
const ACTIVE = new RegExp(
  [
    MENTION.source,
    /<(?!https?:\/\/[^\s<>`]{1,2000}>|br ?\/?>)(?=[a-z/!?])/.source,
    /!(?=\[)|\[(?=\^)/.source,
    /&(?!(?:amp|lt|gt|quot);)(?=#?\w{1,32};)/.source,
  ].join("|"),
  "gi",
);

const REFERENCE = /(?:#|gh-|[\w.-]{1,100}\/[\w.-]{1,100}\\?#|https?:\/\/\S{1,300}\/(?:issues|pull)\/)(\d+)/
  .source;
const CLOSING = new RegExp(
  `(?<![a-z])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![a-z])(?=[\\s:*_~<>[\\\\]*?(?:\\[[^\\]]{0,200}\\]\\(<?)?(${REFERENCE}))`,
  "gi",
);

/** Markdown that pings nobody, closes no issue but `own`, loads nothing and has no HTML. Code stays as it is,
 * but for its closing keywords where there is an `own`: a squashed commit can take that text as its message. */
export function sanitize(text: string, own?: number): string {
  const bare = withoutComments(text).trim();
  const source = withoutClosing(bare, own, own === undefined ? codeTest(bare, CLOSING) : undefined);
  const isCode = codeTest(source, ACTIVE);
  return source.replace(ACTIVE, (sign, index) => {
    if (isCode(index)) return sign;
    const isInAddress = /https?:\/\/[\w./:?=%-]*$/.test(source.slice(Math.max(index - 200, 0), index));
    if (sign === "@") return isInAddress ? "%40" : `@${BREAK}`;
    return sign === "<" ? "&lt;" : sign === "&" ? "&amp;" : sign + BREAK;
  });
}

/** The same for a title or a commit message, in which nothing is code. */
export function sanitizePlain(text: string, own?: number): string {
  return withoutClosing(withoutInvisible(text), own).replace(MENTION, `@${BREAK}`);
}

export function withoutClosing(text: string, own?: number, isCode?: (index: number) => boolean): string {
  return text.replace(CLOSING, (keyword, reference, _number, index) => {
    if (reference === `#${own}` || isCode?.(index)) return keyword;
    const ending = /e[sd]$/i.exec(keyword)?.[0].toLowerCase() ?? "";
    return `${/^[A-Z]/.test(keyword) ? "A" : "a"}ddress${ending}`;
  });
}

/** Templates are full of them, and a harness leaves them in. */
function withoutComments(text: string): string {
  const opening = /<!--/g;
  const isCode = codeTest(text, opening);
  let kept = "";
  let from = 0;
  for (const { index } of text.matchAll(opening)) {
    if (index < from || isCode(index)) continue;
    const end = text.indexOf("-->", index);
    if (end === -1) break;
    kept += text.slice(from, index);
    from = end + "-->".length;
  }
  return kept + text.slice(from);
}

/** Tells whether the match of `pattern` at an index is in code. The parser gives no positions, so each match is labelled. */
function codeTest(text: string, pattern: RegExp): (index: number) => boolean {
  const label = `x${randomUUID().slice(0, 8)}`;
  const labelled = text.replace(pattern, (match, ...rest) => `${label}${rest.at(-2)}x${match}`);
  // In a text that is too complex to parse, nothing counts as code, so everything is escaped.
  const parsed = labelled === text ? [] : (unlessTooComplex(() => parser.parse(labelled, {})) ?? []);
  const tokens = parsed.flatMap((token) => token.children ?? token);
  const within = (...types: string[]) => {
    const code = tokens.filter(({ type }) => types.includes(type)).map(({ content }) => content);
    return new Set(
      Array.from(code.join().matchAll(new RegExp(`${label}(\\d+)x`, "g")), ([, index]) => Number(index)),
    );
  };
  const [blocks, spans] = [within("fence", "code_block"), within("code_inline")];

  // HTML at the start of a line ends the paragraph, and any code span with it.
  const startsLine = (index: number) =>
    text[index] === "<" &&
    /([\r\n][\s>*+\d.)-]*|[\s>*+\d.)-]{100})$/.test(text.slice(Math.max(index - 100, 0), index));
  return (index) => blocks.has(index) || (spans.has(index) && !startsLine(index));
}

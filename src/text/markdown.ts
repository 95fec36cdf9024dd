import { createHtmlParser, createParser, unlessTooComplex } from "./parser.ts";

// Reading what people wrote in Markdown, and writing Markdown that fits GitHub's limits.

const parser = createParser({ html: true, skipDeepBlocks: true });
/** Finds quotes and fences, and does not parse what is within a paragraph. */
const blockParser = createParser({ html: true, skipDeepBlocks: true });
blockParser.core.ruler.disable("inline");
const displayParser = createParser({ html: false }).disable("image");

const graphemes = new Intl.Segmenter();

/** Stands in for a text that was not read. It mentions nobody. */
export const TOO_COMPLEX = "[This text was left out, because its Markdown is too complex to read safely.]";
const SHOWN_AS_TYPED = "This is shown as typed, because its Markdown is too complex.";

/** A mention within these elements is shown, but notifies nobody. */
const CODE_OR_LINK = new Set(["code", "pre", "a"]);
/** Tags that change only how text looks. */
const STYLE_TAG = /<\/?(?:b|i|em|strong)>/g;

/** The "<" of a tag that GitHub's tag filter shows as text. Unescaped, it would make an HTML parser misread what follows. */
export const FILTERED_TAG = /<(?=\/?(title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext)\b)/gi;

/**
 * The author's own words, as plain text without quotes and HTML comments. The word "literal" replaces each piece of
 * code and each link, so "@cody cancel `ab12cd`" becomes "@cody cancel literal".
 */
export function prose(text: string): string {
  const html = unlessTooComplex(() => parser.render(text).replace(FILTERED_TAG, "&lt;"));
  if (html === undefined) return TOO_COMPLEX;
  return (
    unlessTooComplex(() => proseOfHtml(html)) ??
    // Hundreds of unclosed <b> tags nest too deeply. They start no quote or code, so try again without them.
    unlessTooComplex(() => proseOfHtml(html.replace(STYLE_TAG, " "))) ??
    TOO_COMPLEX
  );
}

function proseOfHtml(html: string): string {
  let words = "";
  /** For each open element, whether its text is skipped. */
  const isSkipped: boolean[] = [];
  let skippedDepth = 0;
  createHtmlParser({
    onopentag(tag, { href }) {
      const isCodeOrLink = CODE_OR_LINK.has(tag) && (tag !== "a" || href !== undefined);
      if (skippedDepth === 0) words += isCodeOrLink ? " literal " : " ";
      isSkipped.push(isCodeOrLink || tag === "blockquote");
      if (isSkipped.at(-1)) skippedDepth += 1;
    },
    onclosetag() {
      if (isSkipped.pop()) skippedDepth -= 1;
    },
    ontext(content) {
      if (skippedDepth === 0) words += content;
    },
  }).end(html);
  return words;
}

/** What a text shows outside its code, and the addresses of its links and images. A bare address is part of `words`. */
export function readLinks(text: string): { words: string; links: string[]; images: string[] } {
  const found: ReturnType<typeof readLinks> = { words: "", links: [], images: [] };
  let codeDepth = 0;
  unlessTooComplex(() =>
    createHtmlParser({
      onopentag(tag, { href, src }) {
        if (tag === "code" || tag === "pre") codeDepth += 1;
        if (tag === "a" && href) found.links.push(href);
        if (tag === "img" && src) found.images.push(src);
        found.words += " ";
      },
      onclosetag(tag) {
        if (tag === "code" || tag === "pre") codeDepth -= 1;
        found.words += " ";
      },
      ontext(content) {
        if (codeDepth === 0) found.words += content;
      },
    }).end(parser.render(text).replace(FILTERED_TAG, "&lt;")),
  );
  return found;
}

/** The addresses that are written out in plain text, without the punctuation after them. */
export function bareAddresses(words: string): string[] {
  return Array.from(words.matchAll(/\b(?:https?:\/\/|www\.)[^\s<>"]{1,2000}/g), ([address]) =>
    address.replace(/[.,;:!?')\]]{1,5}$/, "").replace(/^www\./, "https://www."),
  );
}

/** A reply without the quotes at its start, and with "\n" for every line end. */
export function afterQuotes(text: string): string {
  const tokens = unlessTooComplex(() => blockParser.parse(text, {}));
  if (!tokens) return TOO_COMPLEX;
  const firstUnquoted = tokens.find(({ level, type }) => level === 0 && !type.startsWith("blockquote"));
  return text
    .split(/\r\n?|\n/)
    .slice(firstUnquoted?.map?.[0] ?? 0)
    .join("\n")
    .trim();
}

/** A fenced block that shows `text` exactly, whatever backticks it holds. */
export function codeBlock(text: string, language = ""): string {
  const fence = "`".repeat(Math.max(3, longestBacktickRun(text) + 1));
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** Shows `text` as code within a line. Line ends become spaces. */
export function inlineCode(text: string): string {
  const longest = longestBacktickRun(text);
  const ticks = "`".repeat(longest + 1);
  const padding = longest > 0 ? " " : "";
  return `${ticks}${padding}${text.replace(/[\r\n]+/g, " ")}${padding}${ticks}`;
}

/** Truncates plain text to `limit` UTF-16 units with an ellipsis, never inside a character. */
export function cut(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const end = graphemes.segment(text.slice(0, limit + 1)).containing(limit - 1)?.index ?? 0;
  return `${text.slice(0, end)}…`;
}

/** As many of the first paragraphs as fit in `room` characters. */
export function firstThatFit(paragraphs: string[], room: number): string[] {
  let length = 0;
  return paragraphs.filter((paragraph) => {
    length += paragraph.length + 2;
    return length <= room;
  });
}

/**
 * Cuts Markdown to `limit`, and closes a code fence left open, so that what follows it is shown as written.
 * `sanitize` runs after the cut, because a cut can turn code into prose.
 */
export function fitMarkdown(text: string, limit: number, sanitize = (kept: string) => kept): string {
  const whole = text.length <= 2 * limit ? closeFence(sanitize(text)) : text;
  if (whole.length <= limit) return whole;

  const notice = "\n\n*The rest was cut to fit GitHub's limit.*";
  let room = limit - notice.length;
  // Each try cuts more than the last, since cutting what `sanitize` removes anyway, such as spaces, gains nothing.
  for (let leastCut = 64; room > 0; leastCut *= 8) {
    const kept = closeFence(sanitize(cut(text, room)));
    const excess = kept.length + notice.length - limit;
    if (excess <= 0) return kept + notice;
    room = Math.min(room, text.length) - Math.min(Math.max(excess, leastCut), Math.ceil(room / 2));
  }
  return "";
}

/** A text that is too complex to search for an open fence is put into a code block whole. */
function closeFence(text: string): string {
  // A paragraph added after the text is the last token, unless an open fence takes it in.
  const tokens = unlessTooComplex(() => blockParser.parse(`${text}\n\nprobe`, {}));
  if (!tokens) return `*${SHOWN_AS_TYPED}*\n\n${codeBlock(text)}`;
  const last = tokens.at(-1);
  return last?.type === "fence" ? `${text}\n${last.markup}` : text;
}

function longestBacktickRun(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}

/** HTML for the dashboard. The text's own HTML is escaped, and it loads no image. */
export function renderMarkdown(text: string): string {
  const html = unlessTooComplex(() => displayParser.render(text));
  // The dashboard's content security policy forbids the inline styles that align a table's cells.
  if (html !== undefined) return html.replace(/(?<=<t[hd]) style="[^"]*"/g, "");
  return `<p><em>${SHOWN_AS_TYPED}</em></p>\n<pre>${displayParser.utils.escapeHtml(text)}</pre>\n`;
}

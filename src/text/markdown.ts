import { Parser } from "htmlparser2";
import { createParser, unlessTooComplex } from "./parser.ts";

const markdown = createParser({ html: true });
const graphemes = new Intl.Segmenter();

/** Stands in for a text that was not read. It mentions nobody. */
export const TOO_COMPLEX = "[This text was left out, because its Markdown is too complex to read safely.]";

/** Elements whose text is shown, but is not the author addressing anyone. */
const LITERAL = new Set(["code", "pre", "a"]);

/** GitHub shows these tags as text, so they hide nothing that follows. */
export const FILTERED_TAG = /<(?=\/?(title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext)\b)/gi;

/** What the author says in their own voice: no quotes or HTML comments, and one `literal` word for each code span or link. */
export function prose(text: string): string {
  const html = unlessTooComplex(() => markdown.render(text));
  if (html === undefined) return TOO_COMPLEX;
  let spoken = "";
  const isAside: boolean[] = [];
  let depth = 0;
  new Parser({
    onopentag(tag, { href }) {
      const isLiteral = LITERAL.has(tag) && (tag !== "a" || href !== undefined);
      if (depth === 0) spoken += isLiteral ? " literal " : " ";
      isAside.push(isLiteral || tag === "blockquote");
      if (isAside.at(-1)) depth += 1;
    },
    onclosetag() {
      if (isAside.pop()) depth -= 1;
    },
    ontext(content) {
      if (depth === 0) spoken += content;
    },
  }).end(html.replace(FILTERED_TAG, "&lt;"));
  return spoken;
}

/** The text that follows the quotes with which a reply starts, with plain line ends. */
export function afterQuotes(text: string): string {
  const tokens = unlessTooComplex(() => markdown.parse(text, {}));
  if (!tokens) return TOO_COMPLEX;
  const first = tokens.find(({ level, type }) => level === 0 && !type.startsWith("blockquote"));
  return text
    .split(/\r\n?|\n/)
    .slice(first?.map?.[0] ?? 0)
    .join("\n")
    .trim();
}

/** Shows `text` exactly, whatever backticks it holds. */
export function codeBlock(text: string, language = ""): string {
  const fence = "`".repeat(Math.max(3, longestBacktickRun(text) + 1));
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

export function inlineCode(text: string): string {
  const longest = longestBacktickRun(text);
  const ticks = "`".repeat(longest + 1);
  const padding = longest > 0 ? " " : "";
  return `${ticks}${padding}${text.replace(/[\r\n]+/g, " ")}${padding}${ticks}`;
}

/** Cuts plain text to `limit` UTF-16 units, never inside a character. */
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

/** Cuts Markdown to `limit`, and closes a code fence left open, so that what follows it is shown as written. */
export function fitMarkdown(text: string, limit: number, finish = (kept: string) => kept): string {
  // `finish` comes after the cut, which can turn code into prose.
  const whole = text.length <= 2 * limit ? closeFence(finish(text)) : text;
  if (whole.length <= limit) return whole;

  const notice = "\n\n*The rest was cut to fit GitHub's limit.*";
  let room = limit - notice.length;
  while (room > 0) {
    const kept = closeFence(finish(cut(text, room)));
    const excess = kept.length + notice.length - limit;
    if (excess <= 0) return kept + notice;
    room = Math.min(room, text.length) - Math.min(Math.max(excess, 64), Math.ceil(room / 2));
  }
  return "";
}

function closeFence(text: string): string {
  // A paragraph after the text comes out last, unless a fence swallowed it.
  const tokens = unlessTooComplex(() => markdown.parse(`${text}\n\nprobe`, {}));
  if (!tokens) return `*This is shown as typed, because its Markdown is too complex.*\n\n${codeBlock(text)}`;
  const last = tokens.at(-1);
  return last?.type === "fence" ? `${text}\n${last.markup}` : text;
}

function longestBacktickRun(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}

// Writes Markdown that fits GitHub's limits, and renders it for the dashboard.

import { createParser, parseBlocks, unlessTooComplex } from "./parser.ts";

const displayParser = createParser({ html: false }).disable("image");

const graphemes = new Intl.Segmenter();

const SHOWN_AS_TYPED = "This is shown as typed, because its Markdown is too complex.";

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
  const tokens = parseBlocks(`${text}\n\nprobe`);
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

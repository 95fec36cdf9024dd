// Markdown and HTML that are short to write and costly to read, for the fuzzer and for bench/markdown.mjs.

const fill = (piece, length) => piece.repeat(Math.max(Math.floor(length / piece.length), 1));
/** `piece` as often as fits between `before` and `after`. */
const repeated =
  (piece, before = "", after = "") =>
  (length) =>
    before + fill(piece, length - before.length - after.length) + after;
const nested = (open, middle, close) => (length) => {
  const depth = Math.floor((length - middle.length) / (open.length + close.length));
  return open.repeat(depth) + middle + close.repeat(depth);
};
/** `piece(0)`, `piece(1)` and so on. */
const numbered = (piece) => (length) => {
  let text = "";
  for (let index = 0; text.length + piece(index).length <= length; index += 1) text += piece(index);
  return text;
};
const header = (columns) => `${"|a".repeat(columns)}|\n${"|-".repeat(columns)}|\n`;

export const plainText = repeated(
  "The build fails on the second try, and the log does not say why. It worked last week.\n\n",
);

/** Large and dense, but written in good faith. Every reader must read these whole. */
export const ORDINARY_SHAPES = {
  "table of words": repeated("| parser | 12.5 ms | `ok` | passed |\n", header(4)),
  "table of digits": repeated(`${"|1".repeat(20)}|\n`, header(20)),
  "table with short rows": repeated("| one | two | three | four |\n| five |\n", header(4)),
  "list of letters": repeated("- a\n"),
  "nested list of tasks": repeated("- [x] **Step**\n  - see [it](https://example.com/a)\n    1. then\n"),
  // Pasting drops the escape characters, which leaves brackets that never close.
  "log with colour codes": repeated("[32m[INFO][0m built in 3 s\n"),
  "fence of newlines": repeated("\n", "```\n", "```"),
};

/** Each takes a length, and returns a text of about that length. */
export const AWKWARD_SHAPES = {
  "wide tables": repeated(`${header(256)}${"x\n".repeat(256)}\n`),
  "empty cells": repeated(`${"|".repeat(257)}\n`, header(256)),
  "one long address, used often": (length) => `[a]: /${fill("x", length / 2)}\n\n${fill("[a] ", length / 2)}`,
  "one long title, used often": (length) =>
    `[a]: / '${fill('"', length / 2)}'\n\n${fill("![a]", length / 2)}`,
  "one address, used often": repeated("[a] ", `[a]: /${"x".repeat(20)}\n\n`),
  "link definitions": numbered((index) => `[${index}]: a\n`),
  "unclosed link title": repeated("a\n", '[a]: b "'),
  links: repeated("[a](b)"),
  "unclosed links": repeated("[a]("),
  "unclosed links before a long address": repeated("x", "[](".repeat(32)),
  "bare addresses": repeated("http://a.b ", "`@a` "),
  "broken addresses": repeated("http://", "`@a` "),
  "many footnotes": numbered((index) => `[^${index}]\n\n[^${index}]: a\n\n`),
  "one footnote, used often": repeated("[^a]", "[^a]: b\n\n"),
  "unclosed footnote labels": repeated("[^", "[^a]: b\n\n"),
  "nested footnotes": repeated("[^a]: "),
  "opening brackets": repeated("["),
  "opening brackets before a link": repeated("[", "", "](a)"),
  "runs of brackets": repeated(`${"[".repeat(90)}](a)`),
  "nested brackets": nested("[", "a", "]"),
  "nested images": repeated(`${"![".repeat(40)}a${"](b)".repeat(40)}`),
  "nested quotes": repeated("> "),
  "deep quote with lazy lines": repeated("a\n", "> ".repeat(90)),
  "deep quote with marked lines": repeated(`${">".repeat(90)}a\n`),
  "quotes that end at once": repeated("> #\na\n"),
  "short quotes before a long one": (length) => fill("> #\na\n", length / 40) + fill(">\n", length * 0.97),
  "nested lists": repeated(`${"- ".repeat(45)}a\n`),
  "deep list with lazy lines": repeated("a\n", "- ".repeat(45)),
  "empty list items": repeated("-\n"),
  "short paragraphs": repeated("a\n\n"),
  "empty headings": repeated("#\n"),
  "short lines": repeated("a\n"),
  "blank lines": repeated("\n", "a", "b"),
  spaces: repeated(" ", "a", "b"),
  "quoted blank lines": repeated(">\n", "> ```\n"),
  backticks: repeated("`", "a"),
  "backtick runs of every length": numbered((index) => `${"`".repeat(index + 1)}a`),
  "code spans": repeated("`@a` "),
  asterisks: repeated("*", "a"),
  "unclosed emphasis": repeated("*a _b "),
  "nested emphasis": nested("*a ", "b", " a*"),
  strikethrough: repeated("~~a"),
  escapes: repeated("\\*"),
  entities: repeated("&amp;&#64;"),
  "unfinished entities": repeated("&a"),
  "unclosed tags": repeated("<b>"),
  "unclosed blocks": repeated("<div>"),
  "stray closing tags": repeated("</a>", "<div>".repeat(500)),
  "unfinished tags": repeated('<a b="'),
  "unclosed comments": repeated("<!--", "a `b` "),
  "tag with no-break spaces": repeated(" b=c\u00a0\u00a0d", "a <a"),
  "line that is a tag with no-break spaces": repeated("\u00a0b", "<a b=c"),
  "widely indented HTML lists": repeated("a\n", '<ol start="100000000000000000000"><li>'.repeat(8)),
  "HTML quotes of blank lines": repeated("\n", `<pre></pre>${"<blockquote>".repeat(8)}a`, "b"),
  mentions: repeated("@cody "),
  "at signs": repeated("@", "`a` "),
  "at signs before spaces": (length) => fill("@a ", length * 0.75) + fill(" ", length * 0.25),
  "closing keywords": repeated("fix[", "`a` "),
  "keyword before brackets": repeated("[", "fixes "),
  "keyword before underscores": repeated("_", "fixes "),
  "invisible characters": repeated("a\u200b"),
  "one long character": repeated("\u0301", "a"),
  flags: repeated("🇩🇪"),
  "starts of private keys": repeated("-----BEGIN PRIVATE KEY-----\n"),
  "starts of passwords": repeated("://a:"),
  "starts of tokens": repeated("ghs_1"),
  "unfinished colour codes": repeated(";", "\x1b["),
  "overlong opening of a colour code": repeated(";#", "\x1b"),
  "unfinished terminal links": repeated("\x1b]a"),
  "lines that look like trailers": repeated("a: b: c\n", "a\n\n", "."),
  "timestamps that never end": repeated("2026-"),
  "errors in a job's log": repeated("##[error]"),
};

const PIECES = [
  ...["\n", "\n\n", " ", "    ", "\t", "\r", "\u00a0", "\u200b", "a", "word ", "\\", "&", "&amp;", "@cody "],
  ...["> ", "- ", "1. ", "#", "|", "|-", header(30), "`", "``", "```", "~~", "*", "_", "**", "fixes ", "#1"],
  ...["[", "]", "![", "](", ")", "(", "[a]", "[a]: ", "[^a]", "[^a]: ", "'", '"', "http://a.b/"],
  ...["<", ">", "<b>", "</b>", "<div>", "<li>", "<ol>", "<blockquote>", "<pre>", "<a href=", "<!--", "-->"],
];

/** A text of about `length`: a few runs, each a named shape or some pieces repeated. A seed always gives the same text. */
export function randomShape(seed, length) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const below = (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (choices) => choices[below(choices.length)];
  const pieces = (count) => Array.from({ length: count }, () => pick(PIECES)).join("");
  const run = () =>
    below(4) === 0
      ? pick(Object.values(AWKWARD_SHAPES))
      : repeated(pieces(1 + below(4)), pieces(below(4)), pieces(below(3)));
  const runs = Array.from({ length: 1 + below(3) }, run);
  return runs.map((shape) => shape(length / runs.length)).join("");
}

// Reads what people wrote in Markdown: their own words, and their links.

import { createHtmlParser, createParser, parseBlocks, unlessTooComplex } from "./parser.ts";

const parser = createParser({ html: true, skipDeepBlocks: true });

/** Stands in for a text that was not read. It mentions nobody. */
export const TOO_COMPLEX = "[This text was left out, because its Markdown is too complex to read safely.]";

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
  const tokens = parseBlocks(text);
  if (!tokens) return TOO_COMPLEX;
  const firstUnquoted = tokens.find(({ level, type }) => level === 0 && !type.startsWith("blockquote"));
  return text
    .split(/\r\n?|\n/)
    .slice(firstUnquoted?.map?.[0] ?? 0)
    .join("\n")
    .trim();
}

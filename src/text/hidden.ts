import type { Token } from "markdown-it";
import { createHtmlToMarkdown } from "./html-to-markdown.ts";
import { createParser, unlessTooComplex } from "./parser.ts";
import { FILTERED_TAG, TOO_COMPLEX } from "./prose.ts";

// A model reads Markdown's source, and a maintainer reads what GitHub renders. Text that is only in the source, such as
// an HTML comment, could give the model instructions that no maintainer has seen.

/** The result can be longer than the text, since a reference link is written out with its address. */
const MAX_GROWTH = 4;
const BASE_LENGTH = 10_000;

// Like GitHub, it shows only the footnotes that are referred to, and accepts any address in a link.
const parser = createParser({ html: true, footnotes: true });
parser.validateLink = () => true;
const footnoteLabel = (token?: Token) => `[^${parser.utils.escapeHtml(String(token?.meta?.label))}]`;
parser.renderer.rules.footnote_ref = (tokens, index) => footnoteLabel(tokens[index]);
parser.renderer.rules.footnote_open = (tokens, index) => `<br>${footnoteLabel(tokens[index])}: `;
for (const rule of ["block_open", "block_close", "close", "anchor"])
  parser.renderer.rules[`footnote_${rule}`] = () => "";

/**
 * Markdown without what GitHub does not show. A block that hides nothing stays exactly as it was written.
 * A text that is too complex to check is replaced whole by a notice.
 */
export function stripHidden(text: string): string {
  const maxLength = BASE_LENGTH + MAX_GROWTH * text.length;
  const kept = unlessTooComplex(() => shownBlocks(text, maxLength).filter(Boolean).join("\n\n"));
  if (kept === undefined || kept.length > maxLength) return TOO_COMPLEX;
  return kept.replace(/\s+/g, "") === text.replace(/\s+/g, "") ? text : kept;
}

/** Each top-level block: its source if it hides nothing, or else Markdown rebuilt from what it shows. */
function shownBlocks(text: string, maxLength: number): string[] {
  const lines = text.split(/\r\n?|\n/);
  const env = {};
  const tokens = parser.parse(text, env);
  const starts = [...tokens.keys()].filter((index) => tokens[index]?.level === 0 && tokens[index].map);

  // One converter for all blocks, because a comment that one block leaves open hides the next.
  const toMarkdown = createHtmlToMarkdown(maxLength);
  return starts.map((start, index) => {
    const html = parser.renderer.render(tokens.slice(start, starts[index + 1]), parser.options, env);
    const source = lines
      .slice(...(tokens[start]?.map ?? []))
      .join("\n")
      .trimEnd();
    const shown = toMarkdown(html.replace(FILTERED_TAG, "&lt;"));
    const hidesNothing = !html.includes("<!") && withoutMarkup(shown) === withoutMarkup(source);
    return hidesNothing ? source : shown;
  });
}

/** The indent matches no line end. With `\s`, the search would run from every blank line to the last: quadratic time. */
const LIST_NUMBER = /^(?:>|[^\S\n\r\u2028\u2029])*\d{1,9}[.)]/gm;
const SPACE_OR_PUNCTUATION = /[\s!-/:-@[-`{-~]+/g;

/** Leaves the characters that could spell an instruction. */
function withoutMarkup(text: string): string {
  return text.replace(LIST_NUMBER, "").replace(SPACE_OR_PUNCTUATION, "");
}

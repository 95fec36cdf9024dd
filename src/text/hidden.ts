import footnotes from "markdown-it-footnote";
import { createReader } from "./html-reader.ts";
import { FILTERED_TAG, TOO_COMPLEX } from "./markdown.ts";
import { createParser, unlessTooComplex } from "./parser.ts";

// A model reads Markdown's source, and a maintainer reads what GitHub makes of it. Orders can hide in the difference.

// Like GitHub, it shows only the footnotes that are referred to, and takes a link with any address for a link.
const markdown = createParser({ html: true }).use(footnotes).disable("footnote_inline");
markdown.validateLink = () => true;
const labelOf = ({ meta }: { meta?: Record<string, unknown> | null } = {}) =>
  `[^${markdown.utils.escapeHtml(String(meta?.label))}]`;
markdown.renderer.rules.footnote_ref = (tokens, index) => labelOf(tokens[index]);
markdown.renderer.rules.footnote_open = (tokens, index) => `<br>${labelOf(tokens[index])}: `;
for (const rule of ["block_open", "block_close", "close", "anchor"])
  markdown.renderer.rules[`footnote_${rule}`] = () => "";

/** Markdown without what GitHub does not show. A block that hides nothing stays exactly as it was written. */
export function stripHidden(text: string): string {
  const lines = text.split(/\r\n?|\n/);
  const env = {};
  const tokens = unlessTooComplex(() => markdown.parse(text, env));
  if (!tokens) return TOO_COMPLEX;
  const starts = [...tokens.keys()].filter((index) => tokens[index]?.level === 0 && tokens[index].map);

  // One reader for all blocks, because a comment that one leaves open hides the next.
  const show = createReader();
  const blocks = starts.map((start, index) => {
    const html = markdown.renderer.render(tokens.slice(start, starts[index + 1]), markdown.options, env);
    const source = lines
      .slice(...(tokens[start]?.map ?? []))
      .join("\n")
      .trimEnd();
    const shown = show(html.replace(FILTERED_TAG, "&lt;"));
    return !html.includes("<!") && substanceOf(shown) === substanceOf(source) ? source : shown;
  });

  const kept = blocks.filter(Boolean).join("\n\n");
  return kept.replace(/\s+/g, "") === text.replace(/\s+/g, "") ? text : kept;
}

/** All that could carry a message. The rest is markup. */
function substanceOf(text: string): string {
  return text.replace(/^(?:>|[^\S\n\r\u2028\u2029])*\d{1,9}[.)]/gm, "").replace(/[\s!-/:-@[-`{-~]+/g, "");
}

import { codeBlock, inlineCode } from "./markdown.ts";
import { createHtmlParser, TooComplexError } from "./parser.ts";
import { withoutInvisible } from "./plain.ts";

/** Invisible characters that can encode whole sentences, so they are removed even from code. */
const INVISIBLE_MESSAGE = /[\u{e0000}-\u{e0fff}]|[\ufe00-\ufe0f\u200b-\u200f\u2060-\u2064]{4,}/gu;

const STARTS_A_LINE = /^(div|h\d|tr|table|details|summary|hr|br)$/;
/** GitHub does not show a fence's info string, so it is kept only if it is the name of a language. */
const LANGUAGE =
  /^language-(bash|c|console|cpp|cs|csharp|css|diff|go|html|ini|java|javascript|jsx?|json|kotlin|log|markdown|md|php|py|python|rb|rs|ruby|rust|sh|shell|sql|suggestion|swift|text|toml|tsx?|txt|typescript|xml|ya?ml)$/;
const URL_OR_PATH = /^(https?:\/\/|[./#]|[\w-]+[./])\S{0,2000}$/;
/** Quotes, list items and links that nest deeper keep their text, and lose their markup. Each level copies its text. */
const MAX_MARKUP_DEPTH = 8;

/** `before` is the output up to the opening tag. `wrap` adds the markup to the content, once the element closes. */
type OpenElement = { tag: string; before: string; wrap(text: string): string };

/**
 * Returns a function that turns HTML back into plain Markdown, with no comments and no attributes but addresses.
 * Each call continues the same document, so an element or comment that one call leaves open is still open in the next.
 * It throws `TooComplexError` once it has added more than `maxMarkup` characters of indents, quote marks and addresses.
 */
export function createHtmlToMarkdown(maxMarkup: number): (html: string) => string {
  let shown = "";
  let markupLength = 0;
  let code: { tag: string; text: string; language?: string } | undefined;
  const open: OpenElement[] = [];
  /** For each list that is open, the number of its next item, or `NaN` if it has bullets. */
  const itemNumbers: number[] = [];

  const nextListMarker = () => {
    const number = itemNumbers.pop() ?? Number.NaN;
    itemNumbers.push(number + 1);
    return Number.isNaN(number) ? "- " : `${number}. `;
  };
  const close = () => {
    const element = open.pop();
    if (!element) return;
    const wrapped = element.wrap(shown);
    markupLength += Math.max(wrapped.length - shown.length, 0);
    if (markupLength > maxMarkup) throw new TooComplexError("The HTML needs too much markup.");
    shown = element.before + wrapped;
  };

  const parser = createHtmlParser({
    onopentag(tag, { href = "", src = "", class: className = "", start = "1" }) {
      if (tag === "ol" || tag === "ul")
        itemNumbers.push(tag === "ol" ? Number.parseInt(start, 10) : Number.NaN);
      if (tag === "pre" || tag === "code") code ??= { tag, text: "" };
      if (code) {
        code.language ??= LANGUAGE.exec(className)?.[1];
        return;
      }
      const wrap = tag === "li" ? asListItem(nextListMarker()) : markupAround(tag, href);
      if (wrap && open.length < MAX_MARKUP_DEPTH) {
        open.push({ tag, before: shown, wrap });
        shown = "";
      } else {
        shown += markupBefore(tag, src);
      }
    },
    ontext(text) {
      if (code) code.text += text.replace(INVISIBLE_MESSAGE, "");
      else shown += withoutInvisible(text);
    },
    onclosetag(tag) {
      if (tag === "ol" || tag === "ul") itemNumbers.pop();
      if (code?.tag === tag) {
        shown += tag === "pre" ? `\n${codeBlock(code.text, code.language)}\n` : inlineCode(code.text);
        code = undefined;
      }
      if (open.at(-1)?.tag === tag) close();
    },
  });

  return (html) => {
    parser.write(html);
    while (open.length > 0) close();
    const all = shown + (code ? codeBlock(code.text) : "");
    [shown, code] = ["", undefined];
    return all.trim();
  };
}

/** Only the markup that changes what text means is kept: quotes, strikethrough and links. */
function markupAround(tag: string, href: string): OpenElement["wrap"] | undefined {
  if (tag === "blockquote") return (text) => `${text.trim().replace(/^/gm, "> ")}\n`;
  if (["s", "del", "strike"].includes(tag)) return (text) => `~~${text}~~`;
  if (tag !== "a" || !URL_OR_PATH.test(href)) return undefined;
  return (text) => (text.trim() === "" || text === href ? text : `[${text}](${withoutInvisible(href)})`);
}

function asListItem(marker: string): OpenElement["wrap"] {
  return (text) => marker + text.trim().replace(/\n(?=.)/g, `\n${" ".repeat(marker.length)}`);
}

function markupBefore(tag: string, src: string): string {
  if (tag === "img") return URL_OR_PATH.test(src) ? `![](${withoutInvisible(src)})` : "";
  if (tag === "td" || tag === "th") return "| ";
  if (/^h\d$/.test(tag)) return `\n${"#".repeat(Number(tag[1]))} `;
  return STARTS_A_LINE.test(tag) ? "\n" : "";
}

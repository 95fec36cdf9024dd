import { Parser } from "htmlparser2";
import { withoutInvisible } from "./invisible.ts";
import { codeBlock, inlineCode } from "./markdown.ts";

/** These can spell out whole sentences, so they go even from code. */
const SPELLING = /[\u{e0000}-\u{e0fff}]|[\ufe00-\ufe0f\u200b-\u200f\u2060-\u2064]{4,}/gu;

const BLOCK = /^(div|h\d|tr|table|details|summary|hr|br)$/;
/** A fence's label is not shown either, so only the name of a language may stay. */
const LANGUAGE =
  /^language-(bash|c|console|cpp|cs|csharp|css|diff|go|html|ini|java|javascript|jsx?|json|kotlin|log|markdown|md|php|py|python|rb|rs|ruby|rust|sh|shell|sql|suggestion|swift|text|toml|tsx?|txt|typescript|xml|ya?ml)$/;
const ADDRESS = /^(https?:\/\/|[./#]|[\w-]+[./])\S{0,2000}$/;
/** Each level goes over its text again. */
const MAX_DEPTH = 8;

/** An element that is open, and how its text is marked up once it closes. */
type Wrapper = { tag: string; before: string; wrap(text: string): string };

/** Turns HTML, piece by piece, back into plain Markdown, with no comments and no attributes but addresses. */
export function createReader(): (html: string) => string {
  let shown = "";
  let code: { tag: string; text: string; language?: string } | undefined;
  const open: Wrapper[] = [];
  /** For each list that is open, its next number, or `NaN`. */
  const numbers: number[] = [];

  const nextMarker = () => {
    const number = numbers.pop() ?? Number.NaN;
    numbers.push(number + 1);
    return Number.isNaN(number) ? "- " : `${number}. `;
  };
  const close = () => {
    const wrapper = open.pop();
    if (wrapper) shown = wrapper.before + wrapper.wrap(shown);
  };

  const parser = new Parser({
    onopentag(tag, { href = "", src = "", class: kind = "", start = "1" }) {
      if (tag === "ol" || tag === "ul") numbers.push(tag === "ol" ? Number.parseInt(start, 10) : Number.NaN);
      if (tag === "pre" || tag === "code") code ??= { tag, text: "" };
      if (code) {
        code.language ??= LANGUAGE.exec(kind)?.[1];
        return;
      }
      const wrap = tag === "li" ? asItem(nextMarker()) : wrapOf(tag, href);
      if (wrap && open.length < MAX_DEPTH) {
        open.push({ tag, before: shown, wrap });
        shown = "";
      } else {
        shown += openingOf(tag, src);
      }
    },
    ontext(text) {
      if (code) code.text += text.replace(SPELLING, "");
      else shown += withoutInvisible(text);
    },
    onclosetag(tag) {
      if (tag === "ol" || tag === "ul") numbers.pop();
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

/** The markup that changes what text means: who said it, whether it still holds, and where it leads. */
function wrapOf(tag: string, href: string): Wrapper["wrap"] | undefined {
  if (tag === "blockquote") return (text) => `${text.trim().replace(/^/gm, "> ")}\n`;
  if (["s", "del", "strike"].includes(tag)) return (text) => `~~${text}~~`;
  if (tag !== "a" || !ADDRESS.test(href)) return undefined;
  return (text) => (text.trim() === "" || text === href ? text : `[${text}](${withoutInvisible(href)})`);
}

function asItem(marker: string): Wrapper["wrap"] {
  return (text) => marker + text.trim().replace(/\n(?=.)/g, `\n${" ".repeat(marker.length)}`);
}

function openingOf(tag: string, src: string): string {
  if (tag === "img") return ADDRESS.test(src) ? `![](${withoutInvisible(src)})` : "";
  if (tag === "td" || tag === "th") return "| ";
  if (/^h\d$/.test(tag)) return `\n${"#".repeat(Number(tag[1]))} `;
  return BLOCK.test(tag) ? "\n" : "";
}

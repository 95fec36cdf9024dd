import { Parser } from "htmlparser2";
import { codeBlock, FILTERED_TAG, inlineCode, markdown } from "./markdown.ts";

// A model reads Markdown's source, and a maintainer reads what GitHub makes of it. Orders can hide in the difference.

const IGNORABLE = /[\p{Default_Ignorable_Code_Point}\p{Cc}]+/gu;
/** Emoji and some scripts need one or two of these between their characters. */
const JOINER = /^(\ufe0f?\u200d|\u200c|\ufe0e|\ufe0f)$/u;
/** These can spell out whole sentences, so they go even from code. */
const SPELLING = /[\u{e0000}-\u{e0fff}]/gu;

const BLOCK = /^(p|div|h\d|ul|ol|li|tr|table|blockquote|details|summary|hr|br)$/;
/** A fence's label is not shown either, so only the name of a language may stay. */
const LANGUAGE =
  /^language-(bash|c|console|cpp|cs|csharp|css|diff|go|html|ini|java|javascript|jsx?|json|kotlin|log|markdown|md|php|py|python|rb|rs|ruby|rust|sh|shell|sql|suggestion|swift|text|toml|tsx?|txt|typescript|xml|ya?ml)$/;
const WEB_ADDRESS = /^(https?:\/\/|[./#])\S{0,2000}$/;

export function withoutInvisible(text: string): string {
  return text.replace(IGNORABLE, (run) => (JOINER.test(run) ? run : run.replace(/[^\t\n\r]/gu, "")));
}

/** Markdown without what GitHub does not show. A block that hides nothing stays exactly as it was written. */
export function visible(text: string): string {
  const lines = text.split(/\r\n?|\n/);
  const env = {};
  const tokens = markdown.parse(text, env);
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
  return text.replace(/^[\s>]*\d{1,9}[.)]/gm, "").replace(/[\s!-/:-@[-`{-~]+/g, "");
}

/** Turns HTML back into plain Markdown, with no comments and no attributes but addresses. */
function createReader(): (html: string) => string {
  let shown = "";
  let code: { tag: string; text: string; language?: string } | undefined;
  let link: { href: string; before: string } | undefined;

  const parser = new Parser({
    onopentag(tag, { href = "", src = "", class: kind = "" }) {
      if (tag === "pre" || tag === "code") code ??= { tag, text: "" };
      if (code) code.language ??= LANGUAGE.exec(kind)?.[1];
      else if (tag === "a" && !link && WEB_ADDRESS.test(href)) [link, shown] = [{ href, before: shown }, ""];
      else if (tag === "img" && WEB_ADDRESS.test(src)) shown += `![](${withoutInvisible(src)})`;
      else shown += openingOf(tag);
    },
    ontext(text) {
      if (code) code.text += text.replace(SPELLING, "");
      else shown += withoutInvisible(text);
    },
    onclosetag(tag) {
      if (code?.tag === tag) {
        shown += tag === "pre" ? `\n${codeBlock(code.text, code.language)}\n` : inlineCode(code.text);
        code = undefined;
      }
      if (link && tag === "a") {
        const isBare = shown.trim() === "" || shown === link.href;
        shown = link.before + (isBare ? shown : `[${shown}](${withoutInvisible(link.href)})`);
        link = undefined;
      }
    },
  });

  return (html) => {
    parser.write(html);
    const all = (link?.before ?? "") + shown + (code ? codeBlock(code.text) : "");
    [shown, link, code] = ["", undefined, undefined];
    return all.trim();
  };
}

function openingOf(tag: string): string {
  if (tag === "li") return "- ";
  if (tag === "td" || tag === "th") return "| ";
  if (/^h\d$/.test(tag)) return `\n${"#".repeat(Number(tag[1]))} `;
  return BLOCK.test(tag) && tag !== "p" ? "\n" : "";
}

// Valid YAML that does not mean what its author typed. The parser accepts all of this in silence.

import { CST, type Document, isMap, isScalar, isSeq, Lexer, type Node, type Scalar, visit } from "yaml";

/** `offset` counts characters from the start of the file. */
export type YamlMistake = { offset: number; message: string };

const QUOTE_IT = "put the whole value in quotes";
/** Each of these keys has a shell command, or a list of them. */
const SHELL_COMMAND_KEYS = ["setup", "verify", "run", "ready"];

/** Each of these has a list whose items often contain a comma, as in `--ignore=E501,W503`. */
const COMMAND_LIST_KEYS = ["setup", "verify", "command", "engine"];

/** Each of these has a sentence, in which any `#word` is likely to be meant. */
const PROSE_KEYS = ["instructions", "task", "display_name"];

/** `#12`, on the value's line or at the start of an indented one after it. No comment starts so. */
const NUMBER_AFTER_HASH = /^[ \t]*(\r?\n[ \t]+)?#\d/;
const WORD_AFTER_HASH = /^[ \t]*#[^\s#]/;

/** An editor may show these as the end of a line, but a YAML comment runs on past them. */
const OTHER_LINE_END = /[\v\f\u0085\u2028\u2029]/;

/** Finds a line end that the parser does not know. After a comment, it would hide every key that follows. */
export function findWrongLineEnd(text: string): YamlMistake | undefined {
  const advice = "save the file with LF or CRLF line ends";
  const bareReturn = text.search(/\r(?!\n)/);
  if (bareReturn >= 0) return { offset: bareReturn, message: `this line ends with CR alone; ${advice}` };

  for (const token of new Lexer().lex(text)) {
    const lineEnd = CST.tokenType(token) === "comment" && OTHER_LINE_END.exec(token.trimEnd())?.[0];
    if (!lineEnd) continue;
    const code = lineEnd.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    return { offset: text.indexOf(token), message: `U+${code} does not end this comment; ${advice}` };
  }
  return undefined;
}

/** Finds the values of which YAML took a part for its own syntax. */
export function findMisreadValues(document: Document, text: string): YamlMistake[] {
  return [
    ...findMisreadTags(document, text),
    ...findMisreadAnchors(document, text),
    ...findCutValues(document, text),
  ];
}

/** `! grep x` is read as `grep x`, and `!grep x` as `x`. Standard tags, such as `!!str`, are fine. */
function findMisreadTags(document: Document, text: string): YamlMistake[] {
  const tags = document.warnings
    .filter(({ code }) => code === "TAG_RESOLVE_FAILED")
    .map(({ pos: [start, end] }) => ({ offset: start, tag: text.slice(start, end) }));
  visit(document, {
    Value(_, node) {
      if (node.tag === "!") tags.push({ offset: text.lastIndexOf("!", startOf(node) - 1), tag: "!" });
    },
  });
  return tags.map(({ offset, tag }) => ({
    offset,
    message: `YAML reads ${tag} as a tag, and drops it; ${QUOTE_IT}`,
  }));
}

/** `&>log make` is read as `make` with the anchor `>log`, and `*.sh` as an alias of the anchor `.sh`. */
function findMisreadAnchors(document: Document, text: string): YamlMistake[] {
  const mistakes: YamlMistake[] = [];
  const anchors = new Map<string, Node>();
  const aliased = new Set<string>();
  visit(document, {
    Value(_, node) {
      if (node.anchor) anchors.set(node.anchor, node);
    },
    Alias(_, alias) {
      aliased.add(alias.source);
      if (anchors.has(alias.source)) return;
      const message = `YAML reads *${alias.source} as an alias, but no such anchor comes before it; ${QUOTE_IT}`;
      mistakes.push({ offset: startOf(alias), message });
    },
  });

  for (const [name, node] of anchors) {
    // No shell command starts with & and a word, so that is an anchor even while nothing uses it.
    if (aliased.has(name) || /^[\p{L}\d_.]/u.test(name)) continue;
    const message = `YAML reads &${name} as an anchor, and drops it; ${QUOTE_IT}`;
    mistakes.push({ offset: text.lastIndexOf(`&${name}`, startOf(node)), message });
  }
  return mistakes;
}

/** Finds the values that YAML ends, or joins to others, where their author would not. */
function findCutValues(document: Document, text: string): YamlMistake[] {
  const mistakes: YamlMistake[] = [];
  visit(document, {
    Pair(_, { key, value }) {
      const name = String(isScalar(key) && key.value);
      const members = isMap(value) ? value.items.map((pair) => pair.value) : [value];
      for (const scalar of (isSeq(value) ? value.items : members).filter((each) => isScalar(each))) {
        const message =
          (SHELL_COMMAND_KEYS.includes(name) && describeMisreadCommand(scalar, text)) ||
          (COMMAND_LIST_KEYS.includes(name) && isSeq(value) && describeSplitItem(scalar, text)) ||
          ([...PROSE_KEYS, ...SHELL_COMMAND_KEYS, "env"].includes(name) &&
            describeCutText(scalar, text, PROSE_KEYS.includes(name)));
        if (message) mistakes.push({ offset: startOf(scalar), message });
      }
    },
  });
  return mistakes;
}

/** `[make,pytest]` is plainly two items. With a space or an option before it, such a comma may well be part of one. */
function describeSplitItem({ type, source = "", range }: Scalar, text: string): string | undefined {
  if (type !== "PLAIN" || !range || !/^-|[\s=]/.test(source) || !/^,[^\s\]]/.test(text.slice(range[1])))
    return undefined;
  return "YAML starts a new item at the comma; put the whole item in quotes, or a space after the comma";
}

function describeCutText(
  { type, source, range }: Scalar,
  text: string,
  isProse: boolean,
): string | undefined {
  if (type !== "PLAIN" || !range) return undefined;
  const rest = text.slice(range[1]);
  // With nothing before it, `#fff` is the value.
  const isMeant = NUMBER_AFTER_HASH.test(rest) || ((isProse || source === "") && WORD_AFTER_HASH.test(rest));
  if (!isMeant) return undefined;
  return `YAML ends this text at the #; ${QUOTE_IT}, or a space after the # of a comment`;
}

function describeMisreadCommand({ type, value, range }: Scalar, text: string): string | undefined {
  if (typeof value !== "string" || !range) return undefined;
  const typed = text.slice(range[0], range[1]);

  const continuations = (command: string) => command.match(/\\\r?\n/g)?.length ?? 0;
  if (type !== "QUOTE_DOUBLE" && continuations(value) < continuations(typed))
    return "YAML joins these lines, so the \\ would escape a space; remove it, or start the item with |";
  if (type !== "PLAIN") return undefined;
  if (/\n *- /.test(typed))
    return "YAML joins the next item to this command; indent both items alike, or start the item with |";

  const cutAt = /^[ \t]*([#,])/.exec(text.slice(range[1]))?.[1];
  if (cutAt && hasOpenQuote(value))
    return `YAML ends this command at the ${cutAt} in its quotes; ${QUOTE_IT}`;
  return undefined;
}

function hasOpenQuote(command: string): boolean {
  let quote: string | undefined;
  for (let index = 0; index < command.length; index += 1) {
    const character = command[index];
    if (character === "\\" && quote !== "'") index += 1;
    else if (character === quote) quote = undefined;
    else if (!quote && (character === "'" || character === '"')) quote = character;
  }
  return quote !== undefined;
}

function startOf(node: Node): number {
  return node.range?.[0] ?? 0;
}

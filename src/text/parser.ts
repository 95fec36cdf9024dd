import { type Handler, Parser as HtmlParser } from "htmlparser2";
import MarkdownIt, {
  type MarkdownIt as Markdown,
  type MarkdownItOptions,
  type StateInline,
  type Token,
} from "markdown-it";
import footnotePlugin from "markdown-it-footnote";

// Every Markdown and HTML parser is made here. Left alone, the libraries let a few bytes cost seconds: markdown-it pads
// each short row of a table with empty cells, for example. So each parse has a budget that grows with the text's
// length, and stops when it is spent. It never returns a partial result, since later text, such as a link
// definition, can change what earlier text hides.

/** A step is about one try of the parser's rules. A table of single digits takes 9 for each character. */
const STEPS_PER_CHARACTER = 10;
const BASE_STEPS = 20_000;
const STEPS_PER_TOKEN = 4;
const STEPS_PER_ADDRESS = 40;
/** How many characters a rule can scan for the price of one step. */
const SCANNED_PER_STEP = 16;

/** The empty cells that fill a table's short rows have no characters to pay for them, so they have a budget of their own. */
const BASE_PADDING_CELLS = 1500;
const CHARACTERS_PER_PADDING_CELL = 16;

/** htmlparser2 goes through all open elements for each tag, so deep nesting is quadratic. Chromium has the same limit. */
const MAX_HTML_DEPTH = 512;

/** Stops a reader in the middle of a text that would cost too much. */
export class TooComplexError extends Error {}

/** The result of `read`, or `undefined` if it threw `TooComplexError`. */
export function unlessTooComplex<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof TooComplexError) return undefined;
    throw error;
  }
}

/** What is left for the parse that is under way. Parsing is synchronous, so a parser needs only one. */
class Budget {
  #steps = 0;
  #paddingCells = 0;

  reset(textLength: number): void {
    this.#steps = BASE_STEPS + STEPS_PER_CHARACTER * textLength;
    this.#paddingCells = BASE_PADDING_CELLS + textLength / CHARACTERS_PER_PADDING_CELL;
  }

  spend(steps: number): void {
    this.#steps -= steps;
    if (this.#steps < 0) throw new TooComplexError("The Markdown takes too many steps to parse.");
  }

  scan(characters: number): void {
    this.spend(characters / SCANNED_PER_STEP);
  }

  pad(cells: number): void {
    this.#paddingCells -= cells;
    if (this.#paddingCells < 0) throw new TooComplexError("The Markdown's tables have too many short rows.");
  }
}

type ParserOptions = MarkdownItOptions & {
  /** Parses GitHub's footnotes, such as "[^1]". */
  footnotes?: boolean;
  /** Ignores blocks that are nested 100 levels deep, rather than throwing. Unsafe for a reader that looks for hidden text. */
  skipDeepBlocks?: boolean;
};

/**
 * A markdown-it whose `parse` and `render` throw `TooComplexError` when the text's budget is spent.
 * A caller that has lengthened the text passes the length before that as `originalLength` in the `env` argument.
 */
export function createParser({ footnotes, skipDeepBlocks, ...options }: ParserOptions): Markdown {
  const markdown = new MarkdownIt(options);
  const budget = new Budget();
  markdown.core.ruler.before("normalize", "reset_budget", ({ src, env: { originalLength } }) =>
    budget.reset(typeof originalLength === "number" ? originalLength : src.length),
  );
  meterBlocks(markdown, budget);
  meterInlines(markdown, budget);
  meterLinks(markdown, budget);
  if (!skipDeepBlocks) refuseDeepBlocks(markdown);
  if (footnotes) addFootnotes(markdown, budget);
  return markdown;
}

/** Charges the budget for finding blocks: paragraphs, lists, quotes, fences and tables. */
function meterBlocks(markdown: Markdown, budget: Budget): void {
  const { block } = markdown;
  block.State = class extends block.State {
    #row: Token | undefined;
    #cellsInRow = 0;

    override push(type: string, tag: string, nesting: Token["nesting"]): Token {
      budget.spend(STEPS_PER_TOKEN);
      const token = super.push(type, tag, nesting);
      if (type === "tr_open") [this.#row, this.#cellsInRow] = [token, 0];
      if (type === "td_open") this.#cellsInRow += 1;
      if (type === "tr_close") budget.pad(this.#paddingCells());
      return token;
    }

    #paddingCells(): number {
      const line = this.#row?.map?.[0] ?? 0;
      const typedCells = this.src.slice(this.bMarks[line], this.eMarks[line]).split("|").length;
      return Math.max(this.#cellsInRow - typedCells, 0);
    }
  };

  // This rule never matches. It is tried first on each line, also when a block looks ahead for its own end.
  block.ruler.before(
    "table",
    "meter",
    ({ src, bMarks, tShift, eMarks }, line) => {
      const start = (bMarks[line] ?? 0) + (tShift[line] ?? 0);
      const end = eMarks[line] ?? start;
      budget.spend(1);
      budget.scan(end - start);
      if (markdown.options.html && src[start] === "<") budget.scan(tagBacktracking(src.slice(start, end), 0));
      return false;
    },
    { alt: ["paragraph", "reference", "blockquote", "list"] },
  );

  // The rule above misses a quote's lines that start with ">", which each level of quoting goes over again.
  const tokenize = block.tokenize.bind(block);
  block.tokenize = (state, startLine, endLine) => {
    if (state.parentType === "blockquote") budget.spend(endLine - startLine);
    tokenize(state, startLine, endLine);
  };
}

/** markdown-it silently drops blocks past its depth limit, and with them any link definition that hides text elsewhere. */
function refuseDeepBlocks({ block, options }: Markdown): void {
  const tokenize = block.tokenize.bind(block);
  block.tokenize = (state, startLine, endLine) => {
    if (state.level >= options.maxNesting)
      throw new TooComplexError("The Markdown's blocks nest too deeply.");
    tokenize(state, startLine, endLine);
  };
}

/** Charges the budget for parsing within a paragraph: emphasis, code spans, tags and brackets. */
function meterInlines({ inline, options }: Markdown, budget: Budget): void {
  inline.State = class extends inline.State {
    override push(type: string, tag: string, nesting: Token["nesting"]): Token {
      budget.spend(STEPS_PER_TOKEN);
      return super.push(type, tag, nesting);
    }

    override pushPending(): Token {
      budget.spend(STEPS_PER_TOKEN);
      return super.pushPending();
    }
  };

  inline.ruler.before("text", "meter", ({ src, pos }) => {
    budget.spend(1);
    if (options.html && src[pos] === "<") budget.scan(tagBacktracking(src, pos));
    return false;
  });

  // `skipToken` looks for the "]" that ends a link's text. At its depth limit it gives up silently, and an image's
  // description, which GitHub hides, would pass for visible text.
  const skipToken = inline.skipToken.bind(inline);
  inline.skipToken = (state) => {
    if (state.level >= options.maxNesting)
      throw new TooComplexError("The Markdown's brackets nest too deeply.");
    budget.spend(1);
    skipToken(state);
  };
}

/** Charges the budget for each link's text and address. */
function meterLinks(markdown: Markdown, budget: Budget): void {
  const { parseLinkLabel, parseLinkDestination } = markdown.helpers;
  const lastLabelEnds = new WeakMap<StateInline, number>();
  markdown.helpers = {
    ...markdown.helpers,
    parseLinkLabel(state, start, disableNested) {
      // A pasted log can have hundreds of "[" that never close. They cost nothing if no link can end after them.
      const lastEnd = lastLabelEnds.get(state) ?? state.src.lastIndexOf(state.env.references ? "]" : "](");
      lastLabelEnds.set(state, lastEnd);
      const end = start < lastEnd ? parseLinkLabel(state, start, disableNested) : -1;
      budget.scan(Math.max(end - start, 0));
      return end;
    },
    parseLinkDestination(text, start, end) {
      const destination = parseLinkDestination(text, start, end);
      // A failed search does not say how far it went. It stops at a space, at the latest.
      budget.scan(destination.ok ? 0 : matchAt(/[^ \n]{0,2000}/y, text, start).length);
      return destination;
    },
  };

  const normalizeLink = markdown.normalizeLink.bind(markdown);
  markdown.normalizeLink = (address) => {
    budget.spend(STEPS_PER_ADDRESS + address.length);
    return normalizeLink(address);
  };

  // Each use of a reference, such as "[a]", repeats the whole address and title in the HTML.
  markdown.core.ruler.after("inline", "meter_attributes", ({ tokens }) => {
    for (const { children } of tokens)
      for (const { attrs } of children ?? [])
        for (const [, value] of attrs ?? []) budget.spend(markdown.utils.escapeHtml(String(value)).length);
  });
}

/** Adds footnotes and charges for them. GitHub has no inline ones, like "^[this]", so those stay off. */
function addFootnotes(markdown: Markdown, budget: Budget): void {
  markdown.use(footnotePlugin).disable("footnote_inline");
  markdown.inline.ruler.before("footnote_ref", "meter_footnote_label", ({ src, pos, env }) => {
    if (env.footnotes && src[pos] === "[") budget.spend(matchAt(/\[\^[^ \n\]]*/y, src, pos).length);
    return false;
  });
  // The plugin copies the list of all tokens once for each footnote.
  markdown.core.ruler.before("footnote_tail", "meter_footnotes", ({ tokens }) => {
    const footnotes = tokens.filter(({ type }) => type === "footnote_reference_open");
    budget.scan(footnotes.length * tokens.length);
  });
}

const TAG_START = /<[a-z][a-z\d-]*\s+[a-z_:](?:[^<>"'`]|"[^"]*"|'[^']*')*/iy;
const UNICODE_SPACE = /[^\S\t-\r ]/g;

/**
 * An upper bound on the characters that markdown-it's regular expression for HTML tags rereads at `start`. It can take
 * a non-ASCII space as part of an unquoted value or as a separator, and tries every combination: 30 can take minutes.
 */
function tagBacktracking(text: string, start: number): number {
  const tag = matchAt(TAG_START, text, start);
  if (tag.search(UNICODE_SPACE) === -1) return 0;
  const choicesIn = (part = "") => 1 + (part.match(UNICODE_SPACE)?.length ?? 0);
  const unquoted = tag.replace(/"[^"]*"|'[^']*'/g, '""');
  let combinations = 1;
  for (const [, before, value] of unquoted.matchAll(/=(\s*)([^=\t-\r ]*)/g))
    combinations *= choicesIn(before) ** 2 * choicesIn(value);
  return combinations * tag.length;
}

function matchAt(stickyPattern: RegExp, text: string, index: number): string {
  stickyPattern.lastIndex = index;
  return stickyPattern.exec(text)?.[0] ?? "";
}

/** An htmlparser2 whose `write` and `end` throw `TooComplexError` when elements nest too deeply. */
export function createHtmlParser(handler: Pick<Handler, "onopentag" | "onclosetag" | "ontext">): HtmlParser {
  let depth = 0;
  return new HtmlParser({
    ontext: handler.ontext,
    onopentag(tag, attributes, isImplied) {
      depth += 1;
      if (depth > MAX_HTML_DEPTH) throw new TooComplexError("The HTML's elements nest too deeply.");
      handler.onopentag(tag, attributes, isImplied);
    },
    onclosetag(tag, isImplied) {
      depth -= 1;
      handler.onclosetag(tag, isImplied);
    },
  });
}

const blockParser = createParser({ html: true, skipDeepBlocks: true });
blockParser.core.ruler.disable("inline");

/** Finds quotes and fences, and does not parse what is within a paragraph. It is `undefined` for a text that is too complex. */
export function parseBlocks(text: string) {
  return unlessTooComplex(() => blockParser.parse(text, {}));
}

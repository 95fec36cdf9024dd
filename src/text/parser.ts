import MarkdownIt, { type MarkdownIt as Markdown, type MarkdownItOptions, type Token } from "markdown-it";

// The only place that makes a Markdown parser. On its own, markdown-it lets a few bytes cost seconds: it pads
// every short row of a table with empty cells, for example. So each parse has a budget, and stops when it is spent.

/** The densest honest texts, such as a table of single digits, take about 9 steps for each character. */
const STEPS_PER_CHARACTER = 10;
const BASE_STEPS = 20_000;
/** One step is about the time of one try of the parser's rules. */
const STEPS_PER_TOKEN = 4;
/** For each cell that pads a short row. It has no characters of its own to pay for it. */
const STEPS_PER_PADDING_CELL = 100;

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

/** A markdown-it whose `parse` and `render` throw `TooComplexError` when the text's budget is spent. */
export function createParser(options: MarkdownItOptions): Markdown {
  const markdown = new MarkdownIt(options);
  let stepsLeft = 0;
  const spend = (steps: number) => {
    stepsLeft -= steps;
    if (stepsLeft < 0) throw new TooComplexError();
  };

  markdown.core.ruler.before("normalize", "budget", ({ src }) => {
    stepsLeft = BASE_STEPS + STEPS_PER_CHARACTER * src.length;
  });
  markdown.block.State = class extends markdown.block.State {
    #row: Token | undefined;
    #cellsInRow = 0;

    override push(type: string, tag: string, nesting: Token["nesting"]): Token {
      spend(STEPS_PER_TOKEN);
      const token = super.push(type, tag, nesting);
      if (type === "tr_open") [this.#row, this.#cellsInRow] = [token, 0];
      if (type === "td_open") this.#cellsInRow += 1;
      if (type === "tr_close") spend(STEPS_PER_PADDING_CELL * this.#paddingCells());
      return token;
    }

    #paddingCells(): number {
      const line = this.#row?.map?.[0] ?? 0;
      const typedCells = this.src.slice(this.bMarks[line], this.eMarks[line]).split("|").length;
      return Math.max(this.#cellsInRow - typedCells, 0);
    }
  };
  return markdown;
}

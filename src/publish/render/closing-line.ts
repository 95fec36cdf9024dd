// The first line of a pull request's description, such as "Closes #1, closes #3. Refs #4".

import { isMarked } from "../../github/writes.ts";
import type { Closing } from "../../run/outcome.ts";

const LINE = /^(?=.)(Closes #\d+(?:, closes #\d+)*)?(?:\. )?(Refs #\d+(?:, #\d+)*)?$/;

/** GitHub needs the keyword before each issue. */
export function closingLine({ closes, refs }: Closing): string {
  const parts = [
    closes.length > 0 && `Closes #${closes.join(", closes #")}`,
    refs.length > 0 && `Refs #${refs.join(", #")}`,
  ];
  return parts.filter(Boolean).join(". ");
}

export function isClosingLine(paragraph: string): boolean {
  return LINE.test(paragraph);
}

/** A description whose line also closes `closes`, and only refers to `refs`. */
export function withClosingLine(body: string, { closes, refs }: Closing): string {
  if (closes.length + refs.length === 0) return body;
  const paragraphs = body.split(/\r?\n\r?\n/);
  const index = isMarked(body) ? 1 : 0;
  const [old, closed = "", referred = ""] = LINE.exec(paragraphs[index] ?? "") ?? [];
  const numbersIn = (text: string) => (text.match(/\d+/g) ?? []).map(Number);
  const merge = (kept: string, added: number[], removed: number[]) =>
    [...new Set([...numbersIn(kept), ...added])].filter((number) => !removed.includes(number));

  const line = closingLine({ closes: merge(closed, closes, refs), refs: merge(referred, refs, closes) });
  return paragraphs.toSpliced(index, old ? 1 : 0, line).join("\n\n");
}

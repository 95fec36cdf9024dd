import { text } from "node:stream/consumers";

/** Prints `data` as JSON with `--json`, and otherwise the text from `describe`. */
export function print({ json }: { json?: boolean }, data: unknown, describe: () => string): void {
  console.log(json ? JSON.stringify(data, null, 2) : terminalSafe(describe()));
}

/** Aligns rows in columns. The last column is not padded, so it can be long. */
export function table(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  const lineOf = (row: string[]) =>
    row
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join("  ")
      .trimEnd();
  return rows.map(lineOf).join("\n");
}

/**
 * Replaces control characters, so that text from a harness or a repository cannot send escape codes to the terminal.
 */
export function terminalSafe(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/(?![\n\t])\p{Cc}/gu, "\ufffd");
}

/** A text that was given as words on the command line, or as `-` for standard input. */
export async function readWords(words: string[]): Promise<string> {
  return words.join(" ") === "-" ? text(process.stdin) : words.join(" ");
}

import { stripVTControlCharacters } from "node:util";

// Text that is not Markdown: titles, messages, a program's output and shell commands.

/** A number with commas between its thousands, whatever the server's locale. */
export function formatNumber(number: number): string {
  return number.toLocaleString("en");
}

/** A number with its noun, such as "1 file" or "1,200 files". */
export function count(number: number, one: string, many = `${one}s`): string {
  return `${formatNumber(number)} ${number === 1 ? one : many}`;
}

/** Quotes each word, so that a POSIX shell expands nothing in it. */
export function shellWords(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
}

const INVISIBLE_RUN = /[\p{Default_Ignorable_Code_Point}\p{Cc}]+/gu;
/** Emoji and some scripts need one or two of these between their characters. */
const JOINER = /^(\ufe0f?\u200d|\u200c|\ufe0e|\ufe0f)$/u;

/** Removes control and zero-width characters. Tabs, line ends and single joiners stay. */
export function withoutInvisible(text: string): string {
  return text.replace(INVISIBLE_RUN, (run) => (JOINER.test(run) ? run : run.replace(/[^\t\n\r]/gu, "")));
}

/** A real code opens with two or three of these marks, as in "ESC[?25l". Node takes quadratic time over a long run. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal codes start with one
const OVERLONG_OPENING = /([\x1b\x9b][[\]()#;?]{8})[[\]()#;?]+/g;

/** A link or a title, or only its opening if it has no end. Node.js 26 takes quadratic time over many of the latter. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: as above
const SYSTEM_COMMAND = /\x1b\](?:[^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c))?/g;

/** Removes ANSI escape codes, such as colours, from a program's output. */
export function withoutTerminalCodes(text: string): string {
  return stripVTControlCharacters(text.replace(OVERLONG_OPENING, "$1").replace(SYSTEM_COMMAND, ""));
}

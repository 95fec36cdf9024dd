/** Quotes each word, so that a POSIX shell expands nothing in it. */
export function shellWords(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
}

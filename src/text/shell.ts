/** Words for a POSIX shell, each of which stays text. */
export function shellWords(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
}

export type Mistake = { line?: number; message: string };

/** An invalid file. The message has one `file:line: message` line for each mistake. */
export class FileError extends Error {
  readonly mistakes: Mistake[];

  constructor(file: string, mistakes: Mistake[]) {
    super(mistakes.map(({ line, message }) => `${file}${line ? `:${line}` : ""}: ${message}`).join("\n"));
    this.mistakes = mistakes;
  }

  /** For a mistake that has no line. */
  static about(file: string, message: string): FileError {
    return new FileError(file, [{ message }]);
  }
}

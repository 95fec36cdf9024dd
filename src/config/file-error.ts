export type Mistake = { line?: number; message: string };

/** What is wrong with a file. Its message has a `file:line: mistake` line for each. */
export class FileError extends Error {
  readonly mistakes: Mistake[];

  constructor(file: string, mistakes: Mistake[]) {
    super(mistakes.map(({ line, message }) => `${file}${line ? `:${line}` : ""}: ${message}`).join("\n"));
    this.mistakes = mistakes;
  }

  static about(file: string, message: string): FileError {
    return new FileError(file, [{ message }]);
  }
}

import { readFile, stat } from "node:fs/promises";
import { hasCode } from "../host/errors.ts";

const MAX_CONFIG_MB = 1;

/** Reads a UTF-8 file. Returns `undefined` if it does not exist. */
export async function readTextFile(path: string, maxMegabytes = MAX_CONFIG_MB): Promise<string | undefined> {
  try {
    const file = await stat(path);
    if (file.isDirectory()) throw FileError.about(path, "is a folder, not a file");
    checkSize(path, file.size, maxMegabytes);
    return decodeText(path, await readFile(path));
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}

export function checkSize(file: string, bytes: number, maxMegabytes = MAX_CONFIG_MB): void {
  if (bytes > maxMegabytes * 1024 * 1024)
    throw FileError.about(file, `is larger than the limit of ${maxMegabytes} MB`);
}

/** Decodes UTF-8 strictly, and drops a byte-order mark. */
export function decodeText(file: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw FileError.about(file, "is not UTF-8 text; save it again as UTF-8");
  }
}

export type Mistake = { line?: number; message: string };

/** An invalid file. The message has one `file:line: message` line for each mistake. */
export class FileError extends Error {
  readonly file: string;
  readonly mistakes: Mistake[];

  constructor(file: string, mistakes: Mistake[]) {
    super(mistakes.map(({ line, message }) => `${file}${line ? `:${line}` : ""}: ${message}`).join("\n"));
    this.file = file;
    this.mistakes = mistakes;
  }

  /** For a mistake that has no line. */
  static about(file: string, message: string): FileError {
    return new FileError(file, [{ message }]);
  }
}

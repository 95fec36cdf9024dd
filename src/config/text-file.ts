import { readFile, stat } from "node:fs/promises";
import { hasCode } from "../host/errors.ts";
import { FileError } from "./file-error.ts";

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

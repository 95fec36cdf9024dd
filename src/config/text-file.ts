import { readFile, stat } from "node:fs/promises";
import { hasCode } from "../host/errors.ts";

const MAX_BYTES = 1024 * 1024;

/** A small UTF-8 file's text, or `undefined` when there is no such file. */
export async function readTextFile(path: string): Promise<string | undefined> {
  try {
    const file = await stat(path);
    if (file.isDirectory()) throw new Error(`${path} is a folder, not a file.`);
    if (file.size > MAX_BYTES) throw new Error(`${path} is larger than the limit of 1 MB.`);
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    if (hasCode(error, "ERR_ENCODING_INVALID_ENCODED_DATA")) {
      throw new Error(`${path} is not UTF-8 text. Save it again as UTF-8.`);
    }
    throw error;
  }
}

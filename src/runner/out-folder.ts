import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../host/errors.ts";

const MAX_BYTES = 8 * 1024 * 1024;

/** A file that the harness left in `/out`. It may be a link to one of the host's, or a pipe that never ends. */
export async function readOut(folder: string, name: string): Promise<string | undefined> {
  try {
    await using file = await open(
      join(folder, name),
      constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error("it is not an ordinary file");
    if (stats.size > MAX_BYTES) throw new Error("it is larger than 8 MB");
    return new TextDecoder().decode(await file.readFile());
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw hasCode(error, "ELOOP") ? new Error("it is a link") : error;
  }
}

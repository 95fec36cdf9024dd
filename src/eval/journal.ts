// What an evaluation has found and paid for so far, so that a later one goes on from there. Each record is a file, named by a
// hash of all that it depends on.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasCode } from "../host/errors.ts";

/** Part of each hash, so that records of another shape are never read. */
const FORMAT = 1;

/** Files that belong to the record start with `path`. */
export type Entry<T> = { path: string; get(): T | undefined; set(value: T): void };

export class Journal {
  readonly folder: string;
  readonly #startsAfresh: boolean;

  /** With `startsAfresh`, it gives nothing that an earlier evaluation wrote. */
  constructor(folder: string, { startsAfresh = false } = {}) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.folder = folder;
    this.#startsAfresh = startsAfresh;
  }

  /** Writes are synchronous, so that they keep their order and Ctrl-C loses none. */
  entry<T>(...dependencies: unknown[]): Entry<T> {
    const path = join(this.folder, hashOf(FORMAT, ...dependencies));
    let value = this.#startsAfresh ? undefined : read<T>(`${path}.json`);
    return {
      path,
      get: () => value,
      set(next) {
        value = next;
        writeFileSync(`${path}.${process.pid}`, JSON.stringify(next), { flush: true });
        renameSync(`${path}.${process.pid}`, `${path}.json`);
      },
    };
  }
}

export function hashOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
}

function read<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    if (hasCode(error, "ENOENT") || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

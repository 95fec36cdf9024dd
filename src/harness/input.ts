import { PassThrough } from "node:stream";
import { jsonLine } from "../text/json.ts";
import type { Input } from "./driver.ts";

/** A harness that asks without reading the answers must not fill the host's memory. */
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;
const EXIT_GRACE_MS = 2000;

/** The standard input of a harness that is spoken to while it runs. */
export class HarnessInput implements Input, Disposable {
  readonly stream = new PassThrough();
  readonly #overdue = new AbortController();
  #timer?: NodeJS.Timeout;

  /** Aborts when the harness has not exited soon after `finish`. */
  get overdue(): AbortSignal {
    return this.#overdue.signal;
  }

  send(message: object): void {
    const hasRoom = this.stream.writableLength < MAX_UNREAD_BYTES;
    if (this.stream.writable && hasRoom) this.stream.write(jsonLine(message));
  }

  close(): void {
    this.stream.end();
  }

  finish(): void {
    this.close();
    this.#timer ??= setTimeout(() => this.#overdue.abort(), EXIT_GRACE_MS);
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
    this.stream.destroy();
  }
}

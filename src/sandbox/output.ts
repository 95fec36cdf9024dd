// Reads what a sandboxed command prints, at a bounded cost however much that is.

import type { Readable } from "node:stream";
import { hasCode } from "../host/errors.ts";

export const MAX_LINE_MB = 4;
const MAX_LINE_LENGTH = MAX_LINE_MB * 1024 * 1024;

/** One window allows about 500 short lines, 25 long ones, or 1 MB. Costs are counted in short lines. */
const WINDOW_MS = 50;
const COST_PER_WINDOW = 500;
const CHUNK_COST = 30;
const MAX_LINE_COST = 20;
const SHORT_LINE_LENGTH = 200;

/** `isWhole` is false for a line that was cut at `MAX_LINE_MB`. */
export type OnLine = (line: string, isWhole: boolean) => void;

/**
 * Limits how fast one process's output is read, so that a command such as `yes` cannot take the server's core.
 * While reading pauses the pipe fills, which blocks the command. No output is lost.
 */
export class Throttle {
  #windowEnd = 0;
  #spent = 0;
  #hasExited = false;

  /** Once the process has exited, what is left in its pipes is read without waiting. */
  constructor(exited: Promise<unknown>) {
    const lift = () => {
      this.#hasExited = true;
    };
    exited.then(lift, lift);
  }

  /** Resolves at once, unless this window's allowance is used up. */
  async spend(cost: number): Promise<void> {
    this.#spent += cost;
    if (this.#spent < COST_PER_WINDOW) return;

    const remainingMs = Math.max(this.#windowEnd - performance.now(), 0);
    // Even without a wait, the event loop gets a turn.
    await new Promise((resolve) =>
      this.#hasExited ? setImmediate(resolve, 0) : setTimeout(resolve, remainingMs),
    );
    this.#windowEnd = performance.now() + WINDOW_MS;
    this.#spent = 0;
  }
}

export async function readChunks(
  stream: Readable | null,
  throttle: Throttle,
  onChunk: (chunk: string) => void,
): Promise<void> {
  for await (const chunk of chunksOf(stream, throttle)) onChunk(chunk);
}

/** Unlike `readline`, this cuts a very long line short, so its memory is bounded. */
export async function readLines(stream: Readable | null, throttle: Throttle, onLine: OnLine): Promise<void> {
  let line = "";
  for await (const chunk of chunksOf(stream, throttle)) {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) {
        onLine(line, line.length < MAX_LINE_LENGTH);
        await throttle.spend(Math.min(1 + line.length / SHORT_LINE_LENGTH, MAX_LINE_COST));
        line = "";
      }
      if (line.length < MAX_LINE_LENGTH) line += piece;
    }
  }
  if (line) onLine(line, line.length < MAX_LINE_LENGTH);
}

/** Node reads a pipe in chunks of up to 64 KB. A tiny chunk costs about as much as a full one. */
async function* chunksOf(stream: Readable | null, throttle: Throttle): AsyncGenerator<string> {
  try {
    for await (const chunk of stream?.setEncoding("utf8") ?? []) {
      yield chunk;
      await throttle.spend(CHUNK_COST);
    }
  } catch (error) {
    // `runProcess` closes a pipe that a leftover process holds open.
    if (!hasCode(error, "ERR_STREAM_PREMATURE_CLOSE")) throw error;
  }
}

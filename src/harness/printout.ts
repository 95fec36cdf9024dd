import type { LogEvent } from "../run/outcome.ts";

const MAX_TAIL_LENGTH = 8000;
const MAX_KEY_LENGTH = 16_000;

/** Sends a harness's plain-text output to the run's log, line by line. */
export class Printout {
  /** The end of the output, to show if the harness fails. */
  end = "";
  readonly #emit: (event: LogEvent) => void;
  #pending = "";

  constructor(emit: (event: LogEvent) => void) {
    this.#emit = emit;
  }

  addLine(line: string): void {
    this.end = `${this.end}${line}\n`.slice(-MAX_TAIL_LENGTH);
    // A private key can be redacted only as a whole, so its lines are held back until it ends.
    this.#pending += `${line}\n`;
    const isInKey = /-----BEGIN [A-Z ]*PRIVATE KEY/.test(this.#pending) && !line.includes("-----END ");
    if (!isInKey || this.#pending.length >= MAX_KEY_LENGTH) this.flush();
  }

  flush(): void {
    if (this.#pending) this.#emit({ type: "output", text: this.#pending.trimEnd() });
    this.#pending = "";
  }
}

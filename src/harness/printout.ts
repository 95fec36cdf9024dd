import type { RunEvent } from "../run/outcome.ts";

const END_KEPT = 8000;
const LONGEST_KEY = 16_000;

/** Follows a harness that prints plain lines. */
export class Printout {
  /** The last of it, for when the harness fails. */
  end = "";
  readonly #emit: (event: RunEvent) => void;
  #held = "";

  constructor(emit: (event: RunEvent) => void) {
    this.#emit = emit;
  }

  hear(line: string): void {
    this.end = `${this.end}${line}\n`.slice(-END_KEPT);
    // A private key can be redacted only when it is whole.
    this.#held += `${line}\n`;
    const isInKey = /-----BEGIN [A-Z ]*PRIVATE KEY/.test(this.#held) && !line.includes("-----END ");
    if (!isInKey || this.#held.length >= LONGEST_KEY) this.flush();
  }

  flush(): void {
    if (this.#held) this.#emit({ type: "output", text: this.#held.trimEnd() });
    this.#held = "";
  }
}

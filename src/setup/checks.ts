import { messageOf } from "../host/errors.ts";

/** `detail` says what was found, or what is wrong and how to mend it. */
export type Finding = { name: string; status: "ok" | "failed" | "skipped"; detail: string };

/** Runs checks one after another. None stops the rest. */
export class Checks {
  readonly findings: Finding[] = [];
  readonly #tell: (finding: Finding) => void;

  constructor(tell: (finding: Finding) => void) {
    this.#tell = tell;
  }

  /** Gives what `look` found, or nothing if it threw. */
  async find<T>(
    name: string,
    look: () => T | Promise<T>,
    describe: (found: T) => string,
  ): Promise<T | undefined> {
    try {
      const found = await look();
      this.#note({ name, status: "ok", detail: describe(found) });
      return found;
    } catch (error) {
      this.#note({ name, status: "failed", detail: messageOf(error) });
      return undefined;
    }
  }

  async check(name: string, look: () => string | Promise<string>): Promise<void> {
    await this.find(name, look, String);
  }

  skip(name: string, needs: string): void {
    this.#note({ name, status: "skipped", detail: `Needs ${needs}.` });
  }

  #note(finding: Finding): void {
    this.findings.push(finding);
    this.#tell(finding);
  }
}

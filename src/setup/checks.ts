import { messageOf } from "../host/errors.ts";

/** `detail` says what was found, or what is wrong and how to fix it. */
export type CheckResult = { name: string; status: "ok" | "warning" | "failed" | "skipped"; detail: string };

/** Runs the checks of `familiard doctor`, and reports each result as it comes. A failure does not stop later checks. */
export class Checks {
  readonly results: CheckResult[] = [];
  readonly #onResult: (result: CheckResult) => void;

  constructor(onResult: (result: CheckResult) => void) {
    this.#onResult = onResult;
  }

  /** Runs a check whose value later checks need. Returns `undefined` if it failed. */
  async checkAndGet<T>(
    name: string,
    probe: () => T | Promise<T>,
    describe: (found: T) => string,
  ): Promise<T | undefined> {
    try {
      const found = await probe();
      this.#record({ name, status: "ok", detail: describe(found) });
      return found;
    } catch (error) {
      this.#record({ name, status: "failed", detail: messageOf(error) });
      return undefined;
    }
  }

  /** Runs a check that returns its own description, or throws. */
  async check(name: string, probe: () => string | Promise<string>): Promise<void> {
    await this.checkAndGet(name, probe, String);
  }

  warn(name: string, detail: string): void {
    this.#record({ name, status: "warning", detail });
  }

  skip(name: string, needs: string): void {
    this.#record({ name, status: "skipped", detail: `Needs ${needs}.` });
  }

  #record(result: CheckResult): void {
    this.results.push(result);
    this.#onResult(result);
  }
}

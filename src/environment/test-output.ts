// A command can succeed without running a test, as `cargo test` does in a crate that has none. Its output tells.

import { stripVTControlCharacters } from "node:util";

const SOME = [
  /\b[1-9]\d* (tests? )?(passed|passing|failed)\b|\bRan [1-9]\d* tests?\b|\bTests run: [1-9]/,
  /^ok\s+\S+\s+(\d[\d.]*s|\(cached\))(?! \[no tests)|^(#|ℹ) pass +[1-9]|tests failed out of [1-9]/m,
];

const NONE = [
  /\brunning 0 tests\b|\bRan 0 tests\b|\b0 passing\b|^(#|ℹ) tests 0\b|\[no test(s to run| files)\]/m,
  /\bNo tests? (files )?(were )?(found|to run)\b|\bTests are skipped\b/,
  // tox and nox, when an environment could not be made.
  /: (SKIP|IGNORED FAIL)\b|^nox > Session \S+ (was )?skipped/m,
];

const OVERLAP = 200;

/** Watches a command's output as it comes, since only its start and its end are kept. */
export class TestOutput {
  #hasSome = false;
  #hasNone = false;
  #end = "";

  add(chunk: string): void {
    if (this.#hasSome) return;
    const text = stripVTControlCharacters(this.#end + chunk);
    this.#end = text.slice(-OVERLAP);
    this.#hasSome = SOME.some((pattern) => pattern.test(text));
    this.#hasNone ||= NONE.some((pattern) => pattern.test(text));
  }

  /** Nothing for a runner that we do not know. */
  get tests(): "some" | "none" | undefined {
    return this.#hasSome ? "some" : this.#hasNone ? "none" : undefined;
  }
}

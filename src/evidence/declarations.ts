// Finds a test in the files of a change, by the name that its runner gave. No language's syntax is known here.

import type { Test } from "../run/evidence.ts";
import { type ChangedFile, indentationOf, linesOf } from "./hunks.ts";

/** `line` counts from 1. `body` has the lines that are indented under it, and its decorators. */
export type Declaration = { path: string; line: number; body: string };

type Side = "before" | "after";

/** Each look reads the changed files, so no more tests than this are looked up at once. */
export const MAX_LOOKED_UP = 500;
const LONGEST_BODY = 500;

/** `test_a[1-2]` and `testA(int)[3]` are declared as `test_a` and `testA`. */
export function declaredNameOf({ title }: Test): string {
  return /^\w+(?=[[(].*[\])]$)/.exec(title)?.[0] ?? title;
}

/** A runner may give only the end of a path, or leave its extension out. */
export function isFileOf({ file }: Test, path: string): boolean {
  return (
    file !== undefined && [path, path.replace(/\.\w+$/, "")].some((each) => `/${each}`.endsWith(`/${file}`))
  );
}

/** Runners change punctuation, as Go does with the spaces of a subtest's name. */
function wordsOf(text: string): string {
  return ` ${text.replace(/[^\p{L}\p{N}\n]+/gu, " ").replaceAll("\n", " \n ")} `;
}

export class Declarations {
  readonly #files: { path: string; lines: string[]; words: string }[];

  constructor(files: ChangedFile[], side: Side) {
    this.#files = files.flatMap(({ path, [side]: text }) =>
      text ? { path, lines: linesOf(text), words: wordsOf(text) } : [],
    );
  }

  find(test: Test): Declaration | undefined {
    const name = declaredNameOf(test);
    const wanted = ` ${wordsOf(name).trim()} `;
    for (const { path, lines, words } of this.#files) {
      if ((test.file && !isFileOf(test, path)) || wanted.trim() === "" || !words.includes(wanted)) continue;
      // `test_a` is also among the words of `test_a_b`, so a line with the exact name comes first.
      const exact = lines.findIndex(
        (line) => line.includes(name) && !/\w/.test(line[line.indexOf(name) + name.length] ?? ""),
      );
      const index = exact >= 0 ? exact : words.slice(0, words.indexOf(wanted) + 1).split("\n").length - 1;
      if (exact >= 0 || !lines[index]?.includes(name))
        return { path, line: index + 1, body: bodyAt(lines, index) };
    }
    return undefined;
  }
}

function bodyAt(lines: string[], index: number): string {
  const depth = indentationOf(lines[index] ?? "");
  const below = lines.slice(index + 1, index + LONGEST_BODY);
  const end = below.findIndex(
    (line) => line.trim() !== "" && indentationOf(line) <= depth && !/^\s*(\).*[:{]|\{)\s*$/.test(line),
  );
  const above = lines.slice(Math.max(index - LONGEST_BODY, 0), index);
  const paragraph = above.slice(above.findLastIndex((line) => line.trim() === "") + 1);
  const decorators = /^\s*(@|#\[)/.test(paragraph[0] ?? "") ? paragraph : [];
  return [...decorators, lines[index], ...below.slice(0, end < 0 ? undefined : end)].join("");
}

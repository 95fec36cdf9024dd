// A right answer fails the real tests if those call a function, or expect a message, that only the real change has. This finds such names.

import { posix } from "node:path";
import { languageOf } from "../environment/coverage.ts";
import { type ChangedFile, type Hunk, hunksOf, linesOf, withoutComments } from "../evidence/hunks.ts";
import { tryGit } from "../git/git.ts";
import type { PastChange } from "./task.ts";

const NAMES_SHOWN = 3;

const WORD = /[A-Za-z_][A-Za-z\d_]{2,}/g;
const QUOTED = /(["'`])((?:(?!\1)[^\\\n]|\\.){12,200})\1/g;
/** Three words in a row. A message is matched by these, since code fills in its values. */
const PHRASE = /(?<![a-z])(?=([a-z]{2,} [a-z]{2,} [a-z]{2,}))/gi;

/** A variable or a helper of the tests' own, which the code may happen to call the same. */
const DECLARED =
  /\b(?:const|let(?: mut)?|var|def|fn|func|function|class|for|as) +(\w+)|^[ \t]*(\w+)(?:, *(\w+))* :?= /gm;

/** Some of the names that a harness would have to guess. `files` are those of the change. */
export async function findNeededNames(
  cwd: string,
  { base, text }: PastChange,
  files: ChangedFile[],
): Promise<string[]> {
  const needed: string[] = [];
  for (const name of newNamesOf(files).filter((each) => !isGivenBy(text, each))) {
    const options = ["--quiet", "--fixed-strings", "--word-regexp"];
    const isNew = (await tryGit(["grep", ...options, "-e", name, base], { cwd })).failed;
    if (isNew && needed.push(name) === NAMES_SHOWN) break;
  }
  return needed;
}

export function isGivenBy(text: string, name: string): boolean {
  return new RegExp(`\\b${name}\\b`, "i").test(text);
}

/** The words and messages that a change adds both to its code and to its tests. */
export function newNamesOf(files: ChangedFile[]): string[] {
  const hunks = files.flatMap(hunksOf);
  const [tests, code] = [addedText(hunks, "test"), addedText(hunks, "code")];
  const newModules = hunks.flatMap(({ kind, file }) =>
    kind === "code" && file.before === undefined && languageOf(file.path) ? posix.parse(file.path).name : [],
  );
  const declared = [...tests.matchAll(DECLARED)].flatMap((match) => match.slice(1));
  const old = files.map(({ before = "" }) => before).join("\n");
  const inCode = new Set(namesIn([code, ...newModules].join("\n")));
  const known = new Set([...declared, ...namesIn(old)]);
  return [...new Set(namesIn(tests))].filter((name) => inCode.has(name) && !known.has(name));
}

/** Rust's tests can be anywhere, and only those in a module at the end of a file can be laid over other work. */
export function addsTestsToCode(files: ChangedFile[]): boolean {
  return /^\s*#\[((\w+::)?test|cfg\(test\))\]/m.test(addedText(files.flatMap(hunksOf), "code"));
}

function namesIn(source: string): string[] {
  const quoted = Array.from(source.matchAll(QUOTED), ([text]) => text).join("\n");
  return [...Array.from(quoted.matchAll(PHRASE), ([, phrase = ""]) => phrase), ...(source.match(WORD) ?? [])];
}

function addedText(hunks: Hunk[], wanted: Hunk["kind"]): string {
  const lines = new Map<ChangedFile, string[]>();
  return hunks
    .filter(({ kind }) => kind === wanted)
    .map(({ file, start, end }) => {
      const all = lines.get(file) ?? linesOf(withoutComments(file.path, file.after));
      lines.set(file, all);
      return all.slice(start, end).join("");
    })
    .join("\n");
}

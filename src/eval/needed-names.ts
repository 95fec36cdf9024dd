// A right answer fails the real tests if those call a function, or expect a message, that only the real change has. This finds such names.

import { posix } from "node:path";
import { languageOf } from "../environment/coverage.ts";
import { readChangedFiles } from "../evidence/changed-files.ts";
import { type ChangedFile, type Hunk, hunksOf, linesOf, withoutComments } from "../evidence/hunks.ts";
import { tryGit } from "../git/git.ts";
import type { PastChange } from "./task.ts";

const WORD = /[A-Za-z_][A-Za-z\d_]{2,}/g;
const QUOTED = /(["'`])((?:(?!\1)[^\\\n]){12,200})\1/g;
const SENTENCE = /[a-z]{2,} [a-z]{2,}/i;

/** A variable or a helper of the tests' own, which the code may happen to call the same. */
const DECLARED =
  /\b(?:const|let(?: mut)?|var|def|fn|func|function|class|for|as) +(\w+)|^[ \t]*(\w+)(?:, *(\w+))* :?= /gm;

/** The names that a harness would have to guess. */
export async function findNeededNames(cwd: string, { base, head, text }: PastChange): Promise<string[]> {
  const candidates = namesInBoth(await readChangedFiles(cwd, base, head), text);
  const needed: string[] = [];
  for (const name of candidates) {
    const options = ["--quiet", "--fixed-strings", ...(name.includes(" ") ? [] : ["--word-regexp"])];
    const isNew = (await tryGit(["grep", ...options, "-e", name, base], { cwd })).failed;
    if (isNew && needed.push(name) === 3) break;
  }
  return needed;
}

/** The words and messages that a change adds both to its code and to its tests, and that its text does not have. */
export function namesInBoth(files: ChangedFile[], text: string): string[] {
  const hunks = files.flatMap(hunksOf);
  const [tests, ownCode] = [addedText(hunks, "test"), addedText(hunks, "code")];
  const newModules = hunks.flatMap(({ kind, file }) =>
    kind === "code" && file.before === undefined && languageOf(file.path) ? posix.parse(file.path).name : [],
  );
  const inCode = new Set([ownCode, ...newModules].join("\n").match(WORD));
  const declared = new Set([...tests.matchAll(DECLARED)].flatMap((match) => match.slice(1)));
  const old = files.map(({ before = "" }) => before).join("\n");
  const known = new Set(old.match(WORD));
  const given = new Set(text.toLowerCase().match(WORD));

  const words = [...new Set(tests.match(WORD))].filter(
    (word) => inCode.has(word) && !known.has(word) && !declared.has(word) && !given.has(word.toLowerCase()),
  );
  const messages = Array.from(tests.matchAll(QUOTED), ([, , quoted = ""]) => quoted).filter(
    (quoted) =>
      SENTENCE.test(quoted) && ownCode.includes(quoted) && !old.includes(quoted) && !text.includes(quoted),
  );
  return [...new Set([...messages, ...words])];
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

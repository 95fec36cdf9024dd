// Splits a change into hunks that can be undone one by one, and tells which of them could change what a program does.

import { languageOf } from "../environment/coverage.ts";
import type { Lines } from "../run/evidence.ts";
import { type FileKind, kindOf } from "./file-kinds.ts";

/** Lines are counted from 0. Those from `start` up to `end` replace the base's from `oldStart` up to `oldEnd`. */
export type Range = { start: number; end: number; oldStart: number; oldEnd: number };

/**
 * `before` or `after` is missing where the file is. Without `ranges` it can only be undone whole, and its texts are empty: it is
 * binary, too large, or not a plain file.
 */
export type ChangedFile = { path: string; before?: string; after?: string; ranges?: Range[] };

/** Comments and formatting count as `docs`, and tests in a file of code as `test`. */
export type Hunk = Range & { file: ChangedFile; kind: FileKind; isOnlyImports?: boolean };

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const DOCSTRING = String.raw`^[ \t]*[rR]?(?:"""[^]*?(?:"""|$(?![^]))|'''[^]*?(?:'''|$(?![^])))`;

/** Each matches a comment in its first group, or else a string, in which no comment can start. */
const HASH_COMMENTS = new RegExp(
  String.raw`(${DOCSTRING}|(?<![^\s])#.*)|"""[^]*?"""|'''[^]*?'''|${STRING}`,
  "gm",
);
const SLASH_COMMENTS = new RegExp(
  String.raw`(\/\/(?!go:).*|\/\*[^]*?(?:\*\/|$(?![^])))|\\.|\x60[^\x60]*\x60|${STRING}`,
  "gm",
);
/** Spaces count in a string, a template and what may be a regular expression. */
const TOKEN = new RegExp(String.raw`${STRING}|\x60[^\x60]*\x60|\/[^/]+\/|\w+|\S`, "g");
/** What comes before a docstring, unlike before any other string that starts a line. */
const BEFORE_DOCSTRING = /^(\s*#.*)*\s*$|[^"'\s]:[ \t]*(#.*)?\s*$/;
const LONGEST_LINE = 2000;

/** Rust keeps a file's unit tests at its end, and so does Vitest. */
export const INLINE_TESTS = /^(#\[cfg\(test\)\]\s*\n\s*(pub )?mod \w+ \{|if \(import\.meta\.vitest\))/m;

const IMPORT =
  /^\s*((import|from|use|using|#include|require)\b|(const|let|var) .*= require\(|([\w.]+ )?"[\w./-]+"$)/;

export const linesOf = (text = "") => (text === "" ? [] : text.split(/(?<=\n)/));

export function hunksOf(file: ChangedFile): Hunk[] {
  const { path, before, after, ranges } = file;
  const kind = kindOf(path);
  if (!ranges) return [{ file, kind, start: 0, end: 0, oldStart: 0, oldEnd: 0 }];
  const [old, now] = [before, after].map((text) => linesOf(withoutComments(path, text)));
  const offset = kind === "code" ? (after ?? "").search(INLINE_TESTS) : -1;
  const testsStart = offset < 0 ? Number.POSITIVE_INFINITY : linesOf(after?.slice(0, offset)).length;

  return ranges
    .flatMap((range) => splitAt(range, testsStart))
    .map((range) => {
      const meaningOf = (lines: string[] = [], from = 0, to = 0) =>
        significantTextOf(path, lines.slice(from, to));
      const isSame = meaningOf(old, range.oldStart, range.oldEnd) === meaningOf(now, range.start, range.end);
      const isNewOrGone = before === undefined || after === undefined;
      const isTest = range.start >= testsStart && range.end > testsStart;
      const lines = [
        ...(old ?? []).slice(range.oldStart, range.oldEnd),
        ...(now ?? []).slice(range.start, range.end),
      ];
      const isOnlyImports = lines.every((line) => line.trim() === "" || IMPORT.test(line.trimEnd()));
      return {
        ...range,
        file,
        isOnlyImports,
        kind: isSame && !isNewOrGone ? "docs" : isTest ? "test" : kind,
      };
    });
}

export function filesOf(hunks: Hunk[]): ChangedFile[] {
  return [...new Set(hunks.map(({ file }) => file))];
}

function splitAt(range: Range, line: number): Range[] {
  if (line <= range.start || line >= range.end) return [range];
  return [
    { ...range, end: line },
    { ...range, start: line, oldStart: range.oldEnd },
  ];
}

function isSource(path: string): boolean {
  return languageOf(path) !== undefined || path.endsWith(".sh");
}

/** Each line stays where it is. Minified code has no comments, and would be slow to scan. */
export function withoutComments(path: string, text = ""): string {
  if (!isSource(path) || linesOf(text).some(({ length }) => length > LONGEST_LINE)) return text;
  const pattern = /\.(pyx?|rb|sh)$/.test(path) ? HASH_COMMENTS : SLASH_COMMENTS;
  return text.replace(pattern, (match, comment, offset) => {
    const isString =
      /^\s*r?["']/i.test(match) && !BEFORE_DOCSTRING.test(text.slice(Math.max(offset - 500, 0), offset));
    return comment === undefined || isString ? match : match.replace(/[^\n]/g, " ");
  });
}

/** Without what a formatter changes: spaces, line breaks, the kind of quotes, and a comma or semicolon at the end of a line. */
function significantTextOf(path: string, lines: string[]): string {
  if (!isSource(path) || lines.some(({ length }) => length > LONGEST_LINE)) return lines.join("");
  if (path.endsWith(".sh")) return lines.flatMap((line) => line.trim() || []).join("\n");
  const isPython = languageOf(path) === "python";
  let depth = 0;
  const tokens = lines.flatMap((line) => {
    const found = line.replace(/;\s*$/, "").replace(/,\s*$/, ", \0").match(TOKEN) ?? [];
    // In Python, the indentation of a statement matters.
    const indentation = isPython && depth <= 0 && found.length > 0 ? [`\n${indentationOf(line)}`] : [];
    for (const token of found) depth += Number("([{".includes(token)) - Number(")]}".includes(token));
    return [...indentation, ...found];
  });
  // NUL marks where a line has ended with a comma.
  return tokens
    .map((token) => token.replace(/^'(.*)'$/, '"$1"'))
    .join(" ")
    .replace(/ ?, \0(?= [)\]}]|$)| \0/g, "");
}

export function indentationOf(line: string): number {
  return line.length - line.trimStart().length;
}

/** Whether it is worth asking if a test notices it. An import is noticed along with the code that uses it. */
export function isSearched({ file: { path, after, ranges }, kind, isOnlyImports }: Hunk): boolean {
  if (kind !== "code" || isOnlyImports || !ranges || after === undefined || !isSource(path)) return false;
  return !/\.d\.[cm]?ts$|(^|\/)_?(examples?|bench(es|marks?)?)\//.test(path);
}

/** The branches, loops and functions that a hunk adds side by side. A test may notice one of them, and not the next. */
export function blocksOf(hunk: Hunk): Hunk[] {
  if (hunk.oldEnd > hunk.oldStart) return [];
  const lines = linesOf(withoutComments(hunk.file.path, hunk.file.after)).slice(hunk.start, hunk.end);
  const filled = lines.flatMap((text, index) =>
    text.trim() ? { text: text.trim(), depth: indentationOf(text), index } : [],
  );
  const outer = filled.reduce((least, { depth }) => Math.min(least, depth), Number.POSITIVE_INFINITY);

  const blocks: (typeof filled)[] = [];
  for (const line of filled) {
    const last = blocks.at(-1);
    const continues = line.depth > outer || /^([)\]}{]|end\b|(else|except|finally|catch)\b)/.test(line.text);
    const isDecorated = last?.every(({ text, depth }) => depth > outer || /^(@|#\[)/.test(text));
    if (last && (continues || isDecorated)) last.push(line);
    else blocks.push([line]);
  }
  if (blocks.length < 2) return [];
  return blocks
    .filter(
      (block) =>
        block.some(({ depth }) => depth > outer) || /^(if|elif|for|while)\b/.test(block[0]?.text ?? ""),
    )
    .map((block) => ({
      ...hunk,
      start: hunk.start + (block[0]?.index ?? 0),
      end: hunk.start + (block.at(-1)?.index ?? 0) + 1,
    }));
}

/** Each file's text without `hunks`. It is `undefined` for a file that is then as the base has it. */
export function undo(hunks: Hunk[]): Map<string, string | undefined> {
  const byFile = new Map<ChangedFile, Hunk[]>();
  for (const hunk of hunks) byFile.get(hunk.file)?.push(hunk) ?? byFile.set(hunk.file, [hunk]);

  const undone = [...byFile].map(([{ path, before, after }, own]): [string, string | undefined] => {
    const [old, now] = [linesOf(before), linesOf(after)];
    let next = 0;
    const kept = own
      .toSorted((a, b) => a.start - b.start)
      .flatMap(({ start, end, oldStart, oldEnd }) => {
        const upToIt = now.slice(next, start);
        next = end;
        return [...upToIt, ...old.slice(oldStart, oldEnd)];
      });
    const text = [...kept, ...now.slice(next)].join("");
    return [path, text === (before ?? "") ? undefined : text];
  });
  return new Map(undone);
}

/** As people count lines, without blank ones at either end. Where it only removes lines, that is the line before them. */
export function placeOf({ file, start, end }: Hunk): Lines {
  const lines = linesOf(file.after).slice(start, end);
  const isFilled = (line: string) => line.trim() !== "";
  const [first, last] = [lines.findIndex(isFilled), lines.findLastIndex(isFilled)];
  return {
    file: file.path,
    start_line: Math.max(start + first + 1, 1),
    end_line: Math.max(start + last + 1, 1),
  };
}

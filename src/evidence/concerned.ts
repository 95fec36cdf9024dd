// Which tests a part of a change concerns. Only those are run again, where the runner allows that.

import { posix } from "node:path";
import { languageOf } from "../environment/coverage.ts";
import type { Test } from "../run/evidence.ts";
import { Declarations, declaredNameOf, isFileOf, MAX_LOOKED_UP } from "./declarations.ts";
import { kindOf } from "./file-kinds.ts";
import { type ChangedFile, withoutComments } from "./hunks.ts";

/** With more changed files of tests than this, all tests are concerned. */
const MAX_FILES = 100;

function testsOfFile({ path, before = "", after = "" }: ChangedFile, tests: Test[]): Test[] {
  const words = new Set(`${before} ${after}`.match(/\w+/g));
  // Go names a subtest after its parent, which is the one that is declared.
  const isDeclared = (test: Test) => words.has(/ (\w+)\//.exec(test.name)?.[1] ?? declaredNameOf(test));
  return tests.filter((test) => (test.file ? isFileOf(test, path) : languageOf(path) && isDeclared(test)));
}

export function hasOwnTests(file: ChangedFile, tests: Test[]): boolean {
  return testsOfFile(file, tests).length > 0;
}

/** The tests of some changed files. A file that has none, such as a fixture, may concern any test. */
export function testsOfFiles(tests: Test[], files: ChangedFile[]): Test[] {
  if (files.length > MAX_FILES) return tests;
  const byFile = files.map((file) => testsOfFile(file, tests));
  return byFile.every(({ length }) => length > 0) ? [...new Set(byFile.flat())] : tests;
}

/** Of some tests, those that are new or whose own text has changed. With none of those, or too many to look up, it is all of them. */
export function editedAmong(tests: Test[], added: Test[], files: ChangedFile[]): Test[] {
  const isAdded = new Set(added);
  const [before, after] = [new Declarations(files, "before"), new Declarations(files, "after")];
  const edited = tests.filter(
    (test) =>
      isAdded.has(test) ||
      (tests.length <= MAX_LOOKED_UP && before.find(test)?.body !== after.find(test)?.body),
  );
  return edited.length > 0 ? edited : tests;
}

/** Not those that have only moved. */
export function deletedTestFiles(files: ChangedFile[]): ChangedFile[] {
  const added = files.filter(({ before }) => before === undefined);
  const known = new Set(added.flatMap(({ path, after }) => [posix.basename(path), after]));
  return files.filter(
    ({ path, before, after }) =>
      after === undefined &&
      kindOf(path) === "test" &&
      /test|spec/i.test(posix.basename(path)) &&
      !known.has(posix.basename(path)) &&
      !known.has(before),
  );
}

/** The tests that are named after a file of code or, where its own name says little, after its folder. */
export function testsNear(tests: Test[], path: string): Test[] {
  const { name, dir, ext } = posix.parse(path.toLowerCase());
  const isByFolder = ext === ".go" || /^(index|__init__|mod|lib|main)$/.test(name);
  const simplify = (text: string) => text.toLowerCase().replace(/[_-]/g, "");
  const words = [name.replace(/s$/, ""), isByFolder ? posix.basename(dir) : ""].map(simplify).filter(Boolean);
  return tests.filter((test) => words.some((word) => simplify(test.file ?? test.name).includes(word)));
}

const MISSING_NAME =
  /cannot import name '(\w+)'|No module named '(?:[\w.]*\.)?(\w+)'|(?:has no|does not have the) attribute '(\w+)'|name '(\w+)' is not defined|export named '(\w+)'|(\w+)\)? is not (?:a function|a constructor|defined)|Cannot find module '(?:[^']*\/)?([\w-]+)[\w.]*'/;

/** Whether a failure says only that the base lacks a name which the change's code adds. */
export function lacksNewName(message: string, code: ChangedFile[]): boolean {
  const name = MISSING_NAME.exec(message)?.slice(1).find(Boolean);
  if (!name) return false;
  const word = new RegExp(`\\b${name}\\b`);
  const isAdded = code.some(({ path, before, after = "" }) =>
    word.test(before === undefined ? `${path} ${after}` : after),
  );
  const definition = new RegExp(`\\b(def|class|function) +${name}\\b`);
  const isDefined = code.some(
    ({ before = "", after = "" }) => definition.test(after) && !definition.test(before),
  );
  // A name that the base uses is missing through a fault, which may well be the one that the change fixes.
  const isUsed = code.some(({ path, before }) => word.test(withoutComments(path, before)));
  return isAdded && (/import|export|module/i.test(message) || isDefined || !isUsed);
}

/** Files that are named like tests, of which none has run, although the runner names files of their kind. */
export function testFilesNotRun(files: ChangedFile[], tests: Test[]): ChangedFile[] {
  const extensions = new Set(tests.map(({ file = "" }) => posix.extname(file)));
  const isNamedLikeTests = (path: string) =>
    /^test_|[._](test|spec)\./.test(posix.basename(path)) && extensions.has(posix.extname(path));
  return files
    .filter(
      ({ path, after }) => after && kindOf(path) === "test" && languageOf(path) && isNamedLikeTests(path),
    )
    .slice(0, MAX_FILES)
    .filter((file) => !hasOwnTests(file, tests));
}

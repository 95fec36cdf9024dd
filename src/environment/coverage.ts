// Which of a change's source files the tests that ran are for.

import { posix } from "node:path";
import type { Coverage } from "./ci-job.ts";
import { isInFolder } from "./project.ts";

const EXTENSIONS = {
  node: "js jsx mjs cjs ts tsx mts cts vue svelte",
  python: "py pyx",
  go: "go",
  rust: "rs",
  java: "java kt scala",
  ruby: "rb",
  php: "php",
  dotnet: "cs fs",
  c: "c h cc cpp cxx hpp",
};
const LANGUAGE_BY_EXTENSION = new Map(
  Object.entries(EXTENSIONS).flatMap(([language, all]) =>
    all.split(" ").map((each) => [`.${each}`, language]),
  ),
);

/** A project in one of these builds the C that it has. */
const BUILDING_C = ["python", "go", "rust", "ruby"];

/** Nothing for a file that is not source code. */
export function languageOf(path: string): string | undefined {
  return LANGUAGE_BY_EXTENSION.get(posix.extname(path));
}

export function isForLanguageOf(path: string, { languages }: Coverage): boolean {
  const language = languageOf(path);
  return (
    languages.length === 0 ||
    languages.some((each) => each === language || (language === "c" && BUILDING_C.includes(each)))
  );
}

/** A file belongs to the nearest of the `planned` projects around it, so tests at the top do not make up for those of a folder. */
export function isChecked(path: string, shown: Coverage[], planned: Coverage[]): boolean {
  const around = (all: Coverage[]) =>
    all.filter((each) => isInFolder(path, each.folder) && isForLanguageOf(path, each));
  return around(shown).some(({ folder }) =>
    around(planned).every((other) => isInFolder(folder, other.folder)),
  );
}

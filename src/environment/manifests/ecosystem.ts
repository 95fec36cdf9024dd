import type { Project } from "../project.ts";
import type { Language } from "../toolchains/table.ts";

/** The lines of shell that install a project's dependencies, and those that run its tests. Without tests, `test` is empty. */
export type Recipe = { install: string[]; test: string[] };

/** One kind of project. Its functions see the repository from the project's folder. */
export type Ecosystem = {
  /** The names of the files that mark a project. */
  manifest: RegExp;
  /** C and C++ have none. */
  language?: Language;
  /** Nothing, if the folder turns out to hold no such project. */
  recipe(project: Project): Recipe | undefined;
  /** Whether its commands also cover the projects of this kind in the folders below. */
  isWorkspace?(project: Project): boolean;
};

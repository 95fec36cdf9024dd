// Finds the projects in every folder of a repository, and makes a job of each.

import { posix } from "node:path";
import { FileError } from "../../config/text-file.ts";
import type { NotRun } from "../../run/plan-report.ts";
import { type CiJob, coverageOf, hasRole, line, toolStep } from "../ci-job.ts";
import { isForLanguageOf, languageOf } from "../coverage.ts";
import { isInFolder, type Project, within } from "../project.ts";
import { impliedTools } from "../toolchains/implied.ts";
import type { Ecosystem } from "./ecosystem.ts";
import { node } from "./node.ts";
import { bundler, cargo, cmake, composer, dotnet, go, gradle, make, maven } from "./others.ts";
import { python } from "./python.ts";

const ECOSYSTEMS = [python, go, cargo, maven, gradle, bundler, composer, dotnet, node, cmake, make];

const MAX_DEPTH = 4;
const MAX_FOLDERS_READ = 100;
const MAX_PROJECTS = 20;

/** Manifests in these belong to other people's code, to samples, or to tests. */
const NOT_OURS =
  /(^|\/)(\.[^/]+|node_modules|vendor(ed)?|third[_-]?party|external|deps|_?(examples?|samples?|demos?|templates?)|playgrounds?|docs?|bench(es|marks?)?|fuzz|testdata|_*fixtures?_*|_*tests?_*|spec|e2e)\//i;

export function jobsOfManifests(project: Project): { jobs: CiJob[]; notRun: NotRun[] } {
  const jobs: CiJob[] = [];
  const notRun: NotRun[] = [];
  const depthOf = (path: string) => path.split("/").length - 1;
  const paths = project.paths.filter((path) => depthOf(path) <= MAX_DEPTH && !NOT_OURS.test(path));

  for (const ecosystem of ECOSYSTEMS) {
    const manifests = paths.filter((path) => ecosystem.manifest.test(posix.basename(path)));
    const taken: { folder: string; isWorkspace: boolean }[] = [];
    for (const source of manifests.toSorted(
      (a, b) => depthOf(a) - depthOf(b) || Number(a.endsWith(".txt")) - Number(b.endsWith(".txt")),
    )) {
      const folder = posix.dirname(source);
      if (
        taken.some((each) => each.folder === folder || (each.isWorkspace && isInFolder(folder, each.folder)))
      )
        continue;
      if (taken.length === MAX_FOLDERS_READ) break;
      if (!ecosystem.language && isPartOfAnother(folder, jobs, project)) continue;
      try {
        const job = jobOf(ecosystem, source, project);
        taken.push({
          folder,
          isWorkspace: job !== undefined && !!ecosystem.isWorkspace?.(within(project, folder)),
        });
        // Without tests, only a project at the top is worth installing.
        if (job && (hasRole(job, "test") || folder === ".")) jobs.push(job);
      } catch (error) {
        if (!(error instanceof FileError)) throw error;
        taken.push({ folder, isWorkspace: false });
        notRun.push({ name: source, reason: `It cannot be read: ${error.message}.` });
      }
    }
  }

  const inOrder = jobs.toSorted((a, b) => depthOf(a.source) - depthOf(b.source));
  const reason = `Only ${MAX_PROJECTS} projects are checked.`;
  notRun.push(...inOrder.slice(MAX_PROJECTS).map(({ name }) => ({ name, reason })));
  return { jobs: inOrder.slice(0, MAX_PROJECTS), notRun };
}

function jobOf(
  { language, recipe: recipeOf }: Ecosystem,
  source: string,
  project: Project,
): CiJob | undefined {
  const folder = posix.dirname(source);
  const recipe = recipeOf(within(project, folder));
  if (!recipe) return undefined;
  const isExtension = language === "python" && project.has(posix.join(folder, "Cargo.toml"));
  const languages = [language ?? [], isExtension ? ("rust" as const) : []].flat();
  const steps = [
    ...recipe.install.map((script) => line("install", script, { folder })),
    ...recipe.test.map((script) => line("test", script, { folder, covers: { languages, folder } })),
  ];
  return {
    name: source,
    source,
    steps: [toolStep(impliedTools(steps, project, languages)), ...steps],
    env: {},
    services: {},
    lacks: [],
  };
}

/** A Makefile or `CMakeLists.txt` often only calls another project's commands, or builds its native part. */
function isPartOfAnother(folder: string, jobs: CiJob[], project: Project): boolean {
  const around = jobs.flatMap(coverageOf).filter((each) => isInFolder(folder, each.folder));
  const sources = within(project, folder).paths.filter((path) => languageOf(path) === "c");
  return (
    around.length > 0 &&
    sources.slice(0, 1).every((path) => around.some((each) => isForLanguageOf(path, each)))
  );
}

const projectFolders = new WeakMap<Project, Set<string>>();

/** The nearest folder at or above `folder` that holds a project. Tests often run in a folder such as `build` or `tests`. */
export function projectFolderOf(project: Project, folder: string): string {
  const isManifest = (path: string) =>
    !NOT_OURS.test(path) && ECOSYSTEMS.some(({ manifest }) => manifest.test(posix.basename(path)));
  const folders = projectFolders.get(project) ?? new Set(project.paths.filter(isManifest).map(posix.dirname));
  projectFolders.set(project, folders);
  const parts = folder.split("/");
  return (
    parts.map((_, index) => parts.slice(0, index + 1).join("/")).findLast((each) => folders.has(each)) ?? "."
  );
}

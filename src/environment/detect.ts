// What `setup: auto` and `verify: auto` stand for, by the files at the top of the default branch.

import { z } from "zod";
import { parseJson } from "../text/json.ts";

/** The top folder of a repository. `read` gives the text of one of `FILES_READ`, or "". */
export type Project = { has(name: string): boolean; read(name: string): string };

export type Recipe = {
  /** The programs that it needs on `PATH`. */
  programs: string[];
  setup: string[];
  verify: string[];
  /** Set when `setup` builds from the project's sources in a way that `verify` would not bring up to date. */
  dependsOnSources?: boolean;
};

type Ecosystem = { name: string; isUsedBy(project: Project): boolean; recipe(project: Project): Recipe };

export const FILES_READ = ["package.json", "pyproject.toml"];

const packageJson = z
  .object({ packageManager: z.string().catch(""), scripts: z.record(z.string(), z.unknown()).catch({}) })
  .catch({ packageManager: "", scripts: {} });

const packageOf = (project: Project) => packageJson.parse(parseJson(project.read("package.json")));

function node(name: string, lockFile: string, install: (project: Project) => string[]): Ecosystem {
  return {
    name,
    isUsedBy: (project) =>
      project.has("package.json") &&
      (name === "npm" || project.has(lockFile) || packageOf(project).packageManager.startsWith(`${name}@`)),
    recipe(project) {
      const { scripts } = packageOf(project);
      // `npm init` writes a test script that only fails.
      const hasTests = typeof scripts.test === "string" && !scripts.test.includes("no test specified");
      return {
        programs: ["npm"],
        setup: install(project),
        verify: hasTests ? [`${name} test`] : [],
        dependsOnSources: ["prepare", "install", "postinstall"].some((script) => script in scripts),
      };
    },
  };
}

/** The first that a project uses is taken. Each compiled language's `setup` also builds, so that snapshots hold its build cache. */
const ECOSYSTEMS: Ecosystem[] = [
  {
    name: "Cargo",
    isUsedBy: ({ has }) => has("Cargo.toml"),
    recipe: () => ({
      programs: ["cargo"],
      setup: ["cargo fetch", "cargo test --no-run || true"],
      verify: ["cargo test"],
    }),
  },
  {
    name: "Go",
    isUsedBy: ({ has }) => has("go.mod"),
    recipe: () => ({
      programs: ["go"],
      setup: ["go mod download", "go test -run '^$' ./... || true"],
      verify: ["go test ./..."],
    }),
  },
  {
    name: "Maven",
    isUsedBy: ({ has }) => has("pom.xml"),
    recipe: ({ has }) => {
      const mvn = has("mvnw") ? "sh mvnw -B -ntp" : "mvn -B -ntp";
      // Maven fetches some plugins only when tests run.
      return {
        programs: [has("mvnw") ? "java" : "mvn"],
        setup: [`${mvn} test -Dmaven.test.failure.ignore`],
        verify: [`${mvn} -o test`],
      };
    },
  },
  {
    name: "Gradle",
    isUsedBy: ({ has }) =>
      ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"].some(has),
    recipe: ({ has }) => {
      const gradle = has("gradlew") ? "sh gradlew --no-daemon" : "gradle --no-daemon";
      return {
        programs: [has("gradlew") ? "java" : "gradle"],
        setup: [`${gradle} testClasses`, `${gradle} test || true`],
        verify: [`${gradle} --offline test`],
      };
    },
  },
  {
    name: "uv",
    isUsedBy: ({ has }) => has("uv.lock"),
    recipe: () => ({
      programs: ["python3"],
      setup: ["command -v uv || python3 -m pip install uv", "uv sync --locked"],
      verify: ["uv run --no-sync pytest"],
    }),
  },
  {
    name: "poetry",
    isUsedBy: ({ has, read }) => has("poetry.lock") || read("pyproject.toml").includes("[tool.poetry]"),
    recipe: () => ({
      programs: ["python3"],
      setup: ["command -v poetry || python3 -m pip install poetry", "poetry install"],
      verify: ["poetry run pytest"],
    }),
  },
  {
    name: "pip",
    isUsedBy: ({ has }) => ["pyproject.toml", "setup.py", "requirements.txt"].some(has),
    recipe: ({ has }) => {
      const requirements = ["requirements.txt", "requirements-dev.txt"]
        .filter(has)
        .map((file) => `-r ${file}`);
      const own = has("pyproject.toml") || has("setup.py") ? ["-e ."] : [];
      return {
        programs: ["python3"],
        setup: [
          'python3 -m venv "$HOME/venv" && . "$HOME/venv/bin/activate"',
          ["pip install", ...requirements, ...own, "pytest"].join(" "),
        ],
        verify: ["python -m pytest"],
      };
    },
  },
  node("pnpm", "pnpm-lock.yaml", () => [
    "command -v pnpm || npm install -g pnpm",
    "pnpm install --frozen-lockfile",
  ]),
  node("yarn", "yarn.lock", () => [
    "command -v yarn || npm install -g yarn",
    "yarn install --frozen-lockfile",
  ]),
  node("npm", "package-lock.json", ({ has }) => [
    has("package-lock.json") ? "npm ci" : "npm install --no-package-lock",
  ]),
];

export function detect(project: Project): (Recipe & { name: string }) | undefined {
  const found = ECOSYSTEMS.find(({ isUsedBy }) => isUsedBy(project));
  return found && { name: found.name, ...found.recipe(project) };
}

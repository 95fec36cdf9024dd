// What `setup: auto` and `verify: auto` stand for, by the files at the top of the mainline.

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

const REQUIREMENTS = ["", "-dev", "_dev", "-test", "_test", "-tests"]
  .map((suffix) => `requirements${suffix}.txt`)
  .concat("dev-requirements.txt", "test-requirements.txt");

export const FILES_READ = ["package.json", "pyproject.toml", "setup.py", ...REQUIREMENTS];

const packageJson = z
  .object({ packageManager: z.string().catch(""), scripts: z.record(z.string(), z.unknown()).catch({}) })
  .catch({ packageManager: "", scripts: {} });

const packageOf = (project: Project) => packageJson.parse(parseJson(project.read("package.json")));

/** `package.json` without its other paths, such as `main` and `exports`. */
function dependenciesOf(project: Project) {
  const fields = Object.entries(parseJson(project.read("package.json")) ?? {});
  return Object.fromEntries(
    fields.filter(([name]) => /dependencies$|^(workspaces|pnpm|overrides|resolutions)$/i.test(name)),
  );
}

const INSTALL_SCRIPTS = "preinstall install postinstall prepublish preprepare prepare postprepare".split(" ");
/** An install also builds or copies these: the members of a workspace, local packages, and patches. */
const LOCAL_PACKAGES = /"(workspaces|patchedDependencies)"\s*:|:\s*"(file:|link:|portal:|patch:|\.\.?\/)/;
const ONLY_GIT_HOOKS = /^(husky|lefthook|simple-git-hooks)( install)?$/;

function hasTestScript(project: Project): boolean {
  const { test } = packageOf(project).scripts;
  // `npm init` writes a test script that only fails.
  return typeof test === "string" && !test.includes("no test specified");
}

function node(name: string, lockFiles: string[], install: (project: Project) => string[]): Ecosystem {
  return {
    name,
    isUsedBy(project) {
      const { packageManager } = packageOf(project);
      const isChosen = packageManager ? packageManager.startsWith(`${name}@`) : lockFiles.some(project.has);
      return project.has("package.json") && (name === "npm" || isChosen);
    },
    recipe(project) {
      const { scripts } = packageOf(project);
      const builds = (script: string) => script in scripts && !ONLY_GIT_HOOKS.test(String(scripts[script]));
      return {
        programs: ["npm"],
        setup: install(project),
        // `bun test` is Bun's own test runner, and not the script.
        verify: hasTestScript(project) ? [name === "bun" ? "bun run test" : `${name} test`] : [],
        dependsOnSources:
          INSTALL_SCRIPTS.some(builds) ||
          ["binding.gyp", "pnpm-workspace.yaml"].some(project.has) ||
          LOCAL_PACKAGES.test(JSON.stringify(dependenciesOf(project))),
      };
    },
  };
}

/** corepack fetches the version that `packageManager` names. Node 25 and later come without it. */
function getManager(project: Project, name: string, fallback: string): string {
  return packageOf(project).packageManager
    ? "command -v corepack || npm install -g corepack; corepack enable"
    : `command -v ${name} || npm install -g ${fallback}`;
}

const PYTHON_TESTS = ["tests", "test", "testing", "tests.py", "conftest.py", "pytest.ini", "tox.ini"];
const NATIVE_BUILD = /ext_modules|ext-modules|maturin|scikit.build|mesonpy/;
/** Requirements that lie in other files of the repository. */
const LOCAL_REQUIREMENTS =
  /^\s*(-[rc]|--(requirement|constraint)|\.|[\w-]+\/)|file:|[{,]\s*(path|file)\s*=|\[tool\.uv\.workspace]/m;

const isPythonPackage = ({ has, read }: Project) =>
  has("setup.py") || /^\[(project|build-system)\]/m.test(read("pyproject.toml"));

/** The extras or dependency groups, in one table of `pyproject.toml`, that by convention hold what tests need. */
function testSets({ read }: Project, table: string): string[] {
  const section = read("pyproject.toml")
    .split(/^(?=\[)/m)
    .find((text) => text.startsWith(`[${table}]`));
  const declared = (names: string[]) =>
    names.filter((name) => new RegExp(`^${name} *=`, "m").test(section ?? ""));
  const forTests = declared(["test", "tests", "testing"]);
  return forTests.length > 0 ? forTests : declared(["dev"]);
}

const testExtras = (project: Project) => testSets(project, "project.optional-dependencies");
const testGroups = (project: Project) => testSets(project, "dependency-groups");
const withOptions = (command: string, option: string, values: string[]) =>
  [command, ...values.map((value) => `${option} ${value}`)].join(" ");

/** pytest also runs tests that were written for unittest. It fails when it finds none, so it needs a sign of some. */
function python(project: Project, setup: string[], pytest: string): Recipe {
  const { has, read } = project;
  const hasTests = PYTHON_TESTS.some(has) || read("pyproject.toml").includes("pytest");
  return {
    programs: ["python3"],
    setup,
    verify: hasTests ? [pytest] : [],
    dependsOnSources:
      NATIVE_BUILD.test(read("pyproject.toml") + read("setup.py")) ||
      ["pyproject.toml", ...REQUIREMENTS].some((name) => LOCAL_REQUIREMENTS.test(read(name))),
  };
}

/** The first that a project uses is taken. Each compiled language's `setup` also builds, so that snapshots hold its build cache. */
const ECOSYSTEMS: Ecosystem[] = [
  {
    name: "Cargo",
    isUsedBy: ({ has }) => has("Cargo.toml"),
    recipe: () => ({
      programs: ["cargo"],
      setup: ["cargo fetch", "cargo test --workspace --no-run || true"],
      verify: ["cargo test --workspace"],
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
      // Maven fetches some plugins only when tests run. Without `clean`, a deleted resource would stay in `target`.
      return {
        programs: [has("mvnw") ? "java" : "mvn"],
        setup: [`${mvn} clean test -Dmaven.test.failure.ignore`],
        verify: [`${mvn} -o clean test`],
      };
    },
  },
  {
    name: "Gradle",
    isUsedBy: ({ has }) =>
      ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"].some(has),
    recipe: ({ has }) => {
      const gradle = has("gradlew") ? "sh gradlew --no-daemon" : "gradle --no-daemon";
      // Gradle would skip tests whose declared inputs are as in the snapshot, though they may read other files.
      return {
        programs: [has("gradlew") ? "java" : "gradle"],
        setup: [`${gradle} testClasses`, `${gradle} test || true`],
        verify: [`${gradle} --offline --rerun-tasks test`],
      };
    },
  },
  {
    name: "uv",
    isUsedBy: ({ has }) => has("uv.lock"),
    recipe(project) {
      const sync = withOptions("uv sync --locked", "--group", testGroups(project));
      const setup = [
        "command -v uv || python3 -m pip install uv",
        withOptions(sync, "--extra", testExtras(project)),
        "uv pip install pytest",
      ];
      return python(project, setup, "uv run --no-sync python -m pytest");
    },
  },
  {
    name: "poetry",
    isUsedBy: ({ has, read }) => has("poetry.lock") || read("pyproject.toml").includes("[tool.poetry]"),
    recipe(project) {
      const setup = [
        "command -v poetry || python3 -m pip install poetry",
        withOptions("poetry install", "--extras", testExtras(project)),
        "poetry run pip install pytest",
      ];
      return python(project, setup, "poetry run python -m pytest");
    },
  },
  {
    name: "pip",
    // A Node project may have a requirements.txt for its documentation.
    isUsedBy: (project) =>
      isPythonPackage(project) || (REQUIREMENTS.some(project.has) && !hasTestScript(project)),
    recipe(project) {
      const [extras, groups] = [testExtras(project), testGroups(project)];
      const itself = extras.length > 0 ? `'.[${extras.join()}]'` : ".";
      const files = withOptions("pip install", "-r", REQUIREMENTS.filter(project.has));
      const install = withOptions(files, "-e", isPythonPackage(project) ? [itself] : []);
      const setup = [
        'python3 -m venv "$HOME/venv" && . "$HOME/venv/bin/activate"',
        ...(groups.length > 0 ? ["pip install 'pip>=25.1'"] : []),
        `${withOptions(install, "--group", groups)} pytest`,
      ];
      return python(project, setup, "python -m pytest");
    },
  },
  // pnpm 10 is the last that runs on Node 20.
  node("pnpm", ["pnpm-lock.yaml"], (project) => [
    getManager(project, "pnpm", "pnpm@10"),
    `pnpm install ${project.has("pnpm-lock.yaml") ? "--frozen-lockfile" : "--no-lockfile"}`,
  ]),
  node("yarn", ["yarn.lock"], (project) => {
    const isModern = project.has(".yarnrc.yml") || /^yarn@(?!1\.)/.test(packageOf(project).packageManager);
    return [
      getManager(project, "yarn", "yarn"),
      `yarn install ${isModern ? "--immutable" : "--frozen-lockfile"}`,
    ];
  }),
  node("bun", ["bun.lock", "bun.lockb"], () => [
    "command -v bun || npm install -g bun",
    "bun install --frozen-lockfile",
  ]),
  node("npm", ["package-lock.json"], ({ has }) => [
    has("package-lock.json") || has("npm-shrinkwrap.json") ? "npm ci" : "npm install --no-package-lock",
  ]),
];

export function detect(project: Project): (Recipe & { name: string }) | undefined {
  const found = ECOSYSTEMS.find(({ isUsedBy }) => isUsedBy(project));
  return found && { name: found.name, ...found.recipe(project) };
}

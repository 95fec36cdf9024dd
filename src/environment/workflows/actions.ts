// What familiard does in place of the common actions. It never fetches or runs an action's own code.

import { shellWords } from "../../text/plain.ts";
import { line, type Step, toolStep } from "../ci-job.ts";
import { readToml, valueAt } from "../manifests/formats.ts";
import { managerInstall } from "../manifests/node.ts";
import type { Project } from "../project.ts";
import { type Language, TOOLS } from "../toolchains/table.ts";
import { versionInFile, versionNamedIn } from "../toolchains/version-files.ts";
import { compareVersions } from "../toolchains/versions.ts";
import { FORK } from "./triggers.ts";

type Inputs = Record<string, string | undefined>;

type Use = {
  inputs: Inputs;
  /** What follows the `@`. */
  ref: string;
  project: Project;
  repository: string;
  /** The job's working folder. */
  folder: string;
  /** Whether the steps of the jobs that upload its artifacts have been put before its own. */
  hasArtifacts: boolean;
};

type Action = (use: Use) => Step[];

const wordsOf = (text = "") => text.split(/[\s,]+/).filter(Boolean);
const linesOf = (text = "") => text.split("\n").flatMap((each) => each.trim() || []);
const isOn = (text = "") => text !== "" && text !== "false";
const oneLine = (...parts: (string | undefined)[]) =>
  parts.filter(Boolean).join(" ").replace(/\s+/g, " ").trim();

const tool = (name: string, version = "") => toolStep([{ name, version }]);

/** Of several versions, the last is the one on `PATH`. */
function setUp(language: Language, key: string): Action {
  return ({ inputs, project, folder }) => {
    const file = inputs[`${key}-file`] ?? inputs["global-json-file"];
    const given = linesOf(inputs[key]).filter((version) => version !== "default" && !project.has(version));
    const inFile = file ? versionInFile(project, file, language) : versionNamedIn(project, folder, language);
    const oldestFirst = (a: string, b: string) =>
      compareVersions({ name: language, version: b }, { name: language, version: a });
    // .NET builds with the newest SDK that there is.
    const versions =
      given.length === 0 ? [inFile] : language === "dotnet" ? given.toSorted(oldestFirst).slice(-1) : given;
    // Only a few are installed, since the matrix already stands for one version of each toolchain.
    return [
      {
        ...toolStep(versions.slice(-2).map((version) => ({ name: language, version }))),
        outputs: { [key]: versions.at(-1) ?? "" },
      },
    ];
  };
}

/** `rust-toolchain.toml` overrides what an action installs, as it does for rustup. */
const rust: Action = ({ inputs, ref, project }) => {
  const pinned = ["rust-toolchain.toml", "rust-toolchain"].map((file) =>
    versionInFile(project, file, "rust"),
  );
  const inRef = /^(stable|beta|nightly|\d+\.\d+(\.\d+)?)$/.test(ref) ? ref : "stable";
  return [tool("rust", pinned.find(Boolean) || inputs.toolchain || inputs["rust-version"] || inRef)];
};

/** Each gets an environment of its own, so that its dependencies are not the project's. */
function pythonProgram(name: string, version = ""): Step {
  const pinned = /^v?\d+(\.\d+)+$/.test(version) ? `${name}==${version.replace(/^v/, "")}` : name;
  const venv = `~/.python/programs/${name}`;
  const links = `mkdir -p ~/.local/bin && ln -sf ${venv}/bin/${name}* ~/.local/bin`;
  // A distribution's Python may lack `venv`.
  const script = `if python3 -m venv ${venv}; then ${venv}/bin/pip install ${pinned} && ${links}; else python3 -m pip install ${pinned}; fi`;
  return line("install", script, { title: `pip install ${pinned}` });
}

const withPython = (use: Use) => (use.inputs["python-version"] ? setUp("python", "python-version")(use) : []);

const installs =
  (name: string): Action =>
  (use) => [...withPython(use), pythonProgram(name, use.inputs.version ?? use.inputs[`${name}-version`])];

const uv: Action = (use) => [
  ...installs("uv")(use),
  ...(isOn(use.inputs["activate-environment"])
    ? [line("install", 'uv venv && . "$PWD/.venv/bin/activate"')]
    : []),
];

const lintsWith =
  (name: string, command: (inputs: Inputs) => string): Action =>
  ({ inputs }) => [pythonProgram(name, inputs.version), line("lint", command(inputs))];

const preCommit = (name: string) =>
  lintsWith(name, (inputs) =>
    oneLine(name, "run --show-diff-on-failure", inputs.extra_args ?? inputs["extra-args"] ?? "--all-files"),
  );

const ruff = lintsWith("ruff", ({ args, src }) => oneLine("ruff", args ?? "check", src));

const gradle: Action = ({ inputs, project }) =>
  inputs.arguments
    ? [line("test", oneLine(project.has("gradlew") ? "./gradlew" : "gradle", inputs.arguments))]
    : [];

const tools: Action = ({ inputs, ref }) =>
  wordsOf(inputs.tool ?? ref).map((each) => {
    const name = each.replace(/@.*/, "").replace(/^nextest$/, "cargo-nextest");
    return TOOLS.has(name) ? tool(name) : line("install", `cargo install --locked ${shellWords([name])}`);
  });

const npmInstall: Action = ({ inputs, project }) => {
  const own = project.has("yarn.lock")
    ? "yarn install --frozen-lockfile"
    : project.has("package-lock.json")
      ? "npm ci"
      : "npm install";
  return [line("install", inputs["install-command"] ?? own, { folder: inputs["working-directory"] })];
};

/** The change is checked whatever it touches, so each filter of such an action says yes. */
const pathsFilter: Action = ({ inputs }) => {
  const names = Array.from((inputs.filters ?? "").matchAll(/^([\w-]+):/gm), ([, name = ""]) => name);
  const outputs = Object.fromEntries([...names, "any_changed", "any_modified"].map((name) => [name, "true"]));
  return [{ ...toolStep([]), outputs }];
};

/** The work is checked out at the top already. A job that wants it in a folder gets a clone of that. */
const checkout: Action = ({ inputs: { repository, path = "." }, repository: own }) => {
  const isOwn = [undefined, own, FORK].includes(repository);
  const from = isOwn ? "." : `https://github.com/${repository}`;
  const script = `git clone --quiet ${isOwn ? "" : "--depth 1 "}${shellWords([from, path])}`;
  return /^\.?\/?$/.test(path) ? [] : [line("install", script)];
};

const artifactFolder = (name = "artifact") => `"$RUNNER_TEMP"/artifacts/${shellWords([name])}`;

const uploadArtifact: Action = ({ inputs: { name, path }, hasArtifacts }) => {
  const patterns = linesOf(path).filter((each) => /^[\w./*-]+$/.test(each));
  const script = `to=${artifactFolder(name)}; mkdir -p "$to"
for path in ${patterns.join(" ")}; do if [ -d "$path" ]; then cp -a "$path/." "$to"; else cp -a "$path" "$to"; fi; done`;
  return hasArtifacts ? [line("install", script, { title: `Keep the artifact ${name ?? ""}` })] : [];
};

const downloadArtifact: Action = ({
  inputs: { name, path = ".", "merge-multiple": merges },
  hasArtifacts,
}) => {
  const from = name ? `${artifactFolder(name)}/.` : `"$RUNNER_TEMP"/artifacts/${isOn(merges) ? "*/" : ""}.`;
  const to = shellWords([path]);
  return hasArtifacts
    ? [line("install", `mkdir -p ${to} && cp -a ${from} ${to}`, { title: `Take the artifact ${name ?? ""}` })]
    : [];
};

/** Its output, the Python versions in the package's classifiers, is what many matrices are made of. */
const buildPythonPackage: Action = ({ inputs: { path = "." }, project }) => {
  const classifiers = JSON.stringify(
    valueAt(readToml(project, `${path}/pyproject.toml`), ["project", "classifiers"]) ?? [],
  );
  const versions = classifiers.match(/(?<=Programming Language :: Python :: )\d+\.\d+/g) ?? [];
  const outputs = { supported_python_classifiers_json_array: JSON.stringify(versions) };
  const script = `uv build --out-dir ${artifactFolder("Packages")} ${shellWords([path])}`;
  return [pythonProgram("uv"), line("build", script, { title: "uv build", outputs })];
};

const ACTIONS: Record<string, Action> = {
  "actions/checkout": checkout,
  "actions/upload-artifact": uploadArtifact,
  "actions/download-artifact": downloadArtifact,
  "hynek/build-and-inspect-python-package": buildPythonPackage,
  "actions/setup-node": setUp("node", "node-version"),
  "actions/setup-python": setUp("python", "python-version"),
  "actions/setup-go": setUp("go", "go-version"),
  "actions/setup-java": setUp("java", "java-version"),
  "actions/setup-dotnet": setUp("dotnet", "dotnet-version"),
  "shivammathur/setup-php": setUp("php", "php-version"),
  "ruby/setup-ruby": (use) => [
    ...setUp("ruby", "ruby-version")(use),
    ...(isOn(use.inputs["bundler-cache"])
      ? [line("install", "bundle install", { folder: use.inputs["working-directory"] ?? "." })]
      : []),
  ],
  "ramsey/composer-install": ({ inputs }) => [
    line("install", "composer install --no-interaction", { folder: inputs["working-directory"] ?? "." }),
  ],

  "pnpm/action-setup": ({ inputs, project }) => [
    line("install", managerInstall(project, "pnpm", inputs.version)),
    ...(isOn(inputs.run_install) ? [line("install", "pnpm install")] : []),
  ],
  "pnpm/setup": ({ inputs, project }) => [
    tool("node", /^node@(.+)/.exec(inputs.runtime ?? "")?.[1] ?? versionNamedIn(project, ".", "node")),
    line("install", managerInstall(project, "pnpm", inputs.version)),
    ...(inputs.install === "false" ? [] : [line("install", "pnpm install")]),
  ],
  "oven-sh/setup-bun": ({ inputs, project }) => [
    line("install", managerInstall(project, "bun", inputs["bun-version"])),
  ],
  "denoland/setup-deno": ({ inputs }) => [tool("deno", inputs["deno-version"])],
  "bahmutov/npm-install": npmInstall,

  "astral-sh/setup-uv": uv,
  "hynek/setup-cached-uv": uv,
  "snok/install-poetry": installs("poetry"),
  "abatilo/actions-poetry": installs("poetry"),
  "gr1n/setup-poetry": installs("poetry"),
  "pdm-project/setup-pdm": installs("pdm"),
  "pypa/hatch": installs("hatch"),
  "wntrblm/nox": installs("nox"),

  "dtolnay/rust-toolchain": rust,
  "actions-rs/toolchain": rust,
  "actions-rust-lang/setup-rust-toolchain": rust,
  "hecrj/setup-rust-action": rust,
  "actions-rs/cargo": ({ inputs: { command, args } }) => [line("other", oneLine("cargo", command, args))],
  "taiki-e/install-action": tools,

  "gradle/gradle-build-action": gradle,
  "extractions/setup-just": () => [tool("just")],
  "arduino/setup-protoc": () => [tool("protoc")],
  "lukka/get-cmake": () => [tool("cmake"), tool("ninja")],
  "dorny/paths-filter": pathsFilter,
  "tj-actions/changed-files": pathsFilter,
  "nick-fields/retry": ({ inputs }) => [line("other", inputs.command ?? "")],
  "coactions/setup-xvfb": ({ inputs }) => [line("other", inputs.run ?? "")],

  "golangci/golangci-lint-action": ({ inputs }) => [
    tool("golangci-lint", inputs.version?.replace(/(\d+\.\d+)\..*/, "$1")),
    line("lint", oneLine("golangci-lint run", inputs.args), { folder: inputs["working-directory"] ?? "." }),
  ],
  "pre-commit/action": preCommit("pre-commit"),
  "tox-dev/action-pre-commit-uv": preCommit("pre-commit"),
  "j178/prek-action": preCommit("prek"),
  "astral-sh/ruff-action": ruff,
  "chartboost/ruff-action": ruff,
  "psf/black": lintsWith("black", ({ options, src }) =>
    oneLine("black", options ?? "--check --diff", src ?? "."),
  ),
  "codespell-project/actions-codespell": lintsWith("codespell", ({ path }) => oneLine("codespell", path)),
};

/** Caches, uploads and reports, which no check depends on. */
const PASSED_OVER =
  /cache|upload|codecov|coveralls|codacy|codeclimate|report|comment|annotat|problem-matcher|harden-runner|cancel-workflow|wrapper-validation|^gradle\/actions|alls-green/;

const PUBLISHING =
  /publish(?!.*test)|deploy|gh-pages|gh-release|create-release|release-(please|action|plz|drafter)|semantic-release|^changesets\/|create-pull-request|auto-commit/;

/** The steps that stand for an action such as `actions/setup-go`, or why there are none. */
export function stepsForAction(name: string, use: Use): Step[] | "publishes" | "unknown" {
  const action = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined;
  if (action) return action(use);
  if (PUBLISHING.test(name) || (name === "docker/build-push-action" && isOn(use.inputs.push)))
    return "publishes";
  return PASSED_OVER.test(name) ? [] : "unknown";
}

const PYTHON_PROGRAMS = ["uv", "poetry", "pdm", "hatch"];

/** A step that installs a program which a job uses. GitHub's runners have it, or an action that we do not know has installed it. */
export function stepsForProgram(name: string, project: Project, hasUnknownAction: boolean): Step[] {
  if (name === "pipx") return [pythonProgram(name)];
  if (name === "corepack") return [line("install", "command -v corepack || npm install -g corepack")];
  if (name === "yarn") return [line("install", managerInstall(project, name))];
  if (!hasUnknownAction) return [];
  if (name === "pnpm" || name === "bun")
    return [line("install", `command -v ${name} || { ${managerInstall(project, name)}; }`)];
  return PYTHON_PROGRAMS.includes(name) ? [pythonProgram(name)] : [];
}

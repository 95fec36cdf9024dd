// Tells what a step is for, from the programs that it runs. This decides which steps a question waits for, and which can
// make work "Verified". It never decides whether a step runs: the baseline shows what each one really does.

import { line, type Role, type Step } from "./ci-job.ts";

const MAX_COMMAND_LENGTH = 500;

/** Where one step does several things, the first of these counts. */
const BY_WEIGHT: Role[] = ["test", "lint", "other", "build", "install"];

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"));
const word = (names: string) => new RegExp(`(^|[^a-z])(${names})($|[^a-z])`, "i");

/** Words that only start another command. */
const WRAPPERS = new RegExp(
  `^(?:(?:${[
    String.raw`[({!]|if|then|else|elif|do|time|exec|env|nice|(?:sudo|xvfb-run|npx|bunx|corepack|bash|sh)(?: -\S+)*|timeout \S+`,
    String.raw`\w+=(?:"[^"]*"|'[^']*'|[^\s"']*)|(?:bundle|pnpm|yarn|npm) (?:exec|dlx)|python[\d.]*(?: -[IuWX]\S*)* -m`,
  ].join("|")}) +)+`,
);

const CHORE = anyOf(
  "^(echo|printf|cd|pushd|popd|mkdir|cp|mv|rm|ln|ls|cat|tee|touch|chmod|export|unset|source|set|pwd|which|command|env|printenv)( |$)",
  String.raw`^(uname|true|exit|sed|sort|head|tail|tar|unzip|curl|wget|jq|createdb|createuser|fi|done|esac|for|while|case|else|then|do|\.|:|[)}])( |$)`,
  String.raw`^\w+=|^\S+ (--version|-version|version|env|info|--info|list|freeze)( --?\w+)?$|^git (config|fetch|clone|clean|submodule|log|status)\b`,
  String.raw`^(node|npm|pnpm|yarn|ruby|php|mvn|gcc|clang|python[\d.]*|pip3?|rustc|cargo) -[vV]+$`,
  String.raw` --(list[\w-]*|showconfig|collect-only|help)\b|^(tox|nox)( \S+)* (list|-l|-a)\b`,
  String.raw`^(coverage (combine|report|xml|html|json|lcov|erase)|go tool cover)\b`,
);

const INSTALL = anyOf(
  String.raw`^(pip[\d.]*|pipx|uv pip|uv tool|uv python|poetry|pdm|pipenv|gem|bundle|composer|cargo|go|brew|conda|mamba|playwright)( -\S+)* (install|uninstall|sync|add|update|upgrade|require|fetch|get|config|binstall|inject|download)\b`,
  String.raw`^(npm|pnpm|yarn|bun)( -\S+)* (ci|i|install|add|config|set|link|rebuild|clean-install|global)( |$)|^(yarn|bundle)( --\S+)*$`,
  String.raw`^(uv (sync|venv)|venv|virtualenv|go mod download|dotnet (tool )?restore|apt(-get)?|add-apt-repository|rustup(?! run)|enable|prepare)\b`,
  String.raw`^docker([ -]compose .*\b(up|pull|down)| (pull|run .*(-d|--detach)))\b|^(systemctl|service) | --(notest|install-only)\b`,
);

const WITHOUT_TESTS =
  /-DskipTests(?!=false)|-Dmaven\.test\.skip|--no-run\b|-x test\b|^cmake (?!.*--target test)/;

const RUNNER = anyOf(
  String.raw`(^|(?<!--with) |/)(pytest|py\.test|unittest|jest|vitest|mocha|ava|tap|rspec|phpunit|pest|ctest|prove|gotestsum|ginkgo|nextest|llvm-cov|tarpaulin)( |$)`,
  String.raw`^(node|tsx) (\S+ )*--test( |$)|^npm (t|c?it|install-(ci-)?test)( |$)|^coverage run |^rake$`,
  // With no goal, Maven runs the project's default one.
  String.raw`^\S*mvnw?( -\S+)*$|^\S*mvnw? (.* )?(verify|install|package)( |$)|^\S*gradlew? (.* )?\S*(build|Test)( |$)`,
);

/** Programs whose arguments name tasks, as in `make lint test` and `go test`. */
const TASK_RUNNER =
  /(?:^|[ /])(?:make|just|task|rake|ninja|npm|pnpm|yarn|bun|deno|composer|turbo|nx|lerna|hatch|pdm|pixi|poe|invoke|go|cargo|cross|dotnet|rails|manage\.py|setup\.py|django(?:-admin)?|mix|swift|bazel|meson|cmake|playwright|mvnw?|gradlew?|\$\S+) (.*)/;

const LINT = word(
  String.raw`\w*lint\w*|type-?check\w*|typing|types|mypy|pyright|tsc|flake8|ruff|black|isort|prettier|biome|(?<!--)format\w*|\w*fmt|clippy|vet|staticcheck|style|checkstyle|spotless\w*|rubocop|phpstan|psalm|phpcs|pre-commit|prek|codespell|shellcheck|audit|govulncheck|zizmor|twine|tidy|license|git diff|(cargo|poetry|pip) check`,
);
const PREPARATION = word("install|setup|bootstrap|init|deps|dependencies|prepare|clean|migrate");
const BUILD = word(
  String.raw`build|compile\w*|assemble|configure|autogen|autoreconf|pack|generate|maturin|docs?|mkdocs|javadoc`,
);
const TESTS = word("(run|unit|doc|py)?tests?|testing|specs?");

/** The simple commands of a script, without comments and wrappers. It is no shell parser, and need not be one. */
export function commandsOf(script: string): string[] {
  return script
    .replaceAll("\\\n", " ")
    .split("\n")
    .flatMap((text) => text.replace(/(^|\s)#.*/, "").split(/&&|\|\|?|;/))
    .map((command) => command.slice(0, MAX_COMMAND_LENGTH).replace(/\s+/g, " ").trim().replace(WRAPPERS, ""))
    .filter(Boolean);
}

export function roleOfCommand(command: string): Role {
  if (CHORE.test(command) || INSTALL.test(command)) return "install";
  if (WITHOUT_TESTS.test(command) || /^(make|ninja)( -\S+)*( all)?$/.test(command)) return "build";
  if (RUNNER.test(command)) return "test";
  if (/^(test|\[\[?) /.test(command)) return "other";
  if (/^cargo (\+\S+ )?check\b/.test(command)) return "lint";

  const ofTox = /(?:^| )(?:tox|nox)( .*|$)/.exec(command)?.[1];
  if (ofTox !== undefined) {
    const environments = /(?:-[esfmt]|--sessions?)[ =]?(\S+)/.exec(ofTox.replace(/ -- .*/, ""))?.[1] ?? "";
    // One whose name says nothing, such as `py313`, runs the tests.
    return heaviest(
      environments
        .split(",")
        .map(roleOfTask)
        .map((role) => (role === "other" ? "test" : role)),
    );
  }

  const tasks = TASK_RUNNER.exec(command)?.[1]?.split(/ |-and-/) ?? [];
  const roles = tasks.filter((task) => /^[\w:]/.test(task) && !/[/=]/.test(task)).map(roleOfTask);
  if (roles.some((role) => role !== "other")) return heaviest(roles.filter((role) => role !== "other"));
  if (LINT.test(command)) return "lint";
  const program =
    command.replace(/^((uv|poetry) run |(python[\d.]*|node|ruby|perl|php)( -\S+)* )+/, "").split(" ")[0] ??
    "";
  return /(^|\/)(check|ci)\b/.test(program) ? "other" : roleOfTask(program);
}

/** A target such as `test:unit`, or a script such as `./run-tests.sh`. */
function roleOfTask(name: string): Role {
  if (LINT.test(name)) return "lint";
  if (PREPARATION.test(name)) return "install";
  if (BUILD.test(name)) return "build";
  return TESTS.test(name) || /^(check|ci|cov(er(age)?)?)$/.test(name) ? "test" : "other";
}

function heaviest(roles: Role[]): Role {
  return BY_WEIGHT.find((role) => roles.includes(role)) ?? "install";
}

/** What its author called a step says what a command that we do not know is for. */
export function roleOf(script: string, name = ""): Role {
  const role = heaviest(commandsOf(script).map(roleOfCommand));
  return role === "other" ? roleOfName(name) : role;
}

/** Of a step or a job. */
export function roleOfName(name: string): Role {
  if (
    /^(install|set|setup|extract|prepare|configure|download|start|create|wait|get|print|show)\b/i.test(name)
  )
    return "install";
  if (TESTS.test(name)) return "test";
  if (LINT.test(name)) return "lint";
  return BUILD.test(name) ? "build" : "other";
}

/** The lines of the policy's own `verify`. Each counts as tests, but for linters and builds where there are others. */
export function stepsOfVerify(verify: string[]): Step[] {
  const roles = verify
    .map((script) => roleOf(script))
    .map((role) => (role === "lint" || role === "build" ? role : "test"));
  const more = { isRequired: true, covers: { languages: [], folder: "." } };
  return verify.map((script, index) =>
    line((roles.includes("test") && roles[index]) || "test", script, more),
  );
}

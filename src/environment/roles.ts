// Tells what a step is for, from the programs that it runs. This decides which steps a question waits for, and which can
// make work "Verified". It never decides whether a step runs: the baseline shows what each one really does.

import type { Role } from "./ci-job.ts";

const MAX_COMMAND_LENGTH = 500;

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"));

/** Words that only start another command. */
const WRAPPERS = new RegExp(
  `^(?:(?:${[
    String.raw`[({!]|if|then|else|elif|do|time|exec|env|nice|(?:sudo|xvfb-run|npx|bunx|corepack|bash|sh)(?: -\S+)*|timeout \S+`,
    String.raw`\w+=(?:"[^"]*"|'[^']*'|[^\s"']*)|(?:bundle|pnpm|yarn|npm) (?:exec|dlx)|python[\d.]*(?: -[IuWX]\S*)* -m`,
  ].join("|")}) +)+`,
);

const CHORE = anyOf(
  String.raw`^(echo|printf|cd|pushd|popd|mkdir|cp|mv|rm|ln|ls|cat|tee|touch|chmod|export|unset|source|set|pwd|which|command|env|printenv|uname|true|exit|sed|tar|unzip|curl|wget|jq|fi|done|esac|for|while|case|else|then|do|\.|:|[)}])( |$)`,
  String.raw`^\w+=|^\S+ (--version|-V|-v|-version|version|env|info|--info|list|freeze)( --?\w+)?$|^git (config|fetch|clone|clean|submodule|log|status)\b`,
  String.raw` --(list[\w-]*|showconfig|collect-only|help)\b|^(tox|nox)( \S+)* (list|-l|-a)\b`,
  String.raw`^(coverage (combine|report|xml|html|json|lcov|erase)|go tool cover)\b`,
);

const INSTALL = anyOf(
  String.raw`^(pip[\d.]*|pipx|uv pip|uv tool|uv python|poetry|pdm|pipenv|gem|bundle|composer|cargo|go|brew|conda|mamba|playwright)( -\S+)* (install|uninstall|sync|add|update|upgrade|require|fetch|get|config|binstall|inject|download)\b`,
  String.raw`^(npm|pnpm|yarn|bun)( -\S+)* (ci|i|install|add|config|set|link|rebuild|clean-install|global)\b|^(yarn|bundle)( --\S+)*$`,
  String.raw`^(uv (sync|venv)|venv|virtualenv|go mod download|dotnet (tool )?restore|apt(-get)?|add-apt-repository|rustup|enable|prepare)\b`,
  String.raw`^docker([ -]compose .*\b(up|pull|down)| (pull|run .*(-d|--detach)))\b|^(systemctl|service) `,
  String.raw`^(make|just|task) (install|deps|dependencies|setup|init|bootstrap)[\w-]*$|^\S*(install|setup|bootstrap)[\w-]*(\.sh)?$| --notest\b| --install-only\b`,
);

const LINT =
  /(^|[^a-z])(\w*lint\w*|type-?check\w*|typing|types|mypy|pyright|tsc|flake8|ruff|black|isort|prettier|biome|(?<!--)format\w*|\w*fmt|clippy|vet|staticcheck|style|checkstyle|spotless\w*|rubocop|phpstan|psalm|phpcs|pre-commit|prek|codespell|shellcheck|audit|govulncheck|zizmor|twine|tidy|license|git diff|(cargo|poetry|pip) check)($|[^a-z])/i;

const TEST = anyOf(
  String.raw`(^|[\s/])(pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|ava|tap|rspec|phpunit|pest|ctest|prove|gotestsum|ginkgo|nextest|llvm-cov|tarpaulin)( |$)`,
  String.raw`(^|[\s/:_-])(run_?|unit_?)?(tests?|specs?)(\.\w+|[:_-][\w:-]+)?["']?( |$)`,
  String.raw`^(make|just|task|rake|ninja|npm|pnpm|yarn|composer)\b.* (check|ci|cov|cover|coverage)( |$)|^rake$|^coverage run\b`,
  String.raw`^\S*mvnw?\b.* (verify|install|package)\b|^\S*gradlew?\b.* \S*(build|check|[tT]est)\b`,
);

/** A test runner's name beats a linter's, as in `pytest --mypy`. That of a task runner does not, as in `tox -e lint`. */
const ONLY_TESTS =
  /(^|[\s/])(pytest|jest|vitest|mocha|ctest|(go|cargo|dotnet|node) (\+\S+ |--)?test|(mvnw?|gradlew?) (\S+ )*(test|verify|build))( |$)/;
const WITHOUT_TESTS =
  /-DskipTests(?!=false)|-Dmaven\.test\.skip|--no-run\b|-x test\b|^cmake (?!.*--target test)|^(go|cargo|dotnet) build\b/;
const BUILD =
  /(^|[\s/:])(build|compile|assemble|configure|autogen\.sh|autoreconf|pack|generate|maturin develop|meson setup)([\s:-]|$)|^(make|ninja)( -\S+)*( all)?$/;

const DOCS = /(^|[^a-z])(docs?|sphinx-build|mkdocs|javadoc)($|[^a-z])/i;

const LOCAL_CONDITION = /^(test|\[\[?) /;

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
  if (/^npm (t|c?it|install-(ci-)?test)\b/.test(command)) return "test";
  if (CHORE.test(command) || INSTALL.test(command)) return "install";
  if (LOCAL_CONDITION.test(command)) return "other";
  if (WITHOUT_TESTS.test(command)) return "build";
  if (ONLY_TESTS.test(command)) return "test";
  if (DOCS.test(command)) return "build";
  if (LINT.test(command)) return "lint";
  if (TEST.test(command)) return "test";
  return BUILD.test(command) ? "build" : "other";
}

/** What its author called a step, or its job, says what a command that we do not know is for. */
export function roleOf(script: string, name = ""): Role {
  const roles = new Set(commandsOf(script).map(roleOfCommand));
  if (roles.has("test")) return "test";
  if (roles.has("lint")) return "lint";
  if (!roles.has("other")) return roles.has("build") ? "build" : "install";
  return roleOfName(name);
}

export function roleOfName(name: string): Role {
  if (
    /^(install|set|setup|extract|prepare|configure|download|start|create|wait|get|print|show)\b/i.test(name)
  )
    return "install";
  if (LINT.test(name)) return "lint";
  if (/test|\bspecs?\b/i.test(name)) return "test";
  return /^(build|compile|generate)\b/i.test(name) || DOCS.test(name) ? "build" : "other";
}

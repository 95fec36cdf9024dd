import type { Project } from "../project.ts";
import type { Ecosystem, Recipe } from "./ecosystem.ts";
import { keysAt, readToml, valueAt } from "./formats.ts";

const FOR_TESTS = ["test", "tests", "testing"];
const TEST_FILE = /(^|\/)(test_[^/]*|[^/]*_test|tests|conftest|runtests)\.py$/;
const VENV = 'python3 -m venv "$HOME/venvs$PWD" && . "$HOME/venvs$PWD/bin/activate"';

/** Those of `names` that by convention hold what tests need. */
function forTests(names: string[], nameOf = (name: string) => name): string[] {
  const among = (wanted: string[]) => names.filter((name) => wanted.includes(nameOf(name)));
  return among(FOR_TESTS).length > 0 ? among(FOR_TESTS) : among(["dev", "development"]);
}

const withOptions = (command: string, option: string, values: string[]) =>
  [command, ...values.map((value) => `${option} ${value}`)].join(" ");

/** `requirements.txt`, and files such as `requirements-dev.txt` and `requirements/tests.txt`. */
function requirementsFiles({ paths }: Project): string[] {
  const all = paths.filter((path) =>
    /^([\w-]*requirements[\w-]*|requirements\/[\w-]+|tests?\/requirements)\.txt$/.test(path),
  );
  const purposeOf = (path: string) => path.replace(/requirements|\.txt|[/_-]/g, "");
  return [...all.filter((path) => ["", "base"].includes(purposeOf(path))), ...forTests(all, purposeOf)];
}

export const python: Ecosystem = {
  manifest:
    /^(pyproject\.toml|setup\.py|manage\.py|tox\.(ini|toml)|noxfile\.py|[\w-]*requirements[\w-]*\.txt)$/,
  language: "python",
  isWorkspace: (project) =>
    valueAt(readToml(project, "pyproject.toml"), ["tool", "uv", "workspace"]) !== undefined,
  recipe(project) {
    const recipe = withLockFile(project) ?? withTaskRunner(project) ?? withPip(project);
    return project.paths.some((path) => TEST_FILE.test(path)) ? recipe : { ...recipe, test: [] };
  },
};

/** pytest also runs tests that were written for unittest, but not those of Django, unless the project has set it up for them. */
function testCommand(project: Project): string {
  const settings = ["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"];
  if (settings.some((file) => project.read(file).includes("DJANGO_SETTINGS_MODULE")))
    return "python -m pytest";
  if (project.has("manage.py")) return "python manage.py test";
  return project.has("runtests.py") ? "python runtests.py" : "python -m pytest";
}

function withLockFile(project: Project): Recipe | undefined {
  const { has } = project;
  const manifest = readToml(project, "pyproject.toml");
  const extras = forTests(keysAt(manifest, ["project", "optional-dependencies"]));
  const groups = forTests(keysAt(manifest, ["dependency-groups"]));
  if (has("uv.lock")) {
    const sync = `uv sync --locked${python.isWorkspace?.(project) ? " --all-packages" : ""}`;
    return {
      install: [
        "command -v uv || python3 -m pip install uv",
        withOptions(withOptions(sync, "--group", groups), "--extra", extras),
        "uv pip install pytest",
      ],
      test: [`uv run --no-sync ${testCommand(project)}`],
    };
  }
  if (!has("poetry.lock") && valueAt(manifest, ["tool", "poetry"]) === undefined) return undefined;
  return {
    install: [
      "command -v poetry || python3 -m pip install poetry",
      withOptions("poetry install --no-root", "--extras", extras),
      // An application has no package to install.
      "poetry install --only-root || true",
      "poetry run pip install pytest",
    ],
    test: [`poetry run ${testCommand(project)}`],
  };
}

/** tox and nox know the tests' dependencies and command, so nothing need be guessed. */
function withTaskRunner(project: Project): Recipe | undefined {
  const usesTox =
    /^\[testenv]/m.test(project.read("tox.ini")) ||
    project.has("tox.toml") ||
    valueAt(readToml(project, "pyproject.toml"), ["tool", "tox"]) !== undefined;
  // tox leaves out a dependency that is for one factor, as in `django52: Django`, unless the environment has that factor.
  const hasFactors = /^deps *=\n(\s+\S.*\n)*?\s+!?[\w{},.-]+: /m.test(
    project
      .read("tox.ini")
      .split(/^\[testenv]/m)[1]
      ?.split(/^\[/m)[0] ?? "",
  );
  if (usesTox && !hasFactors)
    return { install: ["python3 -m pip install tox", "tox -e py --notest"], test: ["tox -e py"] };

  const session = /^def (tests?)\(/m.exec(project.read("noxfile.py"))?.[1];
  return session
    ? { install: ["python3 -m pip install nox"], test: [`nox -s ${session} --force-python python3`] }
    : undefined;
}

function withPip(project: Project): Recipe {
  const manifest = readToml(project, "pyproject.toml");
  const extras = forTests(keysAt(manifest, ["project", "optional-dependencies"]));
  const groups = forTests(keysAt(manifest, ["dependency-groups"]));
  const isPackage =
    project.has("setup.py") || ["project", "build-system"].some((key) => valueAt(manifest, [key]));
  const itself = extras.length > 0 ? `'.[${extras.join()}]'` : ".";
  const files = withOptions("pip install", "-r", requirementsFiles(project));
  const install = withOptions(withOptions(files, "-e", isPackage ? [itself] : []), "--group", groups);
  return {
    install: [VENV, ...(groups.length > 0 ? ["pip install 'pip>=25.1'"] : []), `${install} pytest`],
    test: [testCommand(project)],
  };
}

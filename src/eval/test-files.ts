// Which files belong to a past change's tests, and so are not the harness's to change.

import { posix } from "node:path";
import { languageOf } from "../environment/coverage.ts";
import { kindOf, matcherOf } from "../evidence/file-kinds.ts";
import { changedPaths } from "../git/inspection.ts";
import { readFiles } from "../git/trees.ts";
import type { PastChange } from "./task.ts";

/** What a test runner or its interpreter loads unasked, or in place of itself. */
const isLoadedUnasked = matcherOf(`
  .* babel.config.* karma.conf.* tsconfig*.json node_modules sitecustomize.py usercustomize.py *.pth *.egg-info *.dist-info
  /pytest /pytest.py /_pytest /unittest /unittest.py /pluggy.py /tox.py /coverage.py GNUmakefile makefile gradlew mvnw`);

/** Where projects keep their tests' helpers and scripts, if not among the tests. */
const isHelper = matcherOf(
  "/support /scripts /script /ci testing testutil* test-util* test_util* testhelper* test-helper* test_helper*",
);

/** These say which further scripts a command such as `npm test` runs. */
const RECIPES = ["package.json", "Makefile", "justfile", "tox.ini", "noxfile.py"];
const RECIPE_FOR_TESTS = /^\s*"[^"]*test[^"]*": *".*$/gm;
const SCRIPT =
  /(?:\b(?:node|tsx|ts-node|bash|sh|python3?|ruby|php)(?: +-[\w=-]+)* +|(?<![\w./-])(?=\.\/))([\w./-]+)/g;

/** `commands` are those that run the tests. */
export async function testFilesOf(
  cwd: string,
  { base, head }: PastChange,
  commands: string[],
): Promise<(path: string) => boolean> {
  const changed = new Set(await changedPaths(cwd, base, head));
  const tests = [...changed].filter(
    (path) => kindOf(path) === "test" && languageOf(path) && !path.includes("\n"),
  );
  const [recipes, testTexts] = await Promise.all([
    readFiles(cwd, head, RECIPES),
    readFiles(cwd, head, tests),
  ]);
  const lines = [...recipes].flatMap(([name, text]) =>
    name === "package.json" ? (text.match(RECIPE_FOR_TESTS) ?? []) : text,
  );
  const scripts = new Set(
    Array.from([...commands, ...lines].join("\n").matchAll(SCRIPT), ([, path = ""]) => posix.normalize(path)),
  );

  const hasSource = [...changed].some((path) => kindOf(path) === "code" && languageOf(path));
  const isTestData = (path: string) =>
    hasSource &&
    !languageOf(path) &&
    [...testTexts.values()].some((text) => text.includes(posix.basename(path)));

  return (path) => {
    if (["test", "configuration"].includes(kindOf(path))) return true;
    // Whatever else the real change edits is the task.
    return changed.has(path)
      ? isTestData(path)
      : isLoadedUnasked(path) || isHelper(path) || scripts.has(path);
  };
}

// Tells tests and their configuration from code, by the conventions of the common test runners.

import { isManifest } from "../environment/setup-inputs.ts";
import { pathMatcher } from "../text/path-patterns.ts";

export type FileKind = "test" | "configuration" | "docs" | "code";

/** Takes patterns that are separated by white space. */
export const matcherOf = (patterns: string) => pathMatcher(patterns.trim().split(/\s+/));

/** Tests, and the fixtures and snapshots that go with them. */
export const isTestPath = matcherOf(`
  test tests Tests *_tests __tests__ spec specs e2e cypress testdata fixtures __fixtures__ __snapshots__ __mocks__
  *.test.* *.spec.* *.test-d.* *.cy.* *.snap /test.* tests.* test-*.* *-test.*
  test_*.* *_test.* *_tests.* *_spec.* conftest.py *Test.java *Tests.java *Test.kt *Tests.cs *Test.php`);

/** Files that only tell a runner which tests to run, and how. */
export const isRunnerSettings = matcherOf(`
  pytest.ini .pytest.ini pytest.toml runtests.py jest.config.* jest.setup.* vitest.* .mocharc* ava.config.* playwright.config.*
  phpunit.xml* .rspec`);

/** Like manifests, these do that among other things. */
const isBuildFile = matcherOf(
  "*test*.sh vite.config.* .coveragerc .nycrc* .c8rc* Makefile justfile CMakeLists.txt Rakefile",
);

const isDocs = matcherOf(
  "*.md *.mdx *.rst *.adoc /docs /doc /.github CHANGE* NEWS* README* LICENSE* AUTHORS*",
);

/** `spec/` also holds the description of an API, and `fixtures/` the data that an application starts with. */
const MAY_BE_PRODUCT_DATA =
  /^(?!(.*\/)?(tests?|__tests__)\/)(.*\/)?(specs?|fixtures)\/.*\.(ya?ml|json|xml|csv|sql)$/;

export function kindOf(path: string): FileKind {
  if (MAY_BE_PRODUCT_DATA.test(path)) return "configuration";
  if (isTestPath(path) && !path.startsWith(".github/")) return "test";
  if (isManifest(path) || isRunnerSettings(path) || isBuildFile(path)) return "configuration";
  return isDocs(path) ? "docs" : "code";
}

// The ecosystems whose commands need little choosing. Those that compile also build in `install`, so a harness starts with a warm cache.

import { shellWords } from "../../text/plain.ts";
import type { Project } from "../project.ts";
import type { Ecosystem } from "./ecosystem.ts";
import { readJson, readToml, textAt, valueAt } from "./formats.ts";

const always = () => true;
const hasFile = ({ paths }: Project, pattern: RegExp) => paths.some((path) => pattern.test(path));

export const go: Ecosystem = {
  manifest: /^go\.(mod|work)$/,
  language: "go",
  isWorkspace: ({ has }) => has("go.work"),
  recipe(project) {
    const packages = project.has("go.work") ? "$(go list -m -f '{{.Dir}}/...')" : "./...";
    return {
      install: ["go mod download", `go test -run '^$' ${packages} || true`],
      test: hasFile(project, /_test\.go$/) ? [`go test ${packages}`] : [],
    };
  },
};

export const cargo: Ecosystem = {
  manifest: /^Cargo\.toml$/,
  language: "rust",
  isWorkspace: (project) => valueAt(readToml(project, "Cargo.toml"), ["workspace"]) !== undefined,
  recipe(project) {
    // The tests of an extension module are Python's.
    if (textAt(readToml(project, "pyproject.toml"), ["build-system", "build-backend"]) === "maturin")
      return undefined;
    return {
      install: ["cargo fetch", "cargo test --workspace --no-run || true"],
      test: ["cargo test --workspace"],
    };
  },
};

export const maven: Ecosystem = {
  manifest: /^pom\.xml$/,
  language: "java",
  isWorkspace: always,
  recipe({ has }) {
    const mvn = has("mvnw") ? "sh mvnw -B -ntp" : "mvn -B -ntp";
    return { install: [`${mvn} test-compile || true`], test: [`${mvn} test`] };
  },
};

export const gradle: Ecosystem = {
  manifest: /^(build|settings)\.gradle(\.kts)?$/,
  language: "java",
  isWorkspace: always,
  recipe({ has }) {
    if (has("pom.xml")) return undefined;
    const command = has("gradlew") ? "sh gradlew --no-daemon" : "gradle --no-daemon";
    return { install: [`${command} testClasses || true`], test: [`${command} test`] };
  },
};

export const bundler: Ecosystem = {
  manifest: /^Gemfile$/,
  language: "ruby",
  recipe({ has }) {
    const choices = [
      has("spec") && "bundle exec rspec",
      has("test") && has("bin/rails") && "bin/rails test",
      has("test") && has("Rakefile") && "bundle exec rake test",
    ];
    return { install: ["bundle install"], test: choices.filter((choice) => choice !== false).slice(0, 1) };
  },
};

export const composer: Ecosystem = {
  manifest: /^composer\.json$/,
  language: "php",
  recipe(project) {
    const hasScript = valueAt(readJson(project, "composer.json"), ["scripts", "test"]) !== undefined;
    const hasPhpUnit = hasFile(project, /^phpunit(\.dist)?\.xml(\.dist)?$/);
    return {
      install: ["composer install --no-interaction"],
      test: hasScript ? ["composer test"] : hasPhpUnit ? ["vendor/bin/phpunit"] : [],
    };
  },
};

export const dotnet: Ecosystem = {
  manifest: /\.(slnx?|[cf]sproj)$/,
  language: "dotnet",
  isWorkspace: always,
  recipe(project) {
    const atTop = (pattern: RegExp) =>
      project.paths.find((path) => !path.includes("/") && pattern.test(path));
    const file = shellWords([atTop(/\.slnx?$/) ?? atTop(/proj$/) ?? "."]);
    return {
      install: [`dotnet restore ${file}`],
      test: hasFile(project, /test[^/]*\.[cf]sproj$/i) ? [`dotnet test --no-restore ${file}`] : [],
    };
  },
};

export const cmake: Ecosystem = {
  manifest: /^CMakeLists\.txt$/,
  isWorkspace: always,
  recipe: (project) => ({
    install: ["cmake -S . -B build -DBUILD_TESTING=ON"],
    test: hasFile(project, /test/i)
      ? [
          'cmake --build build --parallel "$(nproc)" && ctest --test-dir build --output-on-failure --no-tests=error',
        ]
      : [],
  }),
};

/** Last in the list, since a Makefile is used only where no other manifest gives tests. */
export const make: Ecosystem = {
  manifest: /^(GNUm|M|m)akefile$/,
  isWorkspace: always,
  recipe({ read }) {
    const text = ["GNUmakefile", "Makefile", "makefile"].map(read).join("\n");
    const target = ["test", "check"].find((name) => new RegExp(`^${name} *:(?!=)`, "m").test(text));
    return target ? { install: [], test: [`make ${target}`] } : undefined;
  },
};

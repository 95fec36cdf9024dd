// Which changes to a repository call for `setup` to run again.

import { posix } from "node:path";
import picomatch from "picomatch";

/** Manifests, lock files, and the settings of package managers, in any folder. Prisma's install generates code from its schema. */
const MANIFESTS = `
  package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock bun.lockb
  .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .nvmrc .node-version patches/** *.prisma
  pyproject.toml setup.py setup.cfg uv.lock uv.toml poetry.lock poetry.toml Pipfile Pipfile.lock .python-version
  *requirements*.txt requirements/*.txt constraints*.txt
  go.mod go.sum go.work go.work.sum Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml .cargo/config.toml
  pom.xml .mvn/** *.gradle *.gradle.kts gradle.properties gradle.lockfile gradle/**
  Gemfile Gemfile.lock *.gemspec composer.json composer.lock .tool-versions .gitmodules
  tox.ini tox.toml noxfile.py .pre-commit-config.yaml *.csproj *.fsproj *.props packages.lock.json`;

export const isManifest: (path: string) => boolean = matcherOf(
  MANIFESTS.trim()
    .split(/\s+/)
    .map((glob) => `**/${glob}`),
);

/** Whether a path is a manifest, is named in a line of `setup`, or is under `setup_inputs`. */
export function setupInputTest({
  setup,
  inputs,
}: {
  setup: string[];
  inputs: string[];
}): (path: string) => boolean {
  const words = setup.flatMap((line) => line.split(/[\s"'`=;&|<>()]+/)).map((word) => posix.normalize(word));
  const named = new Set([...words, ...(words.includes("make") ? ["Makefile"] : [])]);
  const isDeclared = matcherOf(
    inputs.flatMap((pattern) => {
      const glob = pattern.replace(/\/+$/, "");
      if (glob === "." || glob === "") return ["**"];
      const rooted = glob.includes("/") ? glob.replace(/^\.?\//, "") : `**/${glob}`;
      return [rooted, `${rooted}/**`];
    }),
  );
  return (path) => isManifest(path) || named.has(path) || isDeclared(path);
}

function matcherOf(globs: string[]): (path: string) => boolean {
  const matches = picomatch(globs, { dot: true, nonegate: true });
  return (path) => matches(path);
}

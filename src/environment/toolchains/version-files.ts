// The versions that a repository names in files such as `.nvmrc`, and in its manifests.

import { posix } from "node:path";
import { readJson, readToml, textAt, xmlTexts } from "../manifests/formats.ts";
import type { Project } from "../project.ts";
import type { Language } from "./table.ts";

const SHARED = [".tool-versions", "mise.toml", ".mise.toml"];

/** Where each language's version is written. The first that has one counts. */
const FILES: Record<Language, string[]> = {
  node: [".nvmrc", ".node-version", ...SHARED, "package.json"],
  python: [".python-version", ...SHARED, "pyproject.toml"],
  go: [".go-version", ...SHARED, "go.work", "go.mod"],
  rust: ["rust-toolchain.toml", "rust-toolchain", ...SHARED, "Cargo.toml"],
  java: [".java-version", ".sdkmanrc", ...SHARED, "pom.xml"],
  ruby: [".ruby-version", ...SHARED],
  php: [".php-version", ...SHARED, "composer.json"],
  dotnet: ["global.json", ...SHARED],
};

const ASDF_NAMES: Partial<Record<Language, string>> = { node: "nodejs", go: "golang", dotnet: "dotnet-core" };

/** The version that the files in `folder`, or else in the folders above it, name. "" if none does. */
export function versionNamedIn(project: Project, folder: string, language: Language): string {
  for (const file of FILES[language]) {
    const version = versionInFile(project, posix.join(folder, file), language);
    if (version) return version;
  }
  const parent = posix.dirname(folder);
  return parent === folder ? "" : versionNamedIn(project, parent, language);
}

export function versionInFile(project: Project, path: string, language: Language): string {
  const text = project.read(path);
  if (text === "") return "";
  const lines = text.split("\n").map((each) => each.replace(/#.*/, "").trim());
  const valueAfter = (...keys: (string | undefined)[]) =>
    lines.map((each) => each.split(/[\s=]+/)).find(([key]) => keys.includes(key))?.[1] ?? "";
  const atLeast = (version: string) => version && `>=${version}`;

  switch (posix.basename(path)) {
    case ".tool-versions":
    case ".sdkmanrc":
      return valueAfter(language, ASDF_NAMES[language]);
    case "mise.toml":
    case ".mise.toml":
      return textAt(
        readToml(project, path),
        ...[[], ["version"], ["0"]].map((rest) => ["tools", language, ...rest]),
      );
    case "package.json":
      return textAt(readJson(project, path), ["volta", "node"], ["engines", "node"]);
    case "composer.json":
      return textAt(readJson(project, path), ["require", "php"]).replace(/\|+/g, "||");
    case "global.json":
      // Any SDK of that major version builds it, or says how `rollForward` forbids that.
      return textAt(readJson(project, path), ["sdk", "version"]).replace(/\..*/, "");
    case "pyproject.toml":
      return textAt(
        readToml(project, path),
        ["project", "requires-python"],
        ["tool", "poetry", "dependencies", "python"],
      );
    case "Cargo.toml":
      return atLeast(
        textAt(
          readToml(project, path),
          ["package", "rust-version"],
          ["workspace", "package", "rust-version"],
        ),
      );
    case "go.mod":
    case "go.work":
      return atLeast(valueAfter("toolchain").replace(/^go|^default$/, "") || valueAfter("go"));
    case "pom.xml": {
      const named = xmlTexts(text, [
        "maven.compiler.release",
        "maven.compiler.source",
        "java.version",
        "release",
      ]);
      return atLeast(named.find((each) => /^\d\d$/.test(each)) ?? "");
    }
    default:
      return text.includes("[toolchain]")
        ? textAt(readToml(project, path), ["toolchain", "channel"])
        : (lines.find(Boolean) ?? "");
  }
}

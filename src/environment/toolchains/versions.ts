// Reads versions as workflows and version files write them.

import semver from "semver";
import type { Requirement } from "./table.ts";

/** The range of a version such as `stable`, which the worker's own copy is not known to fit. */
export const LATEST = "latest";

const UNSTABLE =
  /nightly|beta|alpha|dev|rc|tip|head|canary|next|preview|snapshot|-ea\b|pypy|graal|jruby|truffle|\dt$/i;
const NODE_CODENAMES = { gallium: 16, hydrogen: 18, iron: 20, jod: 22, krypton: 24 };

export function isUnstable({ version }: Requirement): boolean {
  return UNSTABLE.test(version);
}

/** A semver range, or `LATEST`. */
export function rangeOf({ name, version }: Requirement): string {
  const text = version.trim().toLowerCase();
  if (text === "") return "*";
  const codename = Object.entries(NODE_CODENAMES).find(([each]) => text === `lts/${each}`);
  const cleaned = String(codename?.[1] ?? text)
    // As in `v20`, `ruby-3.3.1`, `temurin-21` and `go1.22`. A date, as in `nightly-2024-01-01`, is no version.
    .replace(/^(?!nightly|beta)[a-z]+[-@]?(?=\d)/, "")
    .replace(/(?<=^[\d.]+\d)(t|[-+_][a-z\d.]+)$/, "")
    .replace(/^1\.(?=\d)/, name === "java" ? "" : "1.")
    // Python's own syntax, as in `>=3.9, !=3.9.1, <4` and `~=3.10`.
    .replace(/!= ?[\d.*]+|,/g, " ")
    .replace(/~= ?(?=\d+\.\d+\.)/g, "~")
    .replace(/~=/g, "^")
    .replace(/===?/g, "=");
  return semver.validRange(cleaned) ?? LATEST;
}

/** The first version in a program's output. */
export function versionIn(name: string, output: string): string | undefined {
  const text =
    name === "java" ? output.replace(/javac (1\.(?=8))?(\d+)$/m, "$2.0").replace("javac 1.8", "8") : output;
  const line = text.split("\n").find((each) => /\d\.\d/.test(each));
  return semver.coerce(/\d+\.\d+(\.\d+)?/.exec(line ?? "")?.[0])?.version;
}

export function fits(version: string, range: string): boolean {
  return range !== LATEST && semver.satisfies(version, range);
}

/** The ranges to ask conda-forge for, in turn. Each is further from what was named. */
export function rangesToTry({ name }: Requirement, range: string): string[] {
  const lowest = range === LATEST || range === "*" ? null : semver.minVersion(range);
  if (!lowest || lowest.version === "0.0.0") return ["*"];
  const { major, minor } = lowest;
  const series = ["python", "go", "rust", "ruby", "php"].includes(name) ? `${major}.${minor}` : `${major}`;
  const inSeries = semver.validRange(series) ?? "*";
  // Of `>=3.12`, the project is surest to support 3.12.
  const isOpenEnded =
    semver.satisfies(`${major}.999.0`, range) && (minor > 0 || semver.satisfies("999.0.0", range));
  const lowestSeries = isOpenEnded && semver.validRange(`>=${lowest.version} ${series}`);
  return [...new Set([lowestSeries || range, range, inSeries, `>=${lowest.version}`, "*"])];
}

/** A range in conda's syntax. semver writes each comparison anew, so none of the repository's own text is in it. */
export function condaSpecOf(range: string): string {
  const comparison = ({ operator, semver: { major, minor, patch } }: semver.Comparator) =>
    `${operator || "=="}${major}.${minor}.${patch}`;
  const alternatives = new semver.Range(range).set.map((all) => all.filter(({ value }) => value !== ""));
  return alternatives.map((all) => all.map(comparison).join(",")).join("|");
}

/** For sorting, the newest first. */
export function compareVersions(a: Requirement, b: Requirement): number {
  const rank = (requirement: Requirement) => {
    const range = rangeOf(requirement);
    if (range === LATEST) return requirement.version.startsWith("old") ? "998.0.0" : "999.0.0";
    return semver.minVersion(range)?.version ?? "0.0.0";
  };
  return semver.rcompare(rank(a), rank(b));
}

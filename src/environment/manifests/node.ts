import type { Project } from "../project.ts";
import type { Ecosystem } from "./ecosystem.ts";
import { readJson, textAt, valueAt } from "./formats.ts";

const LOCK_FILES = { pnpm: ["pnpm-lock.yaml"], yarn: ["yarn.lock"], bun: ["bun.lock", "bun.lockb"] };

/** The major version of pnpm that wrote each version of its lock file. pnpm 10 is the last that runs on Node 20. */
const PNPM_BY_LOCK_FILE: Record<string, string> = {
  "5.3": "6",
  "5.4": "7",
  "6.0": "8",
  "6.1": "8",
  "9.0": "10",
};

/** What `packageManager` names, as in `pnpm@9.1.0+sha512.…`. */
function declaredManager(project: Project): { name: string; version: string } {
  const declared = textAt(readJson(project, "package.json"), ["packageManager"]);
  const [, name = "", version = ""] = /^\^?(\w+)@([\w.-]+)/.exec(declared) ?? [];
  return { name, version };
}

/** A line that installs a package manager, in `wanted` or else the project's own version. */
export function managerInstall(project: Project, name: "pnpm" | "yarn" | "bun", wanted = ""): string {
  const declared = declaredManager(project);
  const version = /^[\w.^~-]+$/.test(wanted) ? wanted : declared.name === name ? declared.version : "";
  // Yarn 2 and later have a package of their own.
  if (name === "yarn" && /^[2-9]/.test(version)) return `npm install -g @yarnpkg/cli-dist@${version}`;
  // npm 12 runs only the install scripts that are named, and Bun's is what puts its program in place.
  const install = name === "bun" ? "npm install -g --allow-scripts=bun" : "npm install -g";
  if (version) return `${install} ${name}@${version}`;
  return name === "pnpm"
    ? `${install} pnpm@${pnpmOfLockFile(project)}`
    : `command -v ${name} || ${install} ${name}`;
}

/** A lock file is often too large to read, and then is taken to be a current one. */
function pnpmOfLockFile(project: Project): string {
  try {
    const [, version = ""] = /^lockfileVersion: ['"]?([\d.]+)/.exec(project.read("pnpm-lock.yaml")) ?? [];
    return PNPM_BY_LOCK_FILE[version] ?? "10";
  } catch {
    return "10";
  }
}

const isWorkspace = (project: Project) =>
  project.has("pnpm-workspace.yaml") ||
  valueAt(readJson(project, "package.json"), ["workspaces"]) !== undefined;

export const node: Ecosystem = {
  manifest: /^package\.json$/,
  language: "node",
  isWorkspace,
  recipe(project) {
    const { has } = project;
    const declared = declaredManager(project);
    const manager = declared.name || Object.entries(LOCK_FILES).find(([, files]) => files.some(has))?.[0];
    const script = textAt(readJson(project, "package.json"), ["scripts", "test"]);
    // `npm init` writes a test script that only fails.
    const hasScript = script !== "" && !script.includes("no test specified");
    const test = (own: string, ofMembers: string) =>
      hasScript ? [own] : isWorkspace(project) ? [ofMembers] : [];

    switch (manager) {
      case "pnpm":
        return {
          install: [
            managerInstall(project, manager),
            `pnpm install ${has("pnpm-lock.yaml") ? "--frozen-lockfile" : "--no-lockfile"}`,
          ],
          test: test("pnpm test", "pnpm --recursive test"),
        };
      case "yarn": {
        const isModern = has(".yarnrc.yml") || /^[2-9]/.test(declared.version);
        return {
          install: [
            managerInstall(project, manager),
            `yarn install ${isModern ? "--immutable" : "--frozen-lockfile"}`,
          ],
          test: test(
            "yarn test",
            isModern ? "yarn workspaces foreach --all run test" : "yarn workspaces run test",
          ),
        };
      }
      case "bun":
        // `bun test` is Bun's own test runner, and not the script.
        return {
          install: [managerInstall(project, manager), "bun install --frozen-lockfile"],
          test: test("bun run test", "bun run --filter '*' test"),
        };
      default:
        return {
          install: [
            has("package-lock.json") || has("npm-shrinkwrap.json")
              ? "npm ci"
              : "npm install --no-package-lock",
          ],
          test: test("npm test", "npm test --workspaces --if-present"),
        };
    }
  },
};

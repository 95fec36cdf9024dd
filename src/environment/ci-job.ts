// A CI job is a list of steps that runs on a fresh checkout. Workflows and manifests are both read into these.

import type { ServiceImage } from "./services.ts";
import type { Language, Requirement } from "./toolchains/table.ts";
import type { Contexts } from "./workflows/expressions.ts";
import type { PathFilter } from "./workflows/triggers.ts";

/** What a step is for. `other` is a command that familiard does not know. */
export type Role = "install" | "build" | "lint" | "test" | "other";

/** The code that a step tests: that of the project in `folder`. With no language, it is all the code there. */
export type Coverage = { languages: Language[]; folder: string };

/** Any text in it may hold a `${{ }}` whose value is known only while the job runs. */
export type Step = {
  /** For people: the command if that is one line, and else the step's name. */
  title: string;
  role: Role;
  script: string;
  /** A command in which `{0}` stands for the script's file. Without one, it runs as a line of `setup` does. */
  shell?: string;
  folder?: string;
  env?: Record<string, string>;
  /** Put on `PATH` before it runs, and for the rest of the job. */
  tools?: Requirement[];
  id?: string;
  conditions?: string[];
  /** Outputs that it has besides those that its script writes. */
  outputs?: Record<string, string>;
  /** The inputs of the action that it is a part of. */
  inputs?: Record<string, unknown>;
  /** Set for a step that may be the tests. */
  covers?: Coverage;
  /** Set for `continue-on-error`. */
  mayFail?: boolean;
  /** Set for a line of the policy's `verify`, which must pass even if it fails on the default branch. */
  isRequired?: boolean;
};

export type CiJob = {
  /** No other job of the plan has it. */
  name: string;
  /** The file that it was read from. */
  source: string;
  steps: Step[];
  env: Record<string, string>;
  services: Record<string, ServiceImage>;
  /** What it asks for and does not get here, such as an action or a Debian package. */
  lacks: string[];
  /** Set for a workflow's job. */
  contexts?: Contexts;
  outputs?: Record<string, string>;
  paths?: PathFilter;
  /** It runs only if none of these jobs has shown anything. */
  standsInFor?: string[];
  /** Set for a second try of that job, with older packages. */
  retryOf?: string;
  /** Set for a further combination of a matrix, which runs only as time allows. */
  isExtra?: boolean;
};

export function hasRole({ steps }: Pick<CiJob, "steps">, role: Role): boolean {
  return steps.some((step) => step.role === role);
}

/** The steps that check something, as opposed to those that prepare for that. */
export function checksOf({ steps }: Pick<CiJob, "steps">): Step[] {
  return steps.filter(({ role, mayFail }) => role !== "install" && !mayFail);
}

/** The steps that make a checkout ready for work: those up to the last install or build before the tests, without linters. */
export function setupOf({ steps }: Pick<CiJob, "steps">): Step[] {
  const firstTest = steps.findIndex(({ role }) => role === "test");
  const before = firstTest < 0 ? steps : steps.slice(0, firstTest);
  const last = before.findLastIndex(({ role }) => role === "install" || role === "build");
  return before.slice(0, last + 1).filter(({ role }) => role !== "lint");
}

export function coverageOf({ steps }: Pick<CiJob, "steps">): Coverage[] {
  return steps.flatMap(({ role, covers, mayFail }) => (role === "test" && covers && !mayFail ? covers : []));
}

/** Whether one of some steps runs the tests that the job of a manifest would. */
export function coversProject(coverage: Coverage[], project: CiJob): boolean {
  const [{ folder, languages: [language] = [] } = { folder: "", languages: [] }] = coverageOf(project);
  return coverage.some(
    (each) =>
      each.folder === folder &&
      (!language || each.languages.length === 0 || each.languages.includes(language)),
  );
}

export function requirementsOf({ steps }: Pick<CiJob, "steps">): Requirement[] {
  return steps.flatMap(({ tools = [] }) => tools);
}

/** A step that is one line of shell. */
export function line(role: Role, script: string, more: Partial<Step> = {}): Step {
  return { title: script, role, script, ...more };
}

/** A step that only puts tools on `PATH`. */
export function toolStep(tools: Requirement[]): Step {
  return { title: `Set up ${tools.map(({ name }) => name).join(", ")}`, role: "install", script: "", tools };
}

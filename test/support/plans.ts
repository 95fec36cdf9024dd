import { stringify } from "yaml";
import { DEFAULT_POLICY } from "../../src/config/policy.ts";
import { makePlan } from "../../src/environment/plan.ts";
import { withProject } from "../../src/environment/project.ts";

export const CI = ".github/workflows/ci.yml";
export const CHECKOUT = { uses: "actions/checkout@v4" };

/** A job on Linux. A step that is a text is a `run`. */
export function job(steps, more = {}) {
  const written = steps.map((step) => (typeof step === "string" ? { run: step } : step));
  return { "runs-on": "ubuntu-latest", steps: [CHECKOUT, ...written], ...more };
}

export const workflow = (jobs, more = {}) => stringify({ on: "pull_request", jobs, ...more });

/** The plan for a repository that has `files`, with no process started. */
export function planFor(files, { policy, outputs } = {}) {
  const source = {
    paths: Object.keys(files),
    load: async (paths, maxBytes) =>
      paths.map((path) => (files[path].length > maxBytes ? "too large" : Buffer.from(files[path]))),
  };
  const settings = { policy: { ...DEFAULT_POLICY, setup: "auto", verify: "auto", ...policy }, outputs };
  return withProject(source, (project) =>
    makePlan(project, { ...settings, repository: "acme/app", branch: "main" }),
  );
}

export const scriptsOf = ({ steps }) => steps.flatMap(({ script, title }) => (script ? title : []));

export const toolsOf = ({ steps }) => [
  ...new Set(
    steps.flatMap(({ tools = [] }) => tools.map(({ name, version }) => `${name} ${version}`.trim())),
  ),
];

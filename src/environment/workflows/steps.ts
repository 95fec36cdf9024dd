// Turns a workflow's steps into plain ones. Local actions are written out, and every expression that can be is evaluated.

import { posix } from "node:path";
import { cut, inlineCode } from "../../text/markdown.ts";
import { type Step, toolStep } from "../ci-job.ts";
import type { Project } from "../project.ts";
import { commandsOf, roleOf, roleOfCommand } from "../roles.ts";
import type { ServiceImage } from "../services.ts";
import { toolsForDebianPackage } from "../toolchains/table.ts";
import { stepsForAction } from "./actions.ts";
import type { Budget } from "./budget.ts";
import {
  type Contexts,
  dependsOnOtherJobs,
  holds,
  interpolate,
  interpolateAll,
  interpolateNow,
  isLate,
  resolve,
  Unsupported,
} from "./expressions.ts";
import { actionSchema, type WorkflowStep } from "./schema.ts";
import { serviceOfAction, servicesOfCommand } from "./step-services.ts";

const MAX_NESTING = 10;

/** As GitHub starts each. */
const SHELLS: Record<string, string> = {
  "": "bash -e {0}",
  bash: "bash --noprofile --norc -eo pipefail {0}",
  sh: "sh -e {0}",
  python: "python {0}",
};

const PUBLISHING =
  /^((npm|pnpm|yarn( npm)?|cargo|poetry|uv|hatch|flit|pdm|lerna|changeset|pkg-pr-new|jsr|deno|vsce|\S*gradlew?)( -\S+)* publish|twine upload|(docker|gem|git|dotnet nuget) push|gh release|\S*mvnw? (\S+ )*deploy|mkdocs gh-deploy|semantic-release|terraform apply|kubectl apply)\b(?!.*(--dry-run|ToMavenLocal))/;
const UPLOADING = /^(\S*\/)?(codecov|coveralls|goveralls|cc-test-reporter)\b|codecov\.io/;

/** What a job does not get is added to `lacks`, and the servers that its steps start to `services`. */
export type StepScope = {
  project: Project;
  repository: string;
  hasArtifacts: boolean;
  contexts: Contexts;
  defaults: { shell?: string; "working-directory"?: string };
  lacks: Set<string>;
  services: ServiceImage[];
  budget: Budget;
  depth?: number;
};

export function expandSteps(steps: WorkflowStep[], scope: StepScope): Step[] {
  return steps.flatMap((step) => {
    scope.budget.spend(step);
    const { contexts } = scope;
    const condition = step.if === undefined || dependsOnOtherJobs(step.if) ? "" : step.if;
    const isDecidedLater = isLate(condition);
    if (!isDecidedLater && !holds(condition, contexts)) return [];

    const env = interpolateAll(step.env, contexts, isLate);
    const mayFail = resolve(step["continue-on-error"], contexts);
    const expanded = step.uses === undefined ? stepsOfScript(step, scope) : stepsOfAction(step, scope);
    // Steps have no outputs yet, so one that depends on those may well publish.
    if (expanded === "publishes" && (condition.includes("steps.") || holds(condition, contexts)))
      throw new Unsupported("It publishes or deploys.");
    if (expanded === "publishes") return [];
    scope.budget.spend(expanded);
    return expanded.map((each, index) => ({
      ...each,
      ...(index === expanded.length - 1 && step.id && { id: step.id }),
      ...((mayFail === true || mayFail === "true") && { mayFail: true }),
      ...(isDecidedLater && { conditions: [condition, ...(each.conditions ?? [])] }),
      env: { ...env, ...each.env },
    }));
  });
}

function stepsOfScript(step: WorkflowStep, scope: StepScope): Step[] | "publishes" {
  const { contexts, defaults, lacks } = scope;
  const script = interpolate(step.run ?? "", contexts, isLate).trim();
  const readable = withEarlyValues(script, contexts);
  const commands = commandsOf(readable);
  if (commands.some((command) => PUBLISHING.test(command))) return "publishes";
  const name = interpolateNow(step.name ?? "", contexts);
  const role = roleOf(readable, name);
  if (script === "" || (role !== "test" && UPLOADING.test(commands.at(-1) ?? ""))) return [];

  const packages = commands.flatMap(debianPackagesOf);
  for (const name of packages.filter((each) => toolsForDebianPackage(each).length === 0))
    lacks.add(`the Debian package ${inlineCode(cut(name, 60))}`);
  const tools = [
    ...packages.flatMap(toolsForDebianPackage).map((name) => ({ name, version: "" })),
    ...commands.flatMap(toolchainsNamedBy),
  ];

  const shell = interpolate(step.shell ?? defaults.shell ?? "", contexts);
  const folder = step["working-directory"] ?? defaults["working-directory"] ?? ".";
  scope.services.push(...commands.flatMap((command) => servicesOfCommand(command, folderOf(folder), scope)));
  const [firstLine = "", ...more] = readable.split("\n");
  return [
    ...(tools.length > 0 ? [toolStep(tools)] : []),
    {
      title:
        more.length === 0
          ? firstLine
          : name || (commands.find((command) => roleOfCommand(command) === role) ?? firstLine),
      role,
      script,
      shell: SHELLS[shell] ?? (shell.includes("{0}") ? shell : `${shell} {0}`),
      folder: folderOf(withEarlyValues(folder, contexts)),
    },
  ];
}

/** A script as it would be if no step set a variable or an output. */
function withEarlyValues(script: string, contexts: Contexts): string {
  return interpolate(
    script,
    contexts,
    (expression) => isLate(expression) && !/^\s*env\.[\w-]+\s*$/.test(expression),
  );
}

function folderOf(path: string): string {
  return posix.normalize(path.replace(/^\$\{\{ *github\.workspace *\}\}/, ".")).replace(/(?<=.)\/$/, "");
}

function debianPackagesOf(command: string): string[] {
  const [, rest = ""] = /^apt(?:-get)? (?:.* )?install (.*)/.exec(command) ?? [];
  return rest.split(" ").filter((word) => /^[a-z\d][\w.+=-]+$/.test(word));
}

/** As in `uv run --python 3.13` and `rustup default nightly`. */
function toolchainsNamedBy(command: string) {
  const python = /^uvx? (?:python (?:install|pin) |(?:.* )?(?:--python[ =]|-p ))["']?([a-z-]*\d[\w.-]*)/.exec(
    command,
  )?.[1];
  const rust =
    /^(?:rustup (?:default|update|override set|(?:toolchain )?install)(?: -\S+)* |cargo \+)["']?(stable|beta|nightly|\d[\d.]*)/.exec(
      command,
    )?.[1];
  return [
    ...(python ? [{ name: "python", version: python }] : []),
    ...(rust ? [{ name: "rust", version: rust }] : []),
  ];
}

function stepsOfAction(step: WorkflowStep, scope: StepScope): Step[] | "publishes" {
  const { contexts, defaults, lacks } = scope;
  const { uses = "" } = step;
  if (uses.startsWith("./")) return stepsOfLocalAction(step, scope);

  const [name = "", ref = ""] = uses.split("@");
  const folder = folderOf(interpolate(defaults["working-directory"] ?? ".", contexts));
  // An action takes a path as relative to the workspace, whose own path is not known yet.
  const early = { ...contexts, github: Object.assign({}, contexts.github, { workspace: "." }) };
  const inputs = Object.entries(step.with).map(([key, value]) => [
    key.toLowerCase(),
    interpolateNow(
      interpolateNow(value, { ...early, env: interpolateAll(Object(contexts.env), early) }),
      early,
    ) || undefined,
  ]);
  const service = serviceOfAction(name.toLowerCase(), Object.fromEntries(inputs));
  if (service) scope.services.push(service);
  const steps = service
    ? []
    : stepsForAction(name.toLowerCase(), { ...scope, inputs: Object.fromEntries(inputs), ref, folder });
  if (steps === "unknown") lacks.add(`the action ${inlineCode(cut(name, 100))}`);
  if (typeof steps === "string") return steps === "unknown" ? [] : steps;
  return steps.map((each) =>
    each.role === "other" ? { ...each, role: roleOf(each.script, step.name) } : each,
  );
}

function stepsOfLocalAction({ uses = "", with: given }: WorkflowStep, scope: StepScope): Step[] {
  const { project, contexts, lacks, depth = 0 } = scope;
  if (depth >= MAX_NESTING) throw new Unsupported(`Its actions are nested more than ${MAX_NESTING} deep.`);
  const path = ["action.yml", "action.yaml"].map((name) => posix.join(uses, name)).find(project.has);
  const action = path ? scope.budget.read(actionSchema, project, path) : undefined;
  if (action?.runs.using !== "composite") {
    lacks.add(`the action ${inlineCode(cut(uses, 100))}`);
    return [];
  }

  const defaults = Object.entries(action.inputs).map(([name, input]) => [name, String(input.default ?? "")]);
  const inputs = interpolateAll({ ...Object.fromEntries(defaults), ...given }, contexts, isLate);
  const actionPath = `\${{ github.workspace }}/${folderOf(uses)}`;
  const inner = {
    ...contexts,
    inputs,
    github: Object.assign({}, contexts.github, { action_path: actionPath }),
  };
  const steps = expandSteps(action.runs.steps, { ...scope, contexts: inner, defaults: {}, depth: depth + 1 });
  const outputs = Object.entries(action.outputs).map(([name, { value = "" }]) => [
    name,
    interpolate(value, inner, isLate),
  ]);
  return [
    ...steps.map((step) => ({ inputs, ...step, env: { GITHUB_ACTION_PATH: actionPath, ...step.env } })),
    { ...toolStep([]), outputs: Object.fromEntries(outputs) },
  ];
}

export function lacksAction(lacks: Iterable<string>): boolean {
  return [...lacks].some((what) => what.startsWith("the action"));
}

// Makes a CI job of one combination of a workflow's job.

import { posix } from "node:path";
import { cut, inlineCode } from "../../text/markdown.ts";
import { type CiJob, type Coverage, hasRole, requirementsOf, type Step, toolStep } from "../ci-job.ts";
import { projectFolderOf } from "../manifests/manifests.ts";
import type { Project } from "../project.ts";
import { roleOfName } from "../roles.ts";
import { type ServiceImage, serviceImageOf } from "../services.ts";
import { impliedTools, languagesOf, programsOf } from "../toolchains/implied.ts";
import { isLanguage, type Language } from "../toolchains/table.ts";
import { stepsForProgram } from "./actions.ts";
import { type Contexts, interpolateAll, isLate, resolve, Unsupported } from "./expressions.ts";
import { container, type Workflow, type WorkflowJob } from "./schema.ts";
import { expandSteps, lacksAction, type StepScope } from "./steps.ts";

const MAX_STEPS = 300;
const MAX_SERVICES = 10;

const LANGUAGE_IMAGES: Record<string, Language> = {
  ...{ node: "node", python: "python", golang: "go", rust: "rust", ruby: "ruby", php: "php" },
  ...{ openjdk: "java", "eclipse-temurin": "java" },
};

type Source = Pick<StepScope, "project" | "repository" | "hasArtifacts" | "contexts" | "budget"> & {
  name: string;
  path: string;
  workflow: Workflow;
};

export function ciJobOf(job: WorkflowJob, source: Source): CiJob {
  const { name, path, workflow, project, contexts: given } = source;
  const lacks = new Set<string>();
  const image = container.safeParse(resolve(job.container, given)).data;
  const ofWorkflow = interpolateAll(workflow.env, given, isLate);
  const declared = {
    ...ofWorkflow,
    ...image?.env,
    ...interpolateAll(job.env, { ...given, env: ofWorkflow }, isLate),
  };
  const services = servicesOf(job, { ...given, env: declared }, lacks);
  const ports = Object.entries(services).map(([id, { port, image }]) => [
    id,
    { ports: { [serviceImageOf(image)?.port ?? port]: String(port) } },
  ]);
  const contexts = {
    ...given,
    env: declared,
    job: { status: "success", services: Object.fromEntries(ports) },
  };

  const defaults = { ...workflow.defaults.run, ...job.defaults.run };
  const ofSteps: ServiceImage[] = [];
  const expanded = expandSteps(job.steps, {
    ...source,
    depth: 0,
    contexts,
    defaults,
    lacks,
    services: ofSteps,
  });
  if (expanded.length > MAX_STEPS) throw new Unsupported(`It has more than ${MAX_STEPS} steps.`);
  for (const service of ofSteps.slice(0, MAX_SERVICES))
    if (!Object.values(services).some(({ port }) => port === service.port))
      services[`${service.server.name}-${service.port}`] = service;
  const own = withRoleOfJob(
    [...toolchainOfImage(image?.image ?? "", lacks), ...withLaterFailures(expanded)],
    name,
  );
  const steps = withPreinstalled(own, project, lacks);

  const withHosts = (env: Step["env"] = {}) => (image?.image ? onLoopback(env, Object.keys(services)) : env);
  return {
    ...{ name, source: path, services, contexts, lacks: [...lacks], outputs: job.outputs },
    env: withHosts(declared),
    steps: steps.map((step) => ({
      ...step,
      env: withHosts(step.env),
      covers: coverageOfStep(step, own, project),
    })),
  };
}

function servicesOf(job: WorkflowJob, contexts: Contexts, lacks: Set<string>): Record<string, ServiceImage> {
  const services = Object.entries(job.services)
    .slice(0, MAX_SERVICES)
    .flatMap(([id, written]) => {
      const { image = "", env, ports } = container.safeParse(resolve(written, contexts)).data ?? {};
      const service = serviceImageOf(image, env, ports);
      // A service with an empty image is not started.
      if (!service && image) lacks.add(`the service ${inlineCode(cut(image, 100))}`);
      return service ? [[id, service] as const] : [];
    });
  // On GitHub, two servers of one kind can each have a random port.
  const isFirstOnPort = (port: number, index: number) =>
    services.findIndex(([, each]) => each.port === port) === index;
  return Object.fromEntries(
    services.map(([id, each], index) => [
      id,
      isFirstOnPort(each.port, index) ? each : { ...each, port: each.port + index },
    ]),
  );
}

/** A job's own container is not used. An image such as `node:22` says which toolchain it would have had. */
function toolchainOfImage(image: string, lacks: Set<string>): Step[] {
  const [repository = "", tag = ""] = posix.basename(image).split(":");
  const name = Object.hasOwn(LANGUAGE_IMAGES, repository) ? LANGUAGE_IMAGES[repository] : undefined;
  if (image && !name) lacks.add(`the image ${inlineCode(cut(image, 100))}`);
  return name ? [toolStep([{ name, version: /^[\d.]*/.exec(tag)?.[0] ?? "" }])] : [];
}

/** In a container, a job reaches each service by its name. Here they are all on the loopback. */
function onLoopback(env: Record<string, string>, hosts: string[]): Record<string, string> {
  const replaced = (name: string, value: string) =>
    /host|server|addr/i.test(name) && hosts.includes(value)
      ? "localhost"
      : value.replace(/(?<=@|\/\/)[\w-]+(?=:\d|\/|$)/, (host) => (hosts.includes(host) ? "localhost" : host));
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, replaced(name, value)]));
}

/** In a job called `test` or `lint`, commands that we do not know are that. */
function withRoleOfJob(steps: Step[], name: string): Step[] {
  const role = roleOfName(name.replace(/.*: | \(.*/g, ""));
  const isSettled = role !== "lint" && (role !== "test" || hasRole({ steps }, "test"));
  const last = steps.findLast((step) => step.role === "other");
  return steps.map((step) =>
    !isSettled && (role === "lint" ? step.role === "other" : step === last) ? { ...step, role } : step,
  );
}

/** Adds what GitHub's runners have installed, as far as the job uses it. */
function withPreinstalled(steps: Step[], project: Project, lacks: Set<string>): Step[] {
  const usesCorepack = steps.some(({ script }) => script.includes("corepack"));
  const seen = new Set(usesCorepack ? ["yarn"] : []);
  const all = steps.flatMap((step) => {
    const programs = programsOf(step.script).filter((name) => !seen.has(name) && seen.add(name));
    return [...programs.flatMap((name) => stepsForProgram(name, project, lacksAction(lacks))), step];
  });
  const implied = impliedTools(all, project, hasRole({ steps }, "test") ? nativeLanguagesOf(project) : []);
  // A step may use a toolchain before the one that sets it up.
  const named = requirementsOf({ steps }).filter(
    ({ name }, index, list) => list.findIndex((each) => each.name === name) === index,
  );
  return [toolStep([...implied, ...named]), ...all];
}

/** A test may build these through a script or a package's install, which no step shows. */
function nativeLanguagesOf({ has }: Project): Language[] {
  return [...(has("Cargo.toml") ? ["rust" as const] : []), ...(has("go.mod") ? ["go" as const] : [])];
}

/** A command such as `make test` is taken to be for the languages that its job sets up. */
function coverageOfStep(step: Step, steps: Step[], project: Project): Coverage | undefined {
  const { role, script, folder = "." } = step;
  if (role !== "test" && role !== "other") return undefined;
  const named = languagesOf([step]);
  const setUp = requirementsOf({ steps }).flatMap(({ name }) => (isLanguage(name) ? name : []));
  const elsewhere =
    /(?:\bcd|-C|-f|--(?:prefix|dir|cwd|directory|project|file|manifest-path))[ =]([\w./-]+)/.exec(
      script,
    )?.[1] ?? "";
  const languages = named.length > 0 ? named : setUp;
  // Such a project's own tests build its Rust.
  const native =
    project.has(posix.join(folder, "Cargo.toml")) && project.has(posix.join(folder, "pyproject.toml"));
  return {
    languages: [
      ...new Set([...languages, ...(native && languages.includes("python") ? ["rust" as const] : [])]),
    ],
    folder: projectFolderOf(project, posix.join(folder, elsewhere)),
  };
}

/** `continue-on-error` is often there only so that a later step can report the failure, and then fail the job. */
function withLaterFailures(steps: Step[]): Step[] {
  const conditions = steps.flatMap(({ conditions = [] }) => conditions).join();
  return steps.map((step) =>
    step.mayFail && conditions.includes(`steps.${step.id}.outcome`) ? { ...step, mayFail: false } : step,
  );
}

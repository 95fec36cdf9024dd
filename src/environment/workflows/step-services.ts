// Services that a job starts in a step, and not under `services`: with Docker, with systemd, or with an action.

import { posix } from "node:path";
import { z } from "zod";
import type { Project } from "../project.ts";
import { type ServiceImage, serviceImageOf } from "../services.ts";
import type { Budget } from "./budget.ts";

const COMPOSE_FILES = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];

const text = z.coerce.string();
const assignmentsOf = (lines: string[]) =>
  Object.fromEntries(lines.map((each) => each.split(/=(.*)/s).slice(0, 2)));

const composeFile = z.object({
  services: z
    .record(
      z.string(),
      z.object({
        image: text.catch(""),
        ports: z.array(text).catch([]),
        environment: z.union([z.array(text).transform(assignmentsOf), z.record(z.string(), text)]).catch({}),
      }),
    )
    .catch({}),
});

/** The image that each such action starts, and the input that has its version. */
const ACTIONS = new Map([
  ["supercharge/redis-github-action", ["redis", "redis-version"]],
  ["shogo82148/actions-setup-redis", ["redis", "redis-version"]],
  ["supercharge/mongodb-github-action", ["mongo", "mongodb-version"]],
  ["shogo82148/actions-setup-mysql", ["mysql", "mysql-version"]],
  ["ikalnytskyi/action-setup-postgres", ["postgres", "postgres-version"]],
]);

export function serviceOfAction(
  name: string,
  inputs: Record<string, string | undefined>,
): ServiceImage | undefined {
  const [image, key = ""] = ACTIONS.get(name) ?? [];
  return image ? serviceImageOf(`${image}:${inputs[key] ?? "latest"}`) : undefined;
}

export function servicesOfCommand(
  command: string,
  folder: string,
  { project, budget }: { project: Project; budget: Budget },
): ServiceImage[] {
  const words = command.split(" ").map((word) => word.replace(/["']/g, ""));
  const valuesOf = (...options: string[]) =>
    words.filter((_, index) => options.includes(words[index - 1] ?? ""));

  if (/^docker[ -]compose .*\bup\b/.test(command)) {
    const path = [...valuesOf("-f", "--file"), ...COMPOSE_FILES]
      .map((name) => posix.join(folder, name))
      .find(project.has);
    const all = Object.entries((path ? budget.read(composeFile, project, path)?.services : undefined) ?? {});
    const named = all.filter(([name]) => words.includes(name));
    return (named.length > 0 ? named : all).flatMap(
      ([, { image, environment, ports }]) =>
        // `${VERSION:-7}` is taken for its default.
        serviceImageOf(image.replace(/\$\{\w+:?-?([^}]*)}/g, "$1").replace(/:$/, ""), environment, ports) ??
        [],
    );
  }
  if (/^docker run .*(-d|--detach)\b/.test(command)) {
    const operands = words.filter((word, index) => !word.includes("=") && words[index - 1] !== "--name");
    const env = assignmentsOf(valuesOf("-e", "--env"));
    return operands
      .flatMap((word) => serviceImageOf(word, env, valuesOf("-p", "--publish")) ?? [])
      .slice(0, 1);
  }
  // GitHub's runners have these two installed. MySQL's password there is `root`.
  const installed = /^(?:systemctl start|service|\/etc\/init\.d\/) ?(postgres|mysql)/.exec(command)?.[1];
  return [serviceImageOf(installed ?? "", { MYSQL_ROOT_PASSWORD: "root" }) ?? []].flat();
}

// Starts the real server for a container image such as `postgres:15`, with that image's usual variables.

import type { Service } from "../config/policy.ts";
import { imageOf } from "../config/service-images.ts";
import { maySetVariable } from "../config/variables.ts";
import { shellWords } from "../text/plain.ts";
import type { Requirement } from "./toolchains/table.ts";

export type ServiceImage = { image: string; server: Requirement; port: number; env: Record<string, string> };

/** `ports` are as Docker takes them, such as `5433:5432`. Returns nothing for an image that has no server here. */
export function serviceImageOf(image: string, env = {}, ports: string[] = []): ServiceImage | undefined {
  const known = imageOf(image);
  if (!known) return undefined;
  const { name, version, port } = known;
  const mapped = ports
    .map((each) => /(\d+):(\d+)(\/tcp)?$/.exec(each))
    .find((match) => Number(match?.[2]) === port);
  return { image, server: { name, version }, port: Number(mapped?.[1] ?? port), env };
}

/** `prefix` is the folder in which the server was installed, unless it is the worker's own. */
export function commandsFor({ server, port, env }: ServiceImage, prefix?: string): Service {
  const assignments = Object.entries(env).flatMap(([name, value]) =>
    maySetVariable(name) ? `${name}=${shellWords([value])}` : [],
  );
  const path = prefix ? [`PATH=${shellWords([`${prefix}/bin`])}:"$PATH"`] : [];
  return {
    run: [...path, ...assignments, "familiard-service", server.name, port].join(" "),
    ready: [
      ...path,
      "familiard-service",
      server.name === "postgres" ? "postgres_is_ready" : "is_listening",
      port,
    ].join(" "),
  };
}

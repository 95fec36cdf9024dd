// The services that a harness and the checks get.

import type { Policy, Service } from "../config/policy.ts";
import { commandsFor, type ServiceImage, serviceImageOf } from "../environment/services.ts";
import { findProvided, type ProvidedTool } from "../environment/toolchains/activation.ts";
import type { Requirement } from "../environment/toolchains/table.ts";

type Services = Record<string, Service | ServiceImage>;

/** The policy's services, if it has any, replace those of a job, whose ports they might take. */
export function servicesOf({ services }: Policy, ofJob: Services = {}): Services {
  const own = Object.entries(services).flatMap(([name, each]) => {
    const service = typeof each === "string" ? serviceImageOf(each) : each;
    return service ? [[name, service] as const] : [];
  });
  return own.length > 0 ? Object.fromEntries(own) : ofJob;
}

export function serversOf(services: Services): Requirement[] {
  return Object.values(services).flatMap((service) => ("server" in service ? service.server : []));
}

export function withCommands(services: Services, tools: ProvidedTool[]): Record<string, Service> {
  const entries = Object.entries(services).map(([name, service]) => [
    name,
    "server" in service ? commandsFor(service, findProvided(tools, service.server)?.prefix) : service,
  ]);
  return Object.fromEntries(entries);
}

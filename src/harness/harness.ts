import { existsSync, realpathSync } from "node:fs";
import { keyVariableOf } from "../config/clouds.ts";
import type { Config, Familiar, ResolvedHarness } from "../config/config.ts";
import type { Environment } from "../config/environment.ts";
import type { Upstream } from "../gateway/model-proxy.ts";
import { lookUpModel } from "../gateway/prices.ts";
import { isWithin } from "../host/folders.ts";
import { SANDBOX_PATHS } from "../sandbox/backend.ts";
import { systemPaths } from "../sandbox/system-paths.ts";
import type { Driver } from "./driver.ts";
import { DRIVERS } from "./drivers.ts";
import { locateProgram, startOf } from "./program.ts";

/** Everything needed to start one familiar's harness on this machine. `runsOnNode` is set for a script that takes Node from `PATH`. */
export type Harness = Required<ResolvedHarness> & { adapter: Driver; model?: Upstream; runsOnNode?: boolean };

export type HostSettings = Pick<Environment, "modelKeys" | "secretPaths"> &
  Pick<Config, "sandbox" | "environments">;

/** Locates a familiar's harness and checks its configuration. An error tells the operator what to change. */
export async function findHarness({ id, harness, model }: Familiar, host: HostSettings): Promise<Harness> {
  const configError = (problem: string) => new Error(`The harness of ${id} ${problem}`);
  const driver = DRIVERS[harness.driver];
  const adapter = { ...driver, hidden: [...new Set([...driver.hidden, ...harness.hide])] };
  if (adapter.apis && !model)
    throw configError(
      `needs a model. Give ${id} one, such as anthropic/claude-sonnet-4-6 or openai/gpt-6-sol.`,
    );
  if (adapter.apis && model && !adapter.apis.includes(model.provider.api))
    throw configError(
      `speaks only the ${adapter.apis.join()} API. Give ${id} a model whose provider has that API.`,
    );
  if (!adapter.mcp?.includes("local") && Object.keys(harness.mcp_servers).length > 0)
    throw configError("cannot be given mcp_servers.");
  if (!adapter.mcp?.includes("remote") && Object.keys(harness.remoteServers).length > 0)
    throw configError("cannot be given an MCP server with a url.");
  if (!adapter.takesModelSettings && (model?.effort ?? model?.contextWindow))
    throw configError("cannot be told an effort or a context_window. Set those in the harness's own way.");

  const toolchainMounts = Object.values(host.environments).flatMap(({ mounts }) => mounts);
  const missing = [...harness.mounts, ...toolchainMounts].find((path) => !existsSync(path));
  if (missing) throw configError(`would mount ${missing}, which does not exist.`);

  const system = host.sandbox.backend === "bubblewrap" ? systemPaths().mounts : [];
  const mounts = [...harness.mounts];
  const locate = async ([name, ...args]: Harness["command"], hint: string): Promise<Harness["command"]> => {
    const program = await locateProgram(name, [...system, ...harness.mounts]);
    if (!program)
      throw configError(`needs the program ${name}, which is not there or not executable. ${hint}`);
    mounts.push(...program.mounts);
    return [program.path, ...args];
  };
  const command = await locate(harness.command ?? [adapter.program], adapter.installHint);
  const runsOnNode = /^#!\s*\/usr\/bin\/env node\s/.test(
    command[0] === "node" ? "" : await startOf(command[0]),
  );
  const mcp_servers: Harness["mcp_servers"] = {};
  for (const [name, server] of Object.entries(harness.mcp_servers))
    mcp_servers[name] = { ...server, command: await locate(server.command, `It is the MCP server ${name}.`) };

  const conflict =
    host.sandbox.backend !== "none" &&
    findMountConflict([...system, ...mounts, ...toolchainMounts], host.secretPaths);
  if (conflict) throw configError(conflict);

  const key = model && host.modelKeys[keyVariableOf(model.provider) ?? ""];
  const upstream = model && { ...model, ...(await lookUpModel(model)), key };
  return { ...harness, adapter, command, runsOnNode, mounts, mcp_servers, model: upstream };
}

/** Describes a mount that would expose a secret, or overlap one of the sandbox's own folders. */
export function findMountConflict(mounts: string[], secretPaths: string[]): string | undefined {
  const secrets = secretPaths.filter((path) => existsSync(path)).map((path) => realpathSync(path));
  for (const mount of mounts) {
    const secret = secrets.find((path) => isWithin(path, realpathSync(mount)));
    if (secret) return `would see ${secret}, because ${mount} is mounted in its sandbox. Move one of them.`;
    const reserved = Object.values(SANDBOX_PATHS).find(
      (path) => isWithin(mount, path) || isWithin(path, mount),
    );
    if (reserved) return `needs ${mount}, but the sandbox has its own ${reserved}. Move it elsewhere.`;
  }
  return undefined;
}

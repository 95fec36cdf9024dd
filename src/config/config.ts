// Loads `familiard.yml`, and resolves the names and relative paths in it.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { resolveCloud } from "./clouds.ts";
import {
  type ConfigFile,
  configFile,
  DRIVER_NAMES,
  type Effort,
  type HarnessEntry,
  type LocalMcpServer,
  PROTOCOL_DRIVERS,
  type Provider,
  type RemoteMcpServer,
} from "./schema.ts";
import { readTextFile } from "./text-file.ts";
import { parseYaml } from "./yaml-file.ts";

/** A familiar whose harness and provider names have been resolved to their entries. */
export type Familiar = {
  id: string;
  displayName: string;
  login?: string;
  labels: string[];
  skills: string[];
  /** The id of the familiar that gives a second opinion on its work. */
  reviewer?: string;
  /** The id of its successor: the familiar that takes over when it gives up, or its work still fails. */
  escalateTo?: string;
  harness: ResolvedHarness;
  model?: Model;
};

/** `id` is `provider/name`. */
export type Model = { id: string; name: string; provider: Provider; effort?: Effort; contextWindow?: number };

/** A harness's entry, with its MCP servers parted into those that run in the sandbox and those behind the gateway. */
export type ResolvedHarness = Omit<HarnessEntry, "mcp_servers"> & {
  mcp_servers: Record<string, LocalMcpServer>;
  remoteServers: Record<string, RemoteMcpServer>;
};

export type Config = Omit<ConfigFile, "familiars" | "harnesses" | "providers"> & { familiars: Familiar[] };

type Command = NonNullable<HarnessEntry["command"]>;
/** Applies command-line flags to the parsed file, before its names are resolved. */
type Override = (file: ConfigFile) => ConfigFile;
type ReportIssue = (path: PropertyKey[], message: string) => void;

const BUILT_IN_PROVIDERS: Record<string, Provider> = {
  anthropic: { api: "anthropic", base_url: "https://api.anthropic.com", key_env: "ANTHROPIC_API_KEY" },
  openai: { api: "openai", base_url: "https://api.openai.com/v1", key_env: "OPENAI_API_KEY" },
};

const BUILT_IN_HARNESSES = DRIVER_NAMES.map((driver): [string, HarnessEntry] => [
  driver,
  { driver, mounts: [], skills: [], hide: [], mcp_servers: {} },
]);

/** `familiard.yml` in the working folder, or `familiard.yaml` if only that exists. */
export function defaultConfigPath(): string {
  return ["./familiard.yml", "./familiard.yaml"].find((path) => existsSync(path)) ?? "./familiard.yml";
}

export async function loadConfig(path: string, override?: Override): Promise<Config> {
  const text = await readTextFile(path);
  if (text === undefined) {
    throw new Error(`${path} does not exist. Run familiard init, or name another with --config.`);
  }
  return parseConfig(text, path, override);
}

export function parseConfig(text: string, path: string, override: Override = (file) => file): Config {
  const absolute = (relative: string) => resolve(dirname(path), relative.replace(/^~(?=\/|$)/, homedir));
  const schema = configFile.transform(override).transform((file, context): Config => {
    const report: ReportIssue = (at, message) => context.addIssue({ code: "custom", path: at, message });
    checkHandlesAreUnique(file, report);
    checkEscalationEnds(file, report);
    const familiars = file.familiars.map((entry, index): Familiar => {
      const reportAt = (key: string) => (message: string) => report(["familiars", index, key], message);
      const model =
        entry.model === undefined ? undefined : resolveModel(entry.model, file, reportAt("model"));
      const others = file.familiars.filter((other) => other !== entry).map(({ id }) => id);
      for (const key of ["reviewer", "escalate_to"] as const)
        if (entry[key] !== undefined && !others.includes(entry[key]))
          reportAt(key)(
            `expected the id of another familiar${others.length > 0 ? `: ${others.join(", ")}` : ""}`,
          );
      return {
        id: entry.id,
        reviewer: entry.reviewer,
        escalateTo: entry.escalate_to,
        displayName: entry.display_name ?? entry.id,
        login: entry.login,
        labels: entry.labels,
        skills: entry.skills,
        harness: resolveHarness(entry.harness, file, absolute, reportAt("harness")) ?? z.NEVER,
        model: model && { ...model, effort: entry.effort, contextWindow: entry.context_window },
      };
    });
    const ids = familiars.map(({ id }) => id);
    for (const [account, { repos = {} }] of Object.entries(file.installations ?? {}))
      for (const [repo, { policy }] of Object.entries(repos))
        for (const [name, { familiar }] of Object.entries(policy?.schedules ?? {}))
          if (familiar !== undefined && !ids.includes(familiar))
            report(
              ["installations", account, "repos", repo, "policy", "schedules", name, "familiar"],
              `expected one of ${ids.join(", ")}`,
            );
    const { harnesses: _, providers: __, ...rest } = file;
    const environments = mapValues(file.environments, (toolchain) => ({
      ...toolchain,
      mounts: toolchain.mounts.map(absolute),
      path: toolchain.path.map(absolute),
    }));
    if (file.sandbox.backend === "container" && !file.sandbox.image)
      report(["sandbox", "image"], "is required for containers");
    return { ...rest, familiars, environments, skills: absolute(file.skills) };
  });
  return parseYaml(schema, text, path);
}

/** The names by which a familiar can be @-mentioned, in lower case. */
export function handlesOf({ id, login }: { id: string; login?: string }): string[] {
  return [id, login ?? id].map((handle) => handle.toLowerCase());
}

function checkHandlesAreUnique({ familiars }: ConfigFile, report: ReportIssue): void {
  const taken = new Set<string>();
  for (const [index, familiar] of familiars.entries()) {
    for (const handle of new Set(handlesOf(familiar))) {
      if (taken.has(handle)) report(["familiars", index], `another familiar already answers to @${handle}`);
      taken.add(handle);
    }
  }
}

function checkEscalationEnds({ familiars }: ConfigFile, report: ReportIssue): void {
  const successors = new Map(familiars.map(({ id, escalate_to }) => [id, escalate_to]));
  for (const [index, { id }] of familiars.entries()) {
    const chain = [id];
    let next = successors.get(id);
    for (; next !== undefined && !chain.includes(next); next = successors.get(next)) chain.push(next);
    if (next !== id || chain.length === 1) continue;
    const cycle = [...chain, id].join(" → ");
    report(
      ["familiars", index, "escalate_to"],
      `makes a cycle: ${cycle}. Remove it from the last familiar to try`,
    );
    return;
  }
}

function resolveHarness(
  name: string,
  file: ConfigFile,
  absolute: (path: string) => string,
  report: (message: string) => void,
): ResolvedHarness | undefined {
  const harnesses = new Map([...BUILT_IN_HARNESSES, ...Object.entries(file.harnesses)]);
  const entry = harnesses.get(name);
  if (!entry) {
    const known = [...harnesses.keys()].filter((each) => !PROTOCOL_DRIVERS.includes(each));
    return void report(`unknown harness "${name}"; the known ones are ${known.join(", ")}`);
  }
  if (PROTOCOL_DRIVERS.includes(entry.driver) && !entry.command)
    return void report(`"${name}" needs an entry under harnesses, with the command that starts your runtime`);

  const withAbsoluteProgram = ([program, ...args]: Command): Command => [
    program.includes("/") ? absolute(program) : program,
    ...args,
  ];
  const servers = Object.entries(entry.mcp_servers);
  const local = servers.flatMap(([name, server]) => ("command" in server ? [[name, server] as const] : []));
  const remote = servers.flatMap(([name, server]) => ("url" in server ? [[name, server] as const] : []));
  return {
    ...entry,
    remoteServers: Object.fromEntries(remote),
    command: entry.command && withAbsoluteProgram(entry.command),
    mounts: entry.mounts.map(absolute),
    mcp_servers: mapValues(Object.fromEntries(local), (server) => ({
      ...server,
      command: withAbsoluteProgram(server.command),
    })),
  };
}

function resolveModel(id: string, file: ConfigFile, report: (message: string) => void): Familiar["model"] {
  const name = id.slice(0, id.indexOf("/"));
  const known = Object.keys({ ...BUILT_IN_PROVIDERS, ...file.providers });
  if (!known.includes(name))
    return void report(`unknown provider "${name}"; the known ones are ${known.join(", ")}`);

  const provider = resolveProvider(name, file.providers[name] ?? {});
  if ("problem" in provider) return void report(`the provider "${name}" ${provider.problem}`);
  return { id, name: id.slice(name.length + 1), provider };
}

function resolveProvider(name: string, entry: Partial<Provider>): Provider | { problem: string } {
  if (entry.cloud) return resolveCloud(entry.cloud, entry);
  if (entry.region ?? entry.project) return { problem: "has a region or a project, which need a cloud" };
  // When `base_url` is overridden, no built-in default is kept, so that the real provider's key is never sent to
  // another address.
  const { api, base_url, ...rest } = { ...(entry.base_url ? {} : BUILT_IN_PROVIDERS[name]), ...entry };
  return api && base_url ? { api, base_url, ...rest } : { problem: "needs an api and a base_url" };
}

function mapValues<T>(record: Record<string, T>, change: (value: T) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

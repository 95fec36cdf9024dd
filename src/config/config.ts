import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { type ConfigFile, configFile, type HarnessEntry, type Provider } from "./schema.ts";
import { readTextFile } from "./text-file.ts";
import { parseYaml } from "./yaml-file.ts";

/** A familiar, with the names of its harness and its model's provider looked up. */
export type Familiar = {
  id: string;
  displayName: string;
  login?: string;
  labels: string[];
  skills: string[];
  harness: Pick<HarnessEntry, "driver" | "mounts"> & { command: [string, ...string[]] };
  model?: { id: string; name: string; provider: Provider };
};

export type Config = Omit<ConfigFile, "familiars" | "harnesses" | "providers"> & { familiars: Familiar[] };

type Complain = (path: PropertyKey[], message: string) => void;

const BUILT_IN_PROVIDERS: Record<string, Provider> = {
  anthropic: { api: "anthropic", base_url: "https://api.anthropic.com", key_env: "ANTHROPIC_API_KEY" },
  openai: { api: "openai", base_url: "https://api.openai.com/v1", key_env: "OPENAI_API_KEY" },
};

const BUILT_IN_HARNESSES: Record<string, HarnessEntry> = {
  codex: { driver: "codex", command: ["codex"], mounts: [] },
};

/** `familiard.yml` in the working folder, unless only `familiard.yaml` is there. */
export function defaultConfigPath(): string {
  return ["./familiard.yml", "./familiard.yaml"].find((path) => existsSync(path)) ?? "./familiard.yml";
}

export async function loadConfig(path = defaultConfigPath()): Promise<Config> {
  const text = await readTextFile(path);
  if (text === undefined) {
    throw new Error(`${path} does not exist. Write one as the README shows, or name another with --config.`);
  }
  return parseConfig(text, path);
}

export function parseConfig(text: string, path: string): Config {
  const schema = configFile.transform((file, context): Config => {
    const complain: Complain = (at, message) => context.addIssue({ code: "custom", path: at, message });
    checkHandles(file, complain);
    const familiars = file.familiars.map((entry, index): Familiar => {
      const complainOf = (key: string) => (message: string) => complain(["familiars", index, key], message);
      return {
        id: entry.id,
        displayName: entry.display_name ?? entry.id,
        login: entry.login,
        labels: entry.labels,
        skills: entry.skills,
        harness: findHarness(entry.harness, file, dirname(path), complainOf("harness")) ?? z.NEVER,
        model: entry.model === undefined ? undefined : findModel(entry.model, file, complainOf("model")),
      };
    });
    const { concurrency, sandbox, policy, locked, installations } = file;
    return { familiars, concurrency, sandbox, policy, locked, installations };
  });
  return parseYaml(schema, text, path);
}

/** What a familiar answers to after an `@`, in lower case. */
export function handlesOf({ id, login }: { id: string; login?: string }): string[] {
  return [id, login ?? id].map((handle) => handle.toLowerCase());
}

function checkHandles({ familiars }: ConfigFile, complain: Complain): void {
  const taken = new Set<string>();
  for (const [index, familiar] of familiars.entries()) {
    for (const handle of new Set(handlesOf(familiar))) {
      if (taken.has(handle)) complain(["familiars", index], `another familiar already answers to @${handle}`);
      taken.add(handle);
    }
  }
}

function findHarness(name: string, file: ConfigFile, folder: string, complain: (message: string) => void) {
  const harnesses = new Map(Object.entries({ ...BUILT_IN_HARNESSES, ...file.harnesses }));
  const entry = harnesses.get(name);
  const command = entry && (entry.command ?? BUILT_IN_HARNESSES[entry.driver]?.command);
  if (!entry || !command) {
    const needsCommand = entry !== undefined || name === "contract";
    return void complain(
      needsCommand
        ? `"${name}" needs an entry under harnesses, with the command that starts your runtime`
        : `unknown harness "${name}"; the known ones are ${[...harnesses.keys()].join(", ")}`,
    );
  }

  const absolute = (path: string) => resolve(folder, path.replace(/^~(?=\/|$)/, homedir));
  const [program, ...args] = command;
  return {
    driver: entry.driver,
    command: [program.includes("/") ? absolute(program) : program, ...args],
    mounts: entry.mounts.map(absolute),
  } satisfies Familiar["harness"];
}

function findModel(id: string, file: ConfigFile, complain: (message: string) => void): Familiar["model"] {
  const providers = new Map(Object.entries({ ...BUILT_IN_PROVIDERS, ...file.providers }));
  const providerName = id.slice(0, id.indexOf("/"));
  const provider = providers.get(providerName);
  if (provider) return { id, name: id.slice(providerName.length + 1), provider };
  return void complain(
    `unknown provider "${providerName}"; the known ones are ${[...providers.keys()].join(", ")}`,
  );
}

import { existsSync, realpathSync } from "node:fs";
import type { Familiar } from "../../config/config.ts";
import type { Environment } from "../../config/environment.ts";
import type { DriverName } from "../../config/schema.ts";
import { isWithin } from "../../host/folders.ts";
import type { Upstream } from "../gateway/gateway.ts";
import { INSIDE } from "../sandbox/bubblewrap.ts";
import { systemPaths } from "../sandbox/system-paths.ts";
import { codex } from "./codex.ts";
import { contract } from "./contract.ts";
import type { Driver } from "./driver.ts";
import { locateProgram } from "./program.ts";

const DRIVERS: Record<DriverName, Driver> = { contract, codex };

/** All that it takes to start one familiar's harness on this machine. */
export type Harness = {
  driver: Driver;
  command: string[];
  mounts: string[];
  model?: Upstream & { name: string };
};

type Host = Pick<Environment, "modelKeys" | "secretPaths"> & { isSandboxed: boolean };

/** Finds a familiar's harness, or throws with what the operator should change. */
export async function findHarness({ id, harness, model }: Familiar, host: Host): Promise<Harness> {
  const refuse = (problem: string) => new Error(`The harness of ${id} ${problem}`);
  const driver = DRIVERS[harness.driver];
  if (driver.api && driver.api !== model?.provider.api) {
    throw refuse(`speaks only the ${driver.api} API. Give ${id} a model whose provider has that API.`);
  }

  const missing = harness.mounts.find((path) => !existsSync(path));
  if (missing) throw refuse(`mounts ${missing}, which does not exist.`);

  const [name, ...args] = harness.command;
  const system = systemPaths().mounts;
  const program = await locateProgram(name, [...system, ...harness.mounts]);
  if (!program)
    throw refuse(`needs the program ${name}, which is not there or not executable. ${driver.installHint}`);

  const mounts = [...harness.mounts, ...program.mounts];
  const conflict = host.isSandboxed && conflictOf([...system, ...mounts], host.secretPaths);
  if (conflict) throw refuse(conflict);

  const key = model?.provider.key_env && host.modelKeys[model.provider.key_env];
  return {
    driver,
    command: [program.path, ...args],
    mounts,
    model: model && { name: model.name, provider: model.provider, key },
  };
}

function conflictOf(mounts: string[], secretPaths: string[]): string | undefined {
  const secrets = secretPaths.filter((path) => existsSync(path)).map((path) => realpathSync(path));
  for (const mount of mounts) {
    const secret = secrets.find((path) => isWithin(path, realpathSync(mount)));
    if (secret) return `would see ${secret}, because ${mount} is mounted in its sandbox. Move one of them.`;
    const own = Object.values(INSIDE).find((path) => isWithin(mount, path) || isWithin(path, mount));
    if (own) return `needs ${mount}, but the sandbox has its own ${own}. Move it elsewhere.`;
  }
  return undefined;
}

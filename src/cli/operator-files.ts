// Decides which `familiard.yml` and `.env` a command reads. Between them they name programs to run on this machine and
// the addresses that keys are sent to. Anyone can put such files in a repository, so a clone's own are not obeyed.

import { existsSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { type Config, defaultConfigPath, loadConfig } from "../config/config.ts";
import { readEnvFile } from "../config/env-file.ts";
import { isTracked, workingTreeAbove } from "../git/local-repository.ts";

const ENV_FILE = ".env";

/** A file that does not exist, or that was passed over, is undefined. */
export type OperatorFiles = { config?: string; envFile?: string };

/** For a command that works on the repository at `folder`. No file in that repository counts, tracked or not. */
export async function filesForRepository(named: string | undefined, folder: string): Promise<OperatorFiles> {
  const root = workingTreeAbove(folder);
  const isInside = root !== undefined && relative(root, process.cwd()).split("/")[0] !== "..";
  return chooseFiles(named, async (path) => isInside || (await isTracked(path)));
}

/**
 * For `serve` and the commands that manage it. An operator may keep their files in git. So tracked files count if the
 * App's credentials, which nobody commits, are in the real environment or in a `.env` that is not tracked.
 */
export async function filesForServer(named: string | undefined): Promise<OperatorFiles> {
  // The command reads the file again, and then reports what is wrong with it.
  const fromFile = (await isTracked(ENV_FILE)) ? {} : await readEnvFile(ENV_FILE, []).catch(() => ({}));
  const own: NodeJS.ProcessEnv = { ...fromFile, ...process.env };
  const isOperators = own.APP_ID && own.WEBHOOK_SECRET && (own.PRIVATE_KEY || own.PRIVATE_KEY_PATH);
  return chooseFiles(named, async (path) => !isOperators && (await isTracked(path)));
}

export async function requireConfig({ config }: OperatorFiles): Promise<Config> {
  if (config === undefined)
    throw new Error("There is no familiard.yml to read. Run familiard init, or name one with --config.");
  return loadConfig(config);
}

/** Naming a file of the working folder with `--config` vouches for the `.env` beside it too. */
async function chooseFiles(
  named: string | undefined,
  isFromRepository: (path: string) => Promise<boolean>,
): Promise<OperatorFiles> {
  const isFolderVouchedFor = named !== undefined && dirname(resolve(named)) === process.cwd();
  const choose = async (path: string, advice: string) => {
    if (!existsSync(path)) return undefined;
    if (isFolderVouchedFor || !(await isFromRepository(path))) return path;
    console.error(`Passed over ${path}, since a repository's files may be anyone's. ${advice}`);
    return undefined;
  };
  const configPath = defaultConfigPath();
  return {
    config: named ?? (await choose(configPath, `If it is yours, add --config ${configPath}`)),
    envFile: await choose(ENV_FILE, "Set your keys in the real environment."),
  };
}

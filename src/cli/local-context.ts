import { devNull, homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { type Familiar, loadConfig, parseConfig } from "../config/config.ts";
import { apiUrlOf, readModelKeys, readVariables, secretPathsOf } from "../config/environment.ts";
import { type ConfigFile, DRIVER_NAMES, modelId, PROTOCOL_DRIVERS } from "../config/schema.ts";
import { configuredSecrets, readTokens, tokenHolders } from "../config/secrets.ts";
import { ToolchainCache } from "../environment/toolchains/cache.ts";
import { findTools, installedTools } from "../environment/tools.ts";
import { checkGit } from "../git/git.ts";
import { findHarness } from "../harness/harness.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { scratchFolder } from "../host/folders.ts";
import { startBackend } from "../sandbox/backends.ts";
import { createRedactor, createRequestRedactor } from "../text/redactor.ts";
import { filesForRepository, type OperatorFiles } from "./operator-files.ts";
import { waitForStopSignal } from "./signals.ts";

export type LocalOptions = {
  config?: string;
  familiar?: string;
  harness?: string;
  model?: string;
  repo?: string;
  /** No harness will be started, so none need be named. */
  setupOnly?: boolean;
  json?: boolean;
};

export type LocalContext = Awaited<ReturnType<typeof openLocalContext>>;

/**
 * Sets up one familiar on this machine, with no GitHub and no store. Without a `familiard.yml`, the flags define it.
 */
export async function openLocalContext(options: LocalOptions, given?: OperatorFiles) {
  await checkGit();
  const files = given ?? (await filesForRepository(options.config, options.repo ?? "."));
  const config = await loadLocalConfig(options, files);
  const familiar = config.familiars.find(isChosenBy(options));
  if (!familiar) throw new Error(`The configuration has no familiar ${options.familiar}.`);

  const variables = await readVariables(files.envFile, config);
  const { modelKeys } = readModelKeys(variables, config.familiars);
  const { tokens } = readTokens(variables, tokenHolders(config));
  const secrets = [...Object.values(modelKeys), ...configuredSecrets(config, tokens)];
  const stop = new AbortController();
  void waitForStopSignal().then(() => stop.abort(new Error("Stopped.")));

  // Not the data folder, which by default is in the working folder. That may be a stranger's clone.
  const cacheFolder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "familiard");

  await using resources = new AsyncDisposableStack();
  const { path: folder } = resources.use(await scratchFolder(tmpdir()));
  return transferResources(resources, {
    config,
    familiar,
    folder,
    /** An error message for each key that a familiar's model lacks. */
    missingKeys: (each: Familiar) => readModelKeys(variables, [each]).missing,
    tokens,
    apiUrl: apiUrlOf(variables),
    signal: stop.signal,
    redact: createRedactor(secrets),
    redactRequest: createRequestRedactor(secrets),
    findHarness: (each = familiar) =>
      findHarness(each, { ...config, modelKeys, secretPaths: secretPathsOf(variables) }),
    findTools: () => findTools(config.tools, secretPathsOf(variables)),
    cacheFolder,
    toolchains: new ToolchainCache(join(cacheFolder, "toolchains"), config.cache.toolchains_mb),
    startBackend: () => startBackend(config.sandbox, folder),
  });
}

/** Without `--familiar`, the first is chosen. */
function isChosenBy({ familiar }: LocalOptions) {
  return ({ id }: { id: string }) => (familiar ?? id).toLowerCase() === id.toLowerCase();
}

async function loadLocalConfig(
  { familiar, harness, model, setupOnly }: LocalOptions,
  { config, envFile }: OperatorFiles,
) {
  const mistake = modelId.optional().safeParse(model).error?.issues[0];
  if (mistake) throw new Error(`--model: ${mistake.message}.`);
  if (config === undefined) {
    const drivers = DRIVER_NAMES.filter((name) => !PROTOCOL_DRIVERS.includes(name)).join(", ");
    if (!harness && !setupOnly)
      throw new Error(
        `There is no familiard.yml to read, so give --harness (${drivers}) and --model (such as openai/gpt-6-sol).`,
      );
    return parseConfig(
      JSON.stringify({
        familiars: [{ id: familiar ?? "familiar", harness: harness ?? "codex", model }],
        tools: await installedTools(secretPathsOf(await readVariables(envFile))),
        // The default is a folder in the working folder, which may be a stranger's clone.
        skills: devNull,
        policy: { setup: "auto", verify: "auto" },
      }),
      "the command line",
    );
  }

  const applyFlags = (file: ConfigFile) => {
    const known = [...new Set([...DRIVER_NAMES, ...Object.keys(file.harnesses)])];
    if (harness !== undefined && !known.includes(harness))
      throw new Error(`--harness: expected one of ${known.join(", ")}.`);
    const chosen = file.familiars.find(isChosenBy({ familiar }));
    const withFlags = chosen && {
      ...chosen,
      harness: harness ?? chosen.harness,
      model: model ?? chosen.model,
    };
    return { ...file, familiars: file.familiars.map((entry) => (entry === chosen && withFlags) || entry) };
  };
  return loadConfig(config, applyFlags);
}

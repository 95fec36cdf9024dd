import { existsSync } from "node:fs";
import { parseEnvironment, readVariables } from "../config/environment.ts";
import { GitHubApp } from "../github/app.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { createLog } from "../host/log.ts";
import { Policies } from "../policy/policies.ts";
import type { Stamp } from "../store/memory-records.ts";
import { openStore } from "../store/store.ts";
import { createRedactor, createRequestRedactor } from "../text/redactor.ts";
import { filesForServer, requireConfig } from "./operator-files.ts";

export type OperatorOptions = { config?: string; json?: boolean };

export type OperatorContext = Awaited<ReturnType<typeof openOperatorContext>>;

/**
 * Opens the store and GitHub for an operator's command. It uses the same configuration as `serve`, which need not be
 * running. With `mayCreateStore`, a missing private store is created.
 */
export async function openOperatorContext(
  options: OperatorOptions,
  { mayCreateStore = false, isRestoring = false } = {},
) {
  const files = await filesForServer(options.config);
  const config = await requireConfig(files);
  const env = parseEnvironment(await readVariables(files.envFile, config), config, { runsHarnesses: false });
  // In the wrong folder, a new empty store would be mistaken for the real one.
  if (!mayCreateStore && !env.REDIS_URL && !existsSync(env.FAMILIARD_DATA_DIR))
    throw new Error(
      `There is no store in ${env.FAMILIARD_DATA_DIR}. Run this where serve runs, with its FAMILIARD_DATA_DIR or REDIS_URL.`,
    );

  const redact = createRedactor(env.secrets);
  const log = createLog("error", redact, process.stderr);
  await using resources = new AsyncDisposableStack();
  const tracer = resources.use(env.tracing && (await import("../host/otlp.ts")).createTracer(env.tracing));
  const store = resources.use(await openStore({ ...env.store, log, tracer, isVisitor: true, isRestoring }));
  const github = new GitHubApp(env);
  const policies = new Policies({ config, github, store });
  const stamp: Stamp = { by: { kind: "operator", name: operatorName() }, at: new Date().toISOString() };
  const redactRequest = createRequestRedactor(env.secrets);
  return transferResources(resources, { config, store, github, policies, redact, redactRequest, stamp });
}

function operatorName(): string {
  return process.env.SUDO_USER ?? process.env.USER ?? `uid ${process.getuid?.()}`;
}

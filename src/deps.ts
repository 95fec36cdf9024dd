import type { Config, Familiar } from "./config/config.ts";
import type { Environment } from "./config/environment.ts";
import type { Toolchain } from "./config/schema.ts";
import type { Timings } from "./config/timings.ts";
import type { SnapshotCache } from "./environment/snapshot-cache.ts";
import type { ToolchainCache } from "./environment/toolchains/cache.ts";
import type { Mirrors } from "./git/mirrors.ts";
import type { GitHubApp } from "./github/app.ts";
import type { Harness } from "./harness/harness.ts";
import type { Log } from "./host/log.ts";
import type { Tracer } from "./host/tracing.ts";
import type { Policies } from "./policy/policies.ts";
import type { Backend } from "./sandbox/backend.ts";
import type { Store } from "./store/store.ts";
import type { FindSecrets, Redact, RequestRedactor } from "./text/redactor.ts";

type EveryRole = {
  config: Config;
  env: Environment;
  store: Store;
  github: GitHubApp;
  policies: Policies;
  redact: Redact;
  redactRequest: RequestRedactor;
  log: Log;
  timings: Timings;
  /** Missing while tracing is off. */
  tracer: Tracer | undefined;
};

type WorkerOnly = {
  mirrors: Mirrors;
  snapshots: SnapshotCache;
  toolchains: ToolchainCache;
  backend: Backend;
  /** The operator's `tools`, as they were found on this machine. */
  tools: Toolchain;
  findHarness(familiar: Familiar): Promise<Harness>;
  /** The folder for temporary files. */
  scratch: string;
  findSecrets: FindSecrets;
};

type All = EveryRole & WorkerOnly;

/** The long-lived parts that `app.ts` wires together. A function names those that it uses: `Deps<"store" | "log">`. */
export type Deps<Name extends keyof All = keyof All> = Pick<All, Name>;

/** Those that a process of the `web` role has too. */
export type WebDeps = Deps<keyof EveryRole>;

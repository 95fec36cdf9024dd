import type { Config, Familiar } from "./config/config.ts";
import type { Mirrors } from "./git/mirrors.ts";
import type { GitHubApp } from "./github/app.ts";
import type { Harness } from "./harness/harness.ts";
import type { Policies } from "./policy/policies.ts";
import type { Progress } from "./publish/progress.ts";
import type { Backend } from "./sandbox/backend.ts";
import type { Store } from "./store/store.ts";
import type { Redact } from "./text/redactor.ts";

/** What a worker has at hand to carry out runs. */
export type Workshop = {
  policies: Policies;
  /** By id. */
  familiars: Map<string, Familiar & { program: Harness }>;
  config: Config;
  backend: Backend;
  scratch: string;
  mirrors: Mirrors;
  github: GitHubApp;
  store: Store;
  progress: Progress;
  redact: Redact;
};

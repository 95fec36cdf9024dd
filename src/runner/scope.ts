// What a step works with: the job and its host, the gateway, the time limit, and sandboxes.

import { join } from "node:path";
import { millisecondsOf, type Service } from "../config/policy.ts";
import type { Toolchain } from "../config/schema.ts";
import type { Baseline } from "../environment/baseline.ts";
import type { Snapshot } from "../environment/snapshot.ts";
import type { ProvidedTool } from "../environment/toolchains/activation.ts";
import { Gateway } from "../gateway/gateway.ts";
import { withTokens } from "../gateway/mcp-servers.ts";
import type { Upstream } from "../gateway/model-proxy.ts";
import { withToken } from "../gateway/registries.ts";
import type { Harness } from "../harness/harness.ts";
import { releasedBy } from "../host/disposal.ts";
import type { CommandResult } from "../run/outcome.ts";
import type { PlanReport } from "../run/plan-report.ts";
import { openSandbox, type Sandbox } from "../sandbox/sandbox.ts";
import { Workspace } from "../workspace/workspace.ts";
import type { Host } from "./host.ts";
import type { Job } from "./job.ts";

/** When a step's commands are stopped, in milliseconds since the epoch. */
export type Clock = { deadline: number };

export type Scope = { job: Job; host: Host; gateway: Gateway; clock: Clock; signal: AbortSignal };

/** A sandbox, and the checkout in it. */
export type SandboxedCheckout = { sandbox: Sandbox; workspace: Workspace };

/** One try at a job, with a sandbox for its harness. `number` counts from 1. */
export type Attempt = Scope & SandboxedCheckout & { harness: Harness; number: number };

/** An attempt whose checkout is ready. */
export type Prepared = Attempt & {
  plan: Commands;
  /** What the policy's own `verify` starts from. Without one, it starts from nothing. */
  start?: StartingPoint;
  /** Under `auto`, what work is checked by, and the plan as people see it. */
  auto?: AutoChecks;
  report?: PlanReport;
  tools: ProvidedTool[];
  services: Record<string, Service>;
  /** What `setup` exported in this checkout. */
  exports: Record<string, string>;
  /** For the thread. */
  notes: string[];
  /** The harness's conversation so far, if it can be resumed. It lies in the sandbox, and goes with that. */
  conversation: { id?: string };
  /** The line of `setup` that failed, when the harness is started all the same. */
  setupFailure?: CommandResult;
};

/** With `isPristine`, this is the mainline's snapshot. Otherwise it was made for this run alone, by `setup` on its own start. */
type StartingPoint = { snapshot: Snapshot; isPristine: boolean };

/** The policy's lines. Under `auto` they stand for the plan's steps, and are only shown to the harness. */
type Commands = {
  setup: string[];
  verify: string[];
  /** Patterns for paths that `setup` depends on: the policy's `setup_inputs`, and the submodules. */
  inputs: string[];
  /** Why there are no `verify` commands, and how to change that. */
  whyNoVerify?: string;
};

export type AutoChecks = {
  baseline: Baseline;
  /** The mainline's snapshot, which has that baseline. */
  snapshot: Snapshot;
  /** The commit whose downloads the work is served: that snapshot's, or the start of a pull request. */
  recordedAt: string;
};

export function startClock(duration: string): Clock {
  return { deadline: Date.now() + millisecondsOf(duration) };
}

export function createGateway(job: Job, host: Host, clock: Clock, model?: Upstream): Gateway {
  const { policy, operatorHosts, familiar } = job;
  const { spent, timings, tokens, onToolCall, recordUsage } = host;
  return new Gateway({
    ...{ model, policy, operatorHosts, spent, timings, clock, onToolCall },
    isFork: job.commits.isFork,
    pastReleases: job.pastReleases,
    onLaterRelease: host.onLaterRelease,
    registries: job.registries.map((entry) => withToken(entry, tokens)),
    mcpServers: withTokens(familiar.harness.remoteServers, tokens),
    record: recordUsage && ((usage) => recordUsage(familiar.id, usage)),
    onOutage(status) {
      const text = `Waiting for the model's provider, which answers HTTP ${status}.`;
      host.emit({ type: "stage", text, isUrgent: true });
    },
  });
}

/** With `harness`, it is the sandbox in which that works. Any other shares nothing with it. The checkout is still empty. */
export async function openCheckout(
  { job, host, signal }: Omit<Scope, "gateway" | "clock">,
  harness?: Harness,
): Promise<SandboxedCheckout & AsyncDisposable> {
  const { dirs, source, dependencies } = host;
  const root = harness ? dirs.root : join(dirs.folder, crypto.randomUUID());
  const sandbox = await openSandbox({
    backend: dirs.backend,
    root,
    source,
    toolchain: toolchainOf(job, host),
  });
  const driver = harness?.adapter ?? { hidden: [] };
  const workspace = new Workspace(sandbox, { ...job.commits, source, dependencies }, driver, signal);
  return releasedBy({ sandbox, workspace }, () => sandbox[Symbol.asyncDispose]());
}

/** The operator's tools, with the job's environment on top. */
export function toolchainOf({ environment }: Job, { tools }: Host): Toolchain {
  if (!environment) return tools;
  return {
    image: environment.image,
    mounts: [...environment.mounts, ...tools.mounts],
    path: [...environment.path, ...tools.path],
    env: { ...tools.env, ...environment.env },
    programs: tools.programs,
  };
}

/** The same scope, with some of the job's commits or its branch replaced. */
export function withCommits<T extends Pick<Scope, "job">>(scope: T, commits: Partial<Job["commits"]>): T {
  return { ...scope, job: { ...scope.job, commits: { ...scope.job.commits, ...commits } } };
}

import { join } from "node:path";
import type { Policy } from "../config/policy.ts";
import type { Toolchain } from "../config/schema.ts";
import type { Timings } from "../config/timings.ts";
import type { EnvironmentPlan } from "../environment/plan.ts";
import type { Snapshot } from "../environment/snapshot.ts";
import type { SnapshotCache } from "../environment/snapshot-cache.ts";
import type { BudgetOptions } from "../gateway/budget.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { OnToolCall } from "../gateway/mcp-proxy.ts";
import type { McpServer } from "../gateway/mcp-servers.ts";
import type { Registry } from "../gateway/registries.ts";
import type { Harness } from "../harness/harness.ts";
import type { Brief } from "../run/brief.ts";
import type { CommandResult, Finding, LogEvent, MemoryClaims, Outcome } from "../run/outcome.ts";
import type { Assignment } from "../run/task.ts";
import type { Repo } from "../run/thread.ts";
import { type Backend, foldersIn } from "../sandbox/backend.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Checkout, Workspace } from "../workspace/workspace.ts";

/** All that the steps need in order to work in a sandbox. They reach neither Redis nor GitHub, except through this. */
export type Job = Pick<BudgetOptions, "spent" | "record"> & {
  dirs: RunDirs;
  checkout: Checkout;
  harness: Harness;
  policy: Policy;
  /** The hosts that the operator's own file lists. Only these may have a private address. */
  operatorHosts: string[];
  registries: Registry[];
  mcpServers?: McpServer[];
  onToolCall?: OnToolCall;
  /** For the thread: what the run was not given, and why. */
  notes: string[];
  environments: Record<string, Toolchain>;
  /** The operator's `tools`, which every run gets. */
  tools: Toolchain;
  repository: Repo;
  /** Without a cache, the job makes a snapshot for itself alone. */
  snapshots?: SnapshotCache;
  timings: Timings;
  /** For a job within another, whose time it shares. */
  deadline?: number;
  /** What an earlier start of the same run has saved. */
  saved?: Draft;
  /** With `isNews`, people are shown the event at once. */
  emit(event: LogEvent & { isNews?: boolean }): void;
  /** Puts a draft where no later failure can take it. */
  save(draft: Draft): Promise<void>;
};

/** A job in which a harness works on a task. */
export type SolveJob = Job & {
  brief: Brief;
  assignment: Assignment;
  /** The files of `/session` that the steps do not write themselves, by name. */
  files: Record<string, string>;
  /** The images that people attached, by their path in `/session`. */
  images?: Record<string, Buffer>;
  /** The policy's and the default branch's standing instructions. */
  instructions: string;
  skillsFolder: string;
  /** The branch that the work is for. */
  baseBranch: string;
  /** Whether the work goes to a pull request whose description a familiar wrote. */
  ownsDescription?: boolean;
  /** What people write to the run while its harness works. */
  steering?: Steering;
  /** The work of the run whose question this one answers. */
  earlier?: LocalWork;
  reviewer?: Reviewer;
  /** For a reviewer's own job: the bundle of the work that it is to look at. */
  inspects?: string;
};

/** Another familiar, which gives its findings on a bundle's work, or the reason why it could not. */
export type Reviewer = {
  name: string;
  review(bundle: string, scope: JobScope<SolveJob>): Promise<{ findings: Finding[] } | { reason: string }>;
};

/** `id` is that of the request. */
export type SteeringMessage = { id: string; actor: string; words: string };

export type Steering = {
  /** Until disposal, takes messages for the run, and passes each to `onMessage`. That includes those of earlier turns and starts. */
  listen(onMessage: (message: SteeringMessage) => void): Promise<AsyncDisposable>;
};

/** A job that moves saved work, which builds on `base`, onto the checkout's start. */
export type RebaseJob = Job & { saved: Draft & { bundle: string }; base: string };

/** A git bundle on this machine, and the commit that it builds on. */
export type LocalWork = { bundle: string; base: string };

/** A run's result while the steps still work on it. `bundle` is the path of its commits, if it has any. */
export type Draft = { outcome: Outcome; claims: MemoryClaims; bundle: string | null };

/** A job, and what lasts as long as it does. */
export type JobScope<Kind extends Job = Job> = {
  job: Kind;
  gateway: Gateway;
  deadline: number;
  signal: AbortSignal;
};

/** A sandbox, and the checkout in it. */
export type SandboxedCheckout = { sandbox: Sandbox; workspace: Workspace };

/** One try at a job, with a sandbox for its harness. `number` counts from 1. */
export type Attempt<Kind extends Job = Job> = JobScope<Kind> & SandboxedCheckout & { number: number };

/** An attempt whose checkout is ready. */
export type Prepared<Kind extends Job = Job> = Attempt<Kind> & {
  plan: EnvironmentPlan;
  /** What `verify` starts from. Without one, it starts from nothing. */
  baseline?: Baseline;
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
export type Baseline = { snapshot: Snapshot; isPristine: boolean };

export type RunDirs = ReturnType<typeof dirsIn>;

/** Lays out an empty `folder` for a run. The sandbox is in `root`, and `inside` has the paths as its commands see them. */
export function dirsIn(folder: string, backend: Backend) {
  const root = join(folder, "sandbox");
  return { backend, folder, root, inside: backend.inside(foldersIn(root, "")) };
}

export function newBundlePath({ folder }: RunDirs): string {
  return join(folder, `${crypto.randomUUID()}.bundle`);
}

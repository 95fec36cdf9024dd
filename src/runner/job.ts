import { join } from "node:path";
import type { Policy } from "../config/policy.ts";
import type { Toolchain } from "../config/schema.ts";
import type { BudgetOptions } from "../gateway/budget.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { Harness } from "../harness/harness.ts";
import type { Brief } from "../run/brief.ts";
import type { LogEvent, MemoryClaims, Outcome } from "../run/outcome.ts";
import type { Assignment } from "../run/task.ts";
import { type Backend, foldersIn } from "../sandbox/backend.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Checkout, Workspace } from "./workspace.ts";

/** All that the steps need in order to work in a sandbox. They reach neither Redis nor GitHub, except through this. */
export type Job = Pick<BudgetOptions, "spent" | "record"> & {
  dirs: RunDirs;
  checkout: Checkout;
  harness: Harness;
  policy: Policy;
  /** The hosts that the operator's own file lists. Only these may have a private address. */
  operatorHosts: string[];
  environments: Record<string, Toolchain>;
  /** What an earlier start of the same run has saved. */
  saved?: Draft;
  emit(event: LogEvent): void;
  /** Puts a draft where no later failure can take it. */
  save(draft: Draft): Promise<void>;
};

/** A job in which a harness works on a task. */
export type SolveJob = Job & {
  brief: Brief;
  assignment: Assignment;
  /** The files of `/session` that the steps do not write themselves, by name. */
  files: Record<string, string>;
  skillsFolder: string;
  /** The work of the run whose question this one answers. */
  earlier?: LocalWork;
};

/** A job that moves saved work, which builds on `base`, onto the checkout's start. */
export type RebaseJob = Job & { saved: Draft & { bundle: string }; base: string };

/** A git bundle on this machine, and the commit that it builds on. */
export type LocalWork = { bundle: string; base: string };

/** A run's result while the steps still work on it. `bundle` is the path of its commits, if it has any. */
export type Draft = { outcome: Outcome; claims: MemoryClaims; bundle: string | null };

/** One try at a job, in a sandbox of its own. */
export type Attempt<Kind extends Job = Job> = {
  job: Kind;
  /** Counts from 1. */
  number: number;
  sandbox: Sandbox;
  workspace: Workspace;
  gateway: Gateway;
  deadline: number;
  signal: AbortSignal;
};

export type RunDirs = ReturnType<typeof dirsIn>;

/** Lays out an empty `folder` for a run. The sandbox is in `root`, and `inside` has the paths as its commands see them. */
export function dirsIn(folder: string, backend: Backend) {
  const root = join(folder, "sandbox");
  return { backend, folder, root, inside: backend.inside(foldersIn(root, "")) };
}

export function newBundlePath({ folder }: RunDirs): string {
  return join(folder, `${crypto.randomUUID()}.bundle`);
}

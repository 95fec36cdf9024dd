import { join } from "node:path";
import type { Policy } from "../config/policy.ts";
import type { Toolchain } from "../config/schema.ts";
import type { BudgetOptions } from "../gateway/budget.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { Harness } from "../harness/harness.ts";
import type { Brief } from "../run/brief.ts";
import type { Outcome, RunEvent } from "../run/outcome.ts";
import { type Backend, foldersIn } from "../sandbox/backend.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Checkout, Workspace } from "./workspace.ts";

/** All that the runner is given. */
export type Job = Pick<BudgetOptions, "spent" | "record"> & {
  site: RunDirs;
  brief: Brief;
  /** The files of `/session` that the runner does not write itself, by name. */
  files: Record<string, string>;
  checkout: Checkout;
  harness: Harness;
  policy: Policy;
  operatorHosts: string[];
  environments: Record<string, Toolchain>;
  skillsFolder: string;
  /** Earlier work to go on from, and the commit that it started on. With an `outcome`, it is finished, and only needs moving. */
  carried?: { bundle: string; start: string; outcome?: Outcome };
  emit(event: RunEvent): void;
  /** Hears of finished work in the site's bundle, before `verify` has had its say. */
  onFinished?(outcome: Outcome): void;
};

/** Where one run takes place. */
type RunDirs = ReturnType<typeof dirsIn>;

/** A job under way in one sandbox. */
export type Attempt = {
  job: Job;
  sandbox: Sandbox;
  workspace: Workspace;
  gateway: Gateway;
  deadline: number;
  signal: AbortSignal;
};

/** A site in an empty `folder`. `bundle` is where the work will be. */
export function dirsIn(folder: string, backend: Backend) {
  const root = join(folder, "sandbox");
  return { backend, root, inside: backend.inside(foldersIn(root, "")), bundle: join(folder, "work.bundle") };
}

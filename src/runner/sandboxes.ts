import { join } from "node:path";
import type { Toolchain } from "../config/schema.ts";
import { inertVariables } from "../environment/fork-variables.ts";
import type { Surroundings } from "../environment/shell.ts";
import { namesIn } from "../git/trees.ts";
import { releasedBy } from "../host/disposal.ts";
import { ConfigError } from "../run/errors.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { Workspace } from "../workspace/workspace.ts";
import type { Job, Prepared, SandboxedCheckout } from "./job.ts";

/** The sandbox in which a job's harness works. Its checkout is still empty. */
export function openForHarness(job: Job, signal: AbortSignal): Promise<SandboxedCheckout & AsyncDisposable> {
  return open(job, job.dirs.root, job.harness.adapter, signal);
}

/** A further sandbox, for `verify` or a snapshot, which shares nothing with the harness's. */
export function openSeparate(job: Job, signal: AbortSignal): Promise<SandboxedCheckout & AsyncDisposable> {
  return open(job, join(job.dirs.folder, crypto.randomUUID()), { hidden: [] }, signal);
}

async function open(
  job: Job,
  root: string,
  driver: ConstructorParameters<typeof Workspace>[2],
  signal: AbortSignal,
) {
  const { dirs, checkout } = job;
  const sandbox = await openSandbox({
    backend: dirs.backend,
    root,
    source: checkout.source,
    toolchain: toolchainOf(job),
  });
  const workspace = new Workspace(sandbox, checkout, driver, signal);
  return releasedBy({ sandbox, workspace }, () => sandbox[Symbol.asyncDispose]());
}

/** The operator's tools, with the environment that the policy names on top. */
export function toolchainOf({ policy, environments, tools }: Job): Toolchain {
  if (policy.environment === null) return tools;
  const named = Object.entries(environments).find(([name]) => name === policy.environment)?.[1];
  if (!named) {
    const offered = Object.keys(environments).join(", ") || "none";
    throw new ConfigError(
      `The policy names the environment ${policy.environment}. The operator offers: ${offered}.`,
    );
  }
  return {
    image: named.image,
    mounts: [...named.mounts, ...tools.mounts],
    path: [...named.path, ...tools.path],
    env: { ...tools.env, ...named.env },
    programs: tools.programs,
  };
}

/** The policy's variables and services, with what `setup` has exported. */
export function surroundingsOf({ policy, timings }: Job, exports: Record<string, string>): Surroundings {
  return {
    variables: { ...policy.env, ...exports },
    services: policy.services,
    serviceReadyMs: timings.serviceReadyMs,
  };
}

/** On a fork's commit, a service, an export or a variable could start the fork's code before the harness chooses to. */
export async function harnessSurroundings({ job, sandbox, exports }: Prepared): Promise<Surroundings> {
  const all = surroundingsOf(job, exports);
  const { isFork, source, start } = job.checkout;
  if (!isFork) return all;
  const variables = inertVariables(job.policy.env, sandbox.inside.workspace, await namesIn(source, start));
  return { ...all, variables, services: {}, isPathPlain: true };
}

// Runs the lines of `setup` in a sandbox, with its stage's network.

import { openShell, type ShellEnvironment } from "../environment/shell.ts";
import { prefixesOf } from "../environment/toolchains/activation.ts";
import type { Stage } from "../gateway/gateway.ts";
import { RunFailed } from "../run/errors.ts";
import { type CommandResult, describeExit, hasPassed } from "../run/outcome.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { gitEnvironment } from "../workspace/workspace.ts";
import type { Prepared, Scope } from "./scope.ts";

const EXCERPT_LENGTH = 900;
const MAX_REFUSED_HOSTS = 10;
export const MAX_REACHED_HOSTS = 100;

/** `setup` failed on a commit for which it must work. */
export class SetupFailed extends RunFailed {
  readonly result: CommandResult;

  constructor(result: CommandResult) {
    super(`\`setup\` failed: ${describeCommand(result)}.`, startAndEndOf(result.output));
    this.result = result;
  }
}

/**
 * Runs `setup` up to its first failure. For `verify` it has only the network that the harness had, since it may run
 * what the harness wrote. A fork's can only download. In both cases, `refusedHosts` are the hosts that the failing line was refused.
 * `hosts` are those that any line reached.
 */
export async function runSetupLines(
  scope: Scope & Pick<Prepared, "tools">,
  sandbox: Sandbox,
  lines: string[],
  purpose: Extract<Stage, "setup" | "fork setup" | "verify">,
) {
  const {
    job,
    host,
    gateway,
    clock: { deadline },
    signal,
  } = scope;
  const refused = new Set<string>();
  const onBlocked =
    purpose !== "setup"
      ? (name: string) => void (refused.size < MAX_REFUSED_HOSTS && refused.add(name))
      : undefined;
  const reached = new Set<string>();
  const onReached = (name: string) => void (reached.size < MAX_REACHED_HOSTS && reached.add(name));
  await using exposed = await sandbox.expose(gateway.serverFor(purpose, { onBlocked, onReached }));
  await using shell = await openShell(sandbox, shellEnvironmentOf({ ...scope, services: {} }, {}), {
    label: purpose === "verify" ? "setup for verify" : "setup",
    emit: host.emit,
    env: {
      ...gitEnvironment(job.commits, sandbox.inside),
      // Otherwise npm would ask its registry whether what it has cached is still current.
      ...(purpose === "verify" && { NPM_CONFIG_PREFER_OFFLINE: "true" }),
    },
    gateway: exposed,
    deadline,
    signal,
  });

  let failed: CommandResult | undefined;
  for (const script of lines) {
    refused.clear();
    const { outputs: _, ...result } = await shell.run({ title: script, script });
    if (!hasPassed(result)) failed = { ...result, isSetup: true };
    if (failed) break;
  }
  return { exports: shell.exports, failed, hosts: [...reached], refusedHosts: [...refused] };
}

/** The policy's variables and the run's services, with what `setup` has exported. */
export function shellEnvironmentOf(
  { job: { policy }, host, services, tools }: Scope & Pick<Prepared, "services" | "tools">,
  exports: Record<string, string>,
): ShellEnvironment {
  return {
    variables: { ...policy.env, ...exports },
    services,
    mounts: prefixesOf(tools),
    serviceReadyMs: host.timings.serviceReadyMs,
  };
}

export function describeCommand(result: CommandResult): string {
  return `${inlineCode(cut(result.command, 200))}, ${describeExit(result)}`;
}

/** A status comment has room for only a little of a failure's output. */
function startAndEndOf(output: string): string {
  if (output.length <= 2 * EXCERPT_LENGTH) return output;
  const start = output.slice(0, EXCERPT_LENGTH).replace(/(\n[^\n]*|\S*)$/, "");
  return `${start}\n[…]\n${output.slice(-EXCERPT_LENGTH).replace(/^([^\n]*\n|\S*)/, "")}`;
}

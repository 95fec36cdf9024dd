import { runLines } from "../environment/shell.ts";
import { RunFailed } from "../run/errors.ts";
import { type CommandResult, describeExit, type Finding, hasPassed, type Outcome } from "../run/outcome.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { codeBlock, cut, inlineCode } from "../text/markdown.ts";
import type { JobScope } from "./job.ts";
import { surroundingsOf } from "./sandboxes.ts";
import { gitEnvironment } from "./workspace.ts";

const EXCERPT_LENGTH = 900;
const FINDING_LENGTH = 4000;
const MAX_REFUSED_HOSTS = 10;
const MAX_REACHED_HOSTS = 100;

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
 * what the harness wrote. `refusedHosts` are then those that the failing line was refused. `hosts` are those that it reached.
 */
export async function runSetupLines(
  { job, gateway, deadline, signal }: JobScope,
  sandbox: Sandbox,
  lines: string[],
  purpose: "setup" | "verify",
) {
  const refused = new Set<string>();
  const onBlocked =
    purpose === "verify"
      ? (host: string) => void (refused.size < MAX_REFUSED_HOSTS && refused.add(host))
      : undefined;
  const reached = new Set<string>();
  const onReached = (host: string) => void (reached.size < MAX_REACHED_HOSTS && reached.add(host));
  await using exposed = await sandbox.expose(gateway.serverFor(purpose, { onBlocked, onReached }));
  const { results, exports } = await runLines(
    sandbox,
    { ...surroundingsOf(job, {}), services: {} },
    {
      label: purpose === "setup" ? "setup" : "setup for verify",
      lines,
      stopsAtFailure: true,
      emit: job.emit,
      onStart: () => refused.clear(),
      env: gitEnvironment(job.checkout, sandbox.inside),
      gateway: exposed,
      deadline,
      signal,
    },
  );
  const failed = results.find((result) => !hasPassed(result));
  return { exports, failed, hosts: [...reached], refusedHosts: [...refused] };
}

/** Runs every line of `verify`, with fresh services. */
export async function runVerifyLines(
  { job, gateway, deadline, signal }: JobScope,
  sandbox: Sandbox,
  lines: string[],
  exports: Record<string, string>,
): Promise<CommandResult[]> {
  await using exposed = await sandbox.expose(gateway.serverFor("verify"));
  const env = gitEnvironment(job.checkout, sandbox.inside);
  const options = {
    label: "verify",
    lines,
    stopsAtFailure: false,
    emit: job.emit,
    env,
    gateway: exposed,
    deadline,
    signal,
  };
  return (await runLines(sandbox, surroundingsOf(job, exports), options)).results;
}

export function describeCommand(result: CommandResult): string {
  return `${inlineCode(cut(result.command, 200))}, ${describeExit(result)}`;
}

/** `setup.md`, for a harness that starts although `setup` has failed. */
export function setupReport(result: CommandResult): string {
  const opening =
    "`setup` fails on this commit, so dependencies may be missing. If the cause is in the repository, fix it.";
  return [opening, `${describeCommand(result)}:`, codeBlock(result.output)].join("\n\n");
}

/** `verify.md`, for a round of repair. */
export function repairRequest({ verification = [], leftOut = [], text }: Outcome): string {
  const failures = verification
    .filter((result) => !hasPassed(result))
    .map(
      (result) => `${inlineCode(result.command)}, ${describeExit(result)}:\n\n${codeBlock(result.output)}`,
    );
  return [
    "You have worked on this already, and that work is committed in the checkout. But these checks fail on a fresh checkout of it. Find the cause and fix it, without weakening the checks.",
    ...failures,
    ...(leftOut.length > 0
      ? [
          `Your changes to these files are not in the commit, so the checks did not see them: ${leftOut.map(inlineCode).join(", ")}.`,
        ]
      : []),
    remindOfLastMessage(text),
  ].join("\n\n");
}

/** `verify.md`, for the round of repair after a second opinion. */
export function findingsRequest(findings: Finding[], lastMessage: string): string {
  return [
    "You have worked on this already, and that work is committed in the checkout. A reviewer found these faults in it. Fix those that are real, and leave the others.",
    ...findings.map(({ severity, file, line, title, body }) =>
      codeBlock(cut(`${severity}: ${file}${line ? `:${line}` : ""}: ${title}\n\n${body}`, FINDING_LENGTH)),
    ),
    remindOfLastMessage(lastMessage),
  ].join("\n\n");
}

function remindOfLastMessage(text: string): string {
  return `Your last message replaces the earlier one, so it must cover the whole change. That was:\n\n${codeBlock(text)}`;
}

/** A status comment has room for only a little of a failure's output. */
function startAndEndOf(output: string): string {
  if (output.length <= 2 * EXCERPT_LENGTH) return output;
  const start = output.slice(0, EXCERPT_LENGTH).replace(/(\n[^\n]*|\S*)$/, "");
  return `${start}\n[…]\n${output.slice(-EXCERPT_LENGTH).replace(/^([^\n]*\n|\S*)/, "")}`;
}

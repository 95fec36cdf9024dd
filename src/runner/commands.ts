import { RunFailed } from "../run/errors.ts";
import { type CommandResult, describeExit, hasPassed } from "../run/outcome.ts";
import { codeBlock, cut, inlineCode } from "../text/markdown.ts";
import type { Attempt } from "./job.ts";
import { gitEnvironment } from "./workspace.ts";

const OUTPUT_KEPT = 12_000;

/** Runs the policy's commands for a stage. `setup` stops at the first that fails. */
export async function runCommands(
  stage: "setup" | "verify",
  { job, sandbox, gateway, deadline, signal }: Attempt,
): Promise<CommandResult[]> {
  await using exposed = await sandbox.expose(gateway.serverFor(stage));
  const results: CommandResult[] = [];
  for (const command of job.policy[stage]) {
    job.emit({ type: "stage", text: `${stage}: ${command}` });
    const { code, timedOut, output } = await sandbox.run({
      // People write these for bash, as they do for their CI.
      command: [
        "/bin/sh",
        "-c",
        'command -v bash >/dev/null && exec bash -eo pipefail -c "$0" 2>&1; exec sh -ec "$0" 2>&1',
        command,
      ],
      env: gitEnvironment(job.checkout, sandbox.inside),
      gateway: exposed,
      deadline,
      signal,
    });
    const result = { command, code, timedOut, output: lastLines(output) };
    job.emit({ type: "output", text: `${result.output}\n[${describeExit(result)}]`.trim() });
    results.push(result);
    if (stage === "setup" && !hasPassed(result)) break;
  }
  return results;
}

export function throwIfSetupFailed(results: CommandResult[]): void {
  const failed = results.find((result) => !hasPassed(result));
  if (!failed) return;
  const command = inlineCode(cut(failed.command, 200));
  throw new RunFailed(`\`setup\` failed: ${command}, ${describeExit(failed)}.`, failed.output);
}

/** `verify.md`, for a round of repair. */
export function repairRequest(results: CommandResult[], lastMessage: string): string {
  const failures = results
    .filter((result) => !hasPassed(result))
    .map(
      (result) => `${inlineCode(result.command)}, ${describeExit(result)}:\n\n${codeBlock(result.output)}`,
    );
  return [
    "You have worked on this already, and that work is committed in the checkout. But these checks fail on it. Find the cause and fix it, without weakening the checks.",
    ...failures,
    "Your last message replaces the earlier one, so it must cover the whole change. That was:",
    codeBlock(lastMessage),
  ].join("\n\n");
}

/** The end of a command's output. It starts at a whole line, since half of a secret would not be redacted. */
function lastLines(output: string): string {
  return (
    output.length > OUTPUT_KEPT ? output.slice(-OUTPUT_KEPT).replace(/^\S*.{0,500}\n?/, "") : output
  ).trimEnd();
}

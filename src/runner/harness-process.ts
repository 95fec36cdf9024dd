// Runs a harness's program to its end, and decides how it ended.

import { runSurrounded } from "../environment/shell.ts";
import { LimitReached } from "../gateway/budget.ts";
import { crashResult, type HarnessResult, type Launch } from "../harness/driver.ts";
import { HarnessInput } from "../harness/input.ts";
import { Printout } from "../harness/printout.ts";
import { readOut } from "../harness/report.ts";
import { Transcript } from "../harness/transcript.ts";
import { failure, failureWithLog } from "../run/outcome.ts";
import type { GatewayAddress } from "../sandbox/backend.ts";
import type { Exit } from "../sandbox/process.ts";
import { startInterjections } from "./interjections.ts";
import type { Prepared, SolveJob, SteeringMessage } from "./job.ts";
import { harnessSurroundings } from "./sandboxes.ts";

const WRONG_OPTION = /(unknown|unrecognized|unexpected) (option|argument|subcommand|flag)/i;

type Options = { exposed: GatewayAddress; steered: string[] };

export async function runHarness(
  launch: Launch,
  { exposed, steered }: Options,
  attempt: Prepared<SolveJob>,
): Promise<{ result: HarnessResult; conversation?: string; heard: SteeringMessage[] }> {
  const { job, sandbox, gateway, deadline, signal } = attempt;
  const { command, mounts } = job.harness;
  using input = new HarnessInput();
  const dialogue = launch.converse?.(input);
  const read = dialogue?.read ?? launch.read;
  const transcript = read && new Transcript(read, job.emit);
  const printout = new Printout(job.emit);
  await using interjections = dialogue?.steer && (await startInterjections(attempt, dialogue.steer, steered));

  const ended = await runSurrounded(sandbox, await harnessSurroundings(attempt), {
    command: [
      ...(launch.before ? ["/bin/sh", "-c", `${launch.before}; exec "$@"`, "sh"] : []),
      ...command,
      ...launch.args,
    ],
    ...{ env: launch.env, mounts, isHarness: true, gateway: exposed, deadline },
    stdin: dialogue ? input.stream : launch.stdin,
    stdout: (line, isWhole) => (transcript ?? printout).addLine(line, isWhole),
    signal: AbortSignal.any([signal, gateway.budget.signal, input.overdue]),
  })
    .catch((error): Exit | LimitReached => {
      if (error instanceof LimitReached) return error;
      if (error === input.overdue.reason) return { code: 0, timedOut: false, output: "" };
      throw error;
    })
    .finally(() => printout.flush());

  const result =
    ended instanceof LimitReached
      ? { ...failure(ended.message), isAtLimit: true }
      : await resultOf({ ...ended, output: printout.end + ended.output }, { launch, transcript }, attempt);
  return { result, conversation: transcript?.conversation, heard: interjections?.heard ?? [] };
}

async function resultOf(
  exit: Exit,
  { launch, transcript }: { launch: Launch; transcript?: Transcript },
  { job, sandbox, gateway }: Prepared,
): Promise<HarnessResult> {
  const { lastFailure: modelFailure, lastStall } = gateway.model ?? {};
  if (exit.timedOut) {
    const stopped = `The harness was stopped at its time limit of ${job.policy["limits.timeout"]}. It is \`limits.timeout\` in the policy.`;
    const outage = modelFailure?.isOutage ? modelFailure.message : lastStall;
    const verdict = outage
      ? failure(`${stopped} The model's provider was unavailable.`, outage)
      : // It may have been waiting for an answer to something that it printed.
        failureWithLog(stopped, transcript?.unparsed.trim() ?? "");
    return { ...verdict, isAtLimit: true };
  }

  const fromOutput = transcript?.result(exit) ?? crashResult(exit);
  const { program, testedWith } = job.harness.adapter;
  const hasFailedAtOnce = fromOutput.status === "failed" && gateway.budget.usage.requests === 0;
  if (testedWith && hasFailedAtOnce && WRONG_OPTION.test(exit.output))
    return failureWithLog(
      `This version of ${program} does not take its driver's options. The driver is for ${testedWith}.`,
      exit.output,
    );

  const result =
    (await launch.conclude?.({ exit, result: fromOutput }, (name) => readOut(sandbox.host.out, name))) ??
    fromOutput;
  if (!modelFailure && lastStall && result.status === "failed")
    return {
      ...result,
      ...failure("The model's provider was unavailable.", lastStall),
      isLog: undefined,
      isAtLimit: true,
    };
  if (!modelFailure) return result;
  const cause = modelFailure.isRejectedByGateway
    ? "familiard refused the harness's last request to the model."
    : "The model's provider gave an error.";
  return {
    ...failure(cause, modelFailure.message),
    // What was done until an outage can be released, as after a limit.
    isAtLimit: modelFailure.isOutage,
    mayRetry: result.mayRetry,
    reported: result.reported,
  };
}

// Decides how a harness's turn ended, from its exit, its output, its report and what the gateway saw.

import { LimitReached } from "../gateway/budget.ts";
import { crashResult, type HarnessResult, type Launch } from "../harness/driver.ts";
import { type HarnessReport, readOut, readReport } from "../harness/report.ts";
import type { Transcript } from "../harness/transcript.ts";
import { failure, failureWithLog, type Verdict } from "../run/outcome.ts";
import type { Exit } from "../sandbox/process.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import type { SteeringMessage } from "./host.ts";
import type { Prepared } from "./scope.ts";

/** `steered` has the ids of the messages that the harness took in. */
export type Turn = Omit<HarnessReport, "question" | "isPartial"> & {
  verdict: Verdict;
  mayRetry?: boolean;
  steered: string[];
};

const WRONG_OPTION = /(unknown|unrecognized|unexpected) (option|argument|subcommand|flag)/i;

export async function readTurn(
  exit: Exit | LimitReached,
  { launch, transcript, heard }: { launch: Launch; transcript?: Transcript; heard: SteeringMessage[] },
  attempt: Prepared,
): Promise<Turn> {
  const { sandbox, gateway } = attempt;
  const { mayRetry, reported, ...result }: HarnessResult =
    exit instanceof LimitReached
      ? { ...failure(exit.message, exit.detail), isAtLimit: true }
      : await resultOf(exit, { launch, transcript }, attempt);
  const { question, isPartial, ...said } = await readReport(reported, (name) =>
    readOut(sandbox.host.out, name),
  );
  const ended: Verdict = isPartial && result.status === "done" ? { ...result, status: "partial" } : result;
  const verdict: Verdict =
    question && result.status !== "failed" ? { status: "question", text: question } : ended;
  const notes = [
    ...(launch.notes ?? []),
    ...said.notes,
    ...heard.map(({ actor }) => `It took in what ${actor} wrote meanwhile.`),
    ...[...gateway.mcp.failures].map(
      ([name, why]) => `The MCP server ${inlineCode(name)} failed: ${inlineCode(cut(why, 200))}`,
    ),
  ];
  return { ...said, notes: [...new Set(notes)], verdict, mayRetry, steered: heard.map(({ id }) => id) };
}

async function resultOf(
  exit: Exit,
  { launch, transcript }: { launch: Launch; transcript?: Transcript },
  { job, harness, sandbox, gateway }: Prepared,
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
  const { program, testedWith } = harness.adapter;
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

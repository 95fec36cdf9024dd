import { Ajv2020 } from "ajv/dist/2020.js";
import { describeViolations, readContract } from "../host/contracts.ts";
import { messageOf } from "../host/errors.ts";
import { failureWithLog } from "../run/outcome.ts";
import type { Folders } from "../sandbox/backend.ts";
import type { Exit } from "../sandbox/process.ts";
import { crashResult, type Driver, type HarnessResult, type ReadOut } from "./driver.ts";

/** The part of `contracts/result.schema.json` that we read. */
type ContractResult = {
  status: "success" | "partial" | "failure" | "needs_input";
  summary: string;
  pr_body: string;
  exit_reason?: string | null;
  review: { mode: string; findings: unknown[] };
};

const EXIT_CODES = { done: 0, gaveUp: 1, tryAgain: 2, question: 3 };

// Runtimes add their own fields. The schema forbids them, so they are removed before validation.
const ajv = new Ajv2020({ removeAdditional: true });
const resultSchema = readContract("result");

/**
 * The driver for any runtime that implements contract version 2. What it loads is unknown, so the configuration of
 * every known harness is hidden from it.
 */
export function contract(hidden: string[]): Driver {
  return {
    program: "",
    installHint: "Correct its command under harnesses.",
    hidden,
    hasUnknownSettings: true,
    start: ({ inside }) => ({
      args: contractArguments(`${inside.session}/brief.json`, inside),
      conclude: ({ exit }, readOut) => concludeContract(exit, readOut),
    }),
  };
}

export function contractArguments(brief: string, { out }: Folders): string[] {
  return ["--headless", "--context", brief, "--output", `${out}/result.json`];
}

export async function concludeContract(exit: Exit, readOut: ReadOut): Promise<HarnessResult> {
  const read = await readResult(readOut);
  if (exit.code === EXIT_CODES.tryAgain)
    return { ...crashResult(exit), text: "result" in read ? textOf(read.result) : "", mayRetry: true };
  if (!Object.values(EXIT_CODES).includes(exit.code)) return crashResult(exit);
  if ("problem" in read)
    return failureWithLog(`The harness exited with code ${exit.code}, but ${read.problem}.`, exit.output);
  const { result, memoryUsed } = read;
  const { mode, findings } = result.review;
  const isReview = mode === "pull_request" || undefined;
  return { ...toHarnessResult(result, exit), reported: { memoryUsed, findings, isReview } };
}

async function readResult(
  readOut: ReadOut,
): Promise<{ result: ContractResult; memoryUsed: unknown } | { problem: string }> {
  try {
    const json = await readOut("result.json");
    if (json === undefined) return { problem: "wrote no result file" };
    // Memory proposals are validated one by one later, so that a bad one does not invalidate the whole result.
    const { memory_used: memoryUsed, ...result } = JSON.parse(json) ?? {};
    return ajv.validate<ContractResult>(resultSchema, result)
      ? { result, memoryUsed }
      : { problem: `its result file is invalid: ${describeViolations(ajv.errors)}` };
  } catch (error) {
    return { problem: `its result file is invalid: ${messageOf(error)}` };
  }
}

/** If the exit code and the result file disagree, the less successful one wins. */
function toHarnessResult(result: ContractResult, { code }: Exit): HarnessResult {
  const text = textOf(result);
  if (code === EXIT_CODES.question || result.status === "needs_input") return { status: "question", text };
  if (code === EXIT_CODES.gaveUp || result.status === "failure") {
    const reason = result.exit_reason ? ` (${result.exit_reason.replace("_", " ")})` : "";
    return { status: "failed", cause: `The harness gave up${reason}.`, text };
  }
  return { status: result.status === "partial" ? "partial" : "done", text };
}

function textOf({ pr_body, summary }: ContractResult): string {
  return pr_body.trim() ? pr_body : summary;
}

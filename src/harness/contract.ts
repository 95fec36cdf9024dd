import { Ajv2020 } from "ajv/dist/2020.js";
import { describeViolations, readContract } from "../host/contracts.ts";
import { messageOf } from "../host/errors.ts";
import { failure } from "../run/outcome.ts";
import type { Folders } from "../sandbox/backend.ts";
import type { Exit } from "../sandbox/process.ts";
import { type Claim, crash, type Driver, type ReadOut } from "./driver.ts";

/** The part of `contracts/result.schema.json` that we read. */
type Result = {
  status: "success" | "partial" | "failure" | "needs_input";
  summary: string;
  pr_body: string;
  exit_reason?: string | null;
  review: { findings: unknown[] };
};

const EXIT = { done: 0, gaveUp: 1, tryAgain: 2, question: 3 };

// Runtimes add fields of their own, which the schema forbids and we ignore.
const isResult = new Ajv2020({ removeAdditional: true }).compile<Result>(readContract("result"));

/** Any runtime that speaks contract version 2. We cannot know what it loads, so it finds no harness's configuration. */
export function contract(hidden: string[]): Driver {
  return {
    program: "",
    installHint: "Correct its command under harnesses.",
    hidden,
    start: ({ inside }) => ({
      args: contractArguments(`${inside.session}/brief.json`, inside),
      conclude: ({ exit }, readOut) => concludeContract(exit, readOut),
    }),
  };
}

export function contractArguments(brief: string, { out }: Folders): string[] {
  return ["--headless", "--context", brief, "--output", `${out}/result.json`];
}

export async function concludeContract(exit: Exit, readOut: ReadOut): Promise<Claim> {
  const read = await readResult(readOut);
  if (exit.code === EXIT.tryAgain)
    return { ...crash(exit), text: "result" in read ? textOf(read.result) : "", mayRetry: true };
  if (!Object.values(EXIT).includes(exit.code)) return crash(exit);
  if ("fault" in read)
    return failure(`The harness exited with code ${exit.code}, but ${read.fault}.`, exit.output);
  const { result, memoryUsed } = read;
  return { ...claimOf(result, exit), reported: { memoryUsed, findings: result.review.findings } };
}

async function readResult(
  readOut: ReadOut,
): Promise<{ result: Result; memoryUsed: unknown } | { fault: string }> {
  try {
    const json = await readOut("result.json");
    if (json === undefined) return { fault: "wrote no result file" };
    // Each proposal is judged by itself, so that a bad one does not spoil the result.
    const { memory_used: memoryUsed, ...result } = JSON.parse(json) ?? {};
    return isResult(result)
      ? { result, memoryUsed }
      : { fault: `its result file is invalid: ${describeViolations(isResult.errors)}` };
  } catch (error) {
    return { fault: `its result file is invalid: ${messageOf(error)}` };
  }
}

/** Where the exit code and the result disagree, the worse of the two is believed. */
function claimOf(result: Result, { code }: Exit): Claim {
  const text = textOf(result);
  if (code === EXIT.question || result.status === "needs_input") return { status: "question", text };
  if (code === EXIT.gaveUp || result.status === "failure") {
    const reason = result.exit_reason ? ` (${result.exit_reason.replace("_", " ")})` : "";
    return { status: "failed", cause: `The harness gave up${reason}.`, text };
  }
  return { status: result.status === "partial" ? "partial" : "done", text };
}

function textOf({ pr_body, summary }: Result): string {
  return pr_body.trim() ? pr_body : summary;
}

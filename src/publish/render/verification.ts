import {
  type CommandResult,
  describeExit,
  hasPassed,
  type Outcome,
  resultsOf,
  whyNotVerified,
} from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import { detailBlock, type Paragraph } from "./compose.ts";
import { describeBlame, describeOpinion, describeProof, describeWeakened } from "./evidence.ts";

const OUTPUTS_SHOWN = 3;

/** All that was checked outside the harness's reach. */
export function describeVerification(outcome: Outcome): Paragraph[] {
  const { verification, proof, secondOpinion } = outcome;
  return [
    ...describeCommands(outcome),
    verification?.kind === "failed" && verification.onBase && describeBlame(verification.onBase),
    ...(proof && verification?.kind === "passed" ? describeProof(proof) : []),
    ...describeWeakened(outcome.weakened),
    ...(secondOpinion ? describeOpinion(secondOpinion) : []),
  ];
}

/** Why a run's work has no verdict from `verify`, if it has none. */
export function describeUnverified(outcome: Outcome): string | undefined {
  const { verification, status } = outcome;
  if (verification?.kind === "no commands") return "The policy has no `verify` commands.";
  if (verification) return whyNotVerified(outcome);
  return status === "question"
    ? "The run asked a question before its work was finished."
    : "The run was stopped before `verify`.";
}

/** Each `verify` command and its real result, whatever the harness says of its tests. */
function describeCommands(outcome: Outcome): Paragraph[] {
  const { verification, repairs } = outcome;
  const results = resultsOf(verification);
  const lines = results.map((result) => `- ${describeResult(result)}`).join("\n");
  const why = describeUnverified(outcome);
  if (why) return [`**Not verified.** ${sanitize(why)}`, lines];

  const after = repairs ? ` after ${count(repairs, "round")} of repair` : "";
  if (verification?.kind !== "failed") return [`**Verified**${after}:`, lines];
  const { leftOut = [] } = verification;
  return [
    `**Verification failed**${after}:`,
    lines,
    leftOut.length > 0 &&
      `The harness also changed files that are not in its commits: ${leftOut.map((path) => inlineCode(cut(path, 200))).join(", ")}.`,
    ...results
      .filter((result) => !hasPassed(result))
      .slice(0, OUTPUTS_SHOWN)
      .map(({ output }) => detailBlock(output)),
  ];
}

function describeResult(result: CommandResult): string {
  const command = inlineCode(cut(result.command, 200));
  if (result.timedOut) return `⏱️ ${command}: ${describeExit(result)}`;
  return hasPassed(result) ? `✅ ${command}: passed` : `❌ ${command}: failed, ${describeExit(result)}`;
}

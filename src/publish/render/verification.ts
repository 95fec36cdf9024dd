import {
  type CommandResult,
  describeExit,
  hasPassed,
  type Outcome,
  resultsOf,
  type Verification,
  whyNotVerified,
} from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import { detailBlock, folded, type Paragraph } from "./compose.ts";
import { describeBlame, describeOpinion, describeProof, describeWeakened, listOf } from "./evidence.ts";

const OUTPUTS_SHOWN = 3;
const LINES_SHOWN = 20;

/** All that was checked outside the harness's reach. */
export function describeVerification(outcome: Outcome): Paragraph[] {
  const { verification, proof, secondOpinion } = outcome;
  return [
    ...describeCommands(outcome),
    ...describeGaps(verification),
    verification?.kind === "failed" && verification.onBase && describeBlame(verification.onBase),
    ...(proof && verification?.kind === "passed" ? describeProof(proof) : []),
    ...describeWeakened(outcome.weakened),
    ...(secondOpinion ? describeOpinion(secondOpinion) : []),
  ];
}

/** What `auto` did not check. */
export function describeGaps({ unchecked = [], notRun = [] }: Partial<Verification> = {}): Paragraph[] {
  const jobs = notRun
    .slice(0, LINES_SHOWN)
    .map(({ name, reason }) => `- ${inlineCode(cut(name, 120))}: ${sanitize(cut(reason, 500))}`);
  return [
    unchecked.length > 0 && `**Not checked:** no tests that ran are for ${listOf(unchecked)}.`,
    notRun.length > 0 &&
      folded(`Not run here: ${count(notRun.length, "job")}`, [...jobs, ...more(notRun)].join("\n")),
  ];
}

function more({ length }: unknown[]): string[] {
  return length > LINES_SHOWN ? [`- And ${length - LINES_SHOWN} more.`] : [];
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
  const isCut = results.length > LINES_SHOWN;
  const shown = isCut
    ? results.toSorted((a, b) => Number(hasPassed(a)) - Number(hasPassed(b))).slice(0, LINES_SHOWN)
    : results;
  const lines = [...shown.map((result) => `- ${describeResult(result)}`), ...more(results)].join("\n");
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
  const where = result.job ? `, in ${inlineCode(cut(result.job, 120))}` : "";
  if (result.timedOut) return `⏱️ ${command}: ${describeExit(result)}`;
  return hasPassed(result)
    ? `✅ ${command}: passed${where}`
    : `❌ ${command}: failed, ${describeExit(result)}${where}`;
}

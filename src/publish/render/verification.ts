import { describeExit, hasPassed, type Outcome } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import { detailBlock, type Paragraph } from "./compose.ts";
import { describeBlame, describeOpinion, describeProof, describeWeakened } from "./evidence.ts";

const OUTPUTS_SHOWN = 3;

/** All that was checked outside the harness's reach. */
export function describeVerification(outcome: Outcome): Paragraph[] {
  const { verification, proof, onBase, secondOpinion } = outcome;
  return [
    ...describeCommands(outcome),
    onBase && describeBlame(onBase),
    ...(proof && verification ? describeProof(proof) : []),
    ...describeWeakened(outcome.weakened),
    ...(secondOpinion ? describeOpinion(secondOpinion) : []),
  ];
}

/** Each `verify` command and its real result, whatever the harness says of its tests. */
function describeCommands(outcome: Outcome): Paragraph[] {
  const { verification, verifyCaveat, leftOut = [], repairs, status } = outcome;
  const whyNot = outcome.unverified ?? outcome.verifySkipped;
  if (whyNot) return [`**Not verified.** ${sanitize(whyNot)}`];
  if (!verification) {
    const why =
      status === "failed" ? "the run was stopped before `verify`" : "the policy has no `verify` commands";
    return [`**Unverified:** ${why}.`];
  }

  const failed = verification.filter((result) => !hasPassed(result));
  const after = repairs ? ` after ${count(repairs, "round")} of repair` : "";
  const caveat = verifyCaveat ? `, but ${sanitize(verifyCaveat)}` : "";
  const lines = verification.map(
    (result) =>
      `- ${hasPassed(result) ? "✅" : "❌"} ${inlineCode(cut(result.command, 200))}: ${hasPassed(result) ? "passed" : `failed, ${describeExit(result)}`}`,
  );
  return [
    failed.length === 0 ? `**Verified**${after}${caveat}:` : `**Verification failed**${after}${caveat}:`,
    lines.join("\n"),
    leftOut.length > 0 &&
      `The harness also changed files that are not in its commits: ${leftOut.map((path) => inlineCode(cut(path, 200))).join(", ")}.`,
    ...failed.slice(0, OUTPUTS_SHOWN).map(({ output }) => detailBlock(output)),
  ];
}

import { describeExit, hasPassed, type Outcome } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import { detailBlock, type Paragraph } from "./compose.ts";

const OUTPUTS_SHOWN = 3;

/** Each `verify` command and its real result, whatever the harness says of its tests. */
export function describeVerification({ verification, unverified, repairs, status }: Outcome): Paragraph[] {
  if (unverified) return [`**Not verified.** ${sanitize(unverified)}`];
  if (!verification) {
    const why =
      status === "failed" ? "the run was stopped before `verify`" : "the policy has no `verify` commands";
    return [`**Unverified:** ${why}.`];
  }

  const failed = verification.filter((result) => !hasPassed(result));
  const after = repairs ? ` after ${count(repairs, "round")} of repair` : "";
  const lines = verification.map(
    (result) =>
      `- ${hasPassed(result) ? "✅" : "❌"} ${inlineCode(cut(result.command, 200))}: ${hasPassed(result) ? "passed" : `failed, ${describeExit(result)}`}`,
  );
  return [
    failed.length === 0 ? `**Verified**${after}:` : `**Verification failed**${after}:`,
    lines.join("\n"),
    ...failed.slice(0, OUTPUTS_SHOWN).map(({ output }) => detailBlock(output)),
  ];
}

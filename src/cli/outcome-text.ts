import {
  describeBlame,
  describeOpinion,
  describeProof,
  describeWeakened,
} from "../publish/render/evidence.ts";
import { describeBlocked } from "../publish/render/facts.ts";
import { describeGaps } from "../publish/render/verification.ts";
import { describeExit, hasPassed, type Outcome, resultsOf, whyNotVerified } from "../run/outcome.ts";

/** An outcome as paragraphs for a terminal. The caller drops the empty ones. */
export function describeOutcome(outcome: Outcome): (string | false | undefined)[] {
  const { verification } = outcome;
  const { leftOut, onBase } = verification?.kind === "failed" ? verification : {};
  const why = whyNotVerified(outcome);
  return [
    outcome.status === "question" && "The harness has a question.",
    outcome.text,
    ...(outcome.findings ?? []).map(
      ({ file, line, severity, title, body }) => `${file}:${line ?? 1}: ${severity}: ${title}\n${body}`,
    ),
    ...("cause" in outcome ? [outcome.cause, outcome.detail?.trim()] : []),
    outcome.withheld,
    why && `Not verified. ${why}`,
    ...(outcome.notes ?? []),
    leftOut && `The harness also changed files that are not in its commits: ${leftOut.join(", ")}.`,
    ...describeBlocked(outcome),
    resultsOf(verification)
      .map(
        (result) =>
          `${hasPassed(result) ? "passed" : result.timedOut ? "not finished" : "FAILED"}: ${result.command} (${describeExit(result)}${result.job ? `, in ${result.job}` : ""})`,
      )
      .join("\n"),
    ...[
      ...describeGaps(verification),
      onBase && describeBlame(onBase),
      ...(outcome.proof ? describeProof(outcome.proof) : []),
      ...describeWeakened(outcome.weakened),
      ...(outcome.secondOpinion ? describeOpinion(outcome.secondOpinion) : []),
    ].map((markdown) => (markdown || "").replace(/^\*\*(.+?)\*\*|<\/?(?:details|summary)>/gm, "$1").trim()),
  ];
}

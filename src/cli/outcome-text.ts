import {
  describeBlame,
  describeOpinion,
  describeProof,
  describeWeakened,
} from "../publish/render/evidence.ts";
import { describeBlocked } from "../publish/render/facts.ts";
import { describeExit, hasPassed, type Outcome } from "../run/outcome.ts";

/** An outcome as paragraphs for a terminal. The caller drops the empty ones. */
export function describeOutcome(outcome: Outcome): (string | false | undefined)[] {
  return [
    outcome.status === "question" && "The harness has a question.",
    outcome.text,
    ...(outcome.findings ?? []).map(
      ({ file, line, severity, title, body }) => `${file}:${line ?? 1}: ${severity}: ${title}\n${body}`,
    ),
    ...("cause" in outcome ? [outcome.cause, outcome.detail?.trim()] : []),
    outcome.withheld,
    outcome.verifySkipped && `Not verified. ${outcome.verifySkipped}`,
    outcome.verifyCaveat && `${outcome.verifyCaveat}.`,
    outcome.unverified && `Not verified. ${outcome.unverified}`,
    ...(outcome.notes ?? []),
    outcome.leftOut &&
      `The harness also changed files that are not in its commits: ${outcome.leftOut.join(", ")}.`,
    ...describeBlocked(outcome),
    outcome.verification
      ?.map(
        (result) => `${hasPassed(result) ? "passed" : "FAILED"}: ${result.command} (${describeExit(result)})`,
      )
      .join("\n"),
    ...[
      outcome.onBase && describeBlame(outcome.onBase),
      ...(outcome.proof ? describeProof(outcome.proof) : []),
      ...describeWeakened(outcome.weakened),
      ...(outcome.secondOpinion ? describeOpinion(outcome.secondOpinion) : []),
    ].map((markdown) => (markdown || "").replace(/^\*\*(.+?)\*\*|<\/?(?:details|summary)>/gm, "$1").trim()),
  ];
}

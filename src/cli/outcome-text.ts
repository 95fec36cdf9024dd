import { describeEscalation } from "../publish/render/escalation.ts";
import { describeEvidence } from "../publish/render/evidence.ts";
import { describeBlocked } from "../publish/render/facts.ts";
import { describeOpinion } from "../publish/render/second-opinion.ts";
import { describeLeftOut } from "../publish/render/verification.ts";
import { type CommandResult, describeExit, hasPassed, type Outcome, resultsOf } from "../run/outcome.ts";

/** An outcome as paragraphs for a terminal. The caller drops the empty ones. */
export function describeOutcome(outcome: Outcome): (string | false | undefined)[] {
  const { verification, evidence, secondOpinion } = outcome;
  const hasVerdict = verification !== undefined && (verification.kind !== "no commands" || !outcome.hasWork);
  return [
    outcome.status === "question" && "The harness has a question.",
    outcome.text,
    ...(outcome.findings ?? []).map(
      ({ file, line, severity, title, body }) => `${file}:${line ?? 1}: ${severity}: ${title}\n${body}`,
    ),
    ...("cause" in outcome ? [outcome.cause, outcome.detail?.trim()] : []),
    outcome.withheld,
    ...(outcome.notes ?? []),
    describeLeftOut(outcome),
    ...describeBlocked(outcome),
    [
      ...resultsOf(verification).map(describeResult),
      ...(evidence?.not_run ?? []).map(({ name, reason }) => `not run: ${name}: ${reason}`),
    ].join("\n"),
    hasVerdict && withoutBold(describeEvidence(outcome)),
    secondOpinion && withoutBold(describeOpinion(secondOpinion)),
    withoutBold([describeEscalation(outcome)]),
  ];
}

/** Where `memoryHost` has left them. */
export function describePictureFiles({ pictures = [] }: Outcome): string {
  return pictures
    .map(
      ({ by, blob, before }) =>
        `${by === "tests" ? "Picture" : "The harness's picture"}: ${blob}${before ? ` (before: ${before})` : ""}`,
    )
    .join("\n");
}

function describeResult(result: CommandResult): string {
  const state = hasPassed(result) ? "passed" : result.timedOut ? "not finished" : "FAILED";
  return `${state}: ${result.command} (${describeExit(result)}${result.job ? `, in ${result.job}` : ""})`;
}

function withoutBold(lines: (string | false | undefined)[]): string {
  return lines
    .filter(Boolean)
    .join("\n")
    .replace(/^(\S+ )?\*\*(.+?)\*\*/gm, "$1$2");
}

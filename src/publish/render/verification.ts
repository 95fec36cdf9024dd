// All that was checked outside the harness's reach, for GitHub: the evidence, and its details folded away.

import { NO_EVIDENCE } from "../../run/evidence.ts";
import { type CommandResult, describeExit, hasPassed, type Outcome, resultsOf } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import { detailBlock, folded, type Paragraph } from "./compose.ts";
import { describeEscalation } from "./escalation.ts";
import { describeEvidence, NAMES_SHOWN } from "./evidence.ts";
import type { Byline } from "./footer.ts";
import { describeOpinion } from "./second-opinion.ts";

const OUTPUTS_SHOWN = 3;
const LINES_SHOWN = 20;

export function describeVerification(outcome: Outcome, byline: Byline): Paragraph[] {
  const { verification, secondOpinion } = outcome;
  const failures =
    verification?.kind === "failed" ? verification.results.filter((result) => !hasPassed(result)) : [];
  return [
    ...describeEvidence(outcome),
    describeLeftOut(outcome),
    ...failures.slice(0, OUTPUTS_SHOWN).map(({ output }) => detailBlock(output)),
    describePictures(outcome, byline),
    describeDetails(outcome),
    ...(secondOpinion ? describeOpinion(secondOpinion) : []),
    describeEscalation(outcome),
  ];
}

export function describeLeftOut({ leftOut = [] }: Outcome): Paragraph {
  const paths = leftOut.map((path) => inlineCode(cut(path, 200)));
  return (
    paths.length > 0 && `The harness also changed files that are not in its commits: ${paths.join(", ")}.`
  );
}

/** Only people who may read the repository can see them, so they are linked and not shown. */
export function describePictures({ pictures = [] }: Outcome, { url }: Byline): Paragraph {
  const [ofTests, ofHarness] = ["tests", "harness"].map(
    (maker) => pictures.filter(({ by }) => by === maker).length,
  );
  const parts = [
    ofTests && `${count(ofTests, "picture")} that the tests made`,
    ofHarness && `${count(ofHarness, "picture")} by the harness`,
  ];
  const text = parts.filter(Boolean).join(", and ");
  return text !== "" && `🖼️ ${url ? `[${text}](${url}#pictures)` : `The run's page has ${text}`}.`;
}

/** Each command and its real result, whatever the harness says of its tests. */
function describeDetails({ verification, evidence = NO_EVIDENCE, proof }: Outcome): Paragraph {
  const results = resultsOf(verification);
  const ordered =
    results.length > LINES_SHOWN
      ? results.toSorted((a, b) => Number(hasPassed(a)) - Number(hasPassed(b)))
      : results;
  const notRun = evidence.not_run.map(
    ({ name, reason }) => `${inlineCode(cut(name, 120))}: ${sanitize(cut(reason, 500))}`,
  );
  const lost = [...evidence.weakened, ...evidence.removed];
  const output = proof?.verdict === "proven" && detailBlock(proof.failure.output);
  const paragraphs = [
    listed(ordered.map(describeResult)),
    ...(lost.length > NAMES_SHOWN
      ? ["Removed or weakened:", listed(lost.map((name) => inlineCode(cut(name, 200))))]
      : []),
    ...(notRun.length > 0 ? ["Not run here:", listed(notRun)] : []),
    ...(output ? ["Without this change:", output] : []),
  ].filter(Boolean);
  return paragraphs.length > 0 && folded("What was run", paragraphs.join("\n\n"));
}

function listed(items: string[]): string {
  const more = items.length > LINES_SHOWN ? [`And ${items.length - LINES_SHOWN} more.`] : [];
  return [...items.slice(0, LINES_SHOWN), ...more].map((item) => `- ${item}`).join("\n");
}

function describeResult(result: CommandResult): string {
  const command = inlineCode(cut(result.command, 200));
  const where = result.job ? `, in ${inlineCode(cut(result.job, 120))}` : "";
  if (result.timedOut) return `⏱️ ${command}: ${describeExit(result)}`;
  return hasPassed(result)
    ? `✅ ${command}: passed${where}`
    : `❌ ${command}: failed, ${describeExit(result)}${where}`;
}

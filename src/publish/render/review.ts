import { SEVERITIES } from "../../config/policy.ts";
import type { ReviewDraft } from "../../github/reviews.ts";
import type { Finding } from "../../run/outcome.ts";
import type { EndedRun } from "../../run/run.ts";
import { codeBlock, cut, fitMarkdown, inlineCode } from "../../text/markdown.ts";
import { REDACTED } from "../../text/redactor.ts";
import { hasEdits } from "../edits.ts";
import { compose, PARTIAL_NOTE } from "./compose.ts";
import { type Byline, footer } from "./footer.ts";

const MAX_INLINE = 50;
const FINDING_LENGTH = 5000;
const SUGGESTION_LINES = 20;

/** A review with its findings on their lines, and the same with all of them in its body. */
export function reviewDrafts(run: EndedRun, byline: Byline): { inline: ReviewDraft; plain: ReviewDraft } {
  const { outcome } = run;
  const rank = ({ severity }: Finding) => SEVERITIES.indexOf(severity);
  const findings = (outcome.findings ?? []).toSorted((a, b) => rank(b) - rank(a));

  const draftWith = (inline: Finding[]): ReviewDraft => {
    const rest = findings
      .filter((finding) => !inline.includes(finding))
      .map((finding) => `${placeOf(finding)}\n\n${describe(finding)}`);
    const summary =
      fitMarkdown(outcome.text.trim(), 4 * FINDING_LENGTH) ||
      (findings.length === 0 ? "Nothing to report." : "");
    return {
      body: compose({
        before: [outcome.status === "partial" && PARTIAL_NOTE],
        text: [
          summary,
          ...(rest.length > 0 ? ["### Findings that are not on a line of the diff", ...rest] : []),
        ].join("\n\n"),
        after: [
          footer(
            run,
            byline,
            hasEdits(run) ? "not an approval" : "not an approval · nothing else changed on GitHub",
          ),
        ],
      }),
      comments: inline.map((finding) => ({
        path: finding.file,
        line: finding.line ?? 1,
        start_line: finding.start_line ?? undefined,
        body: compose({ text: describe(finding), after: [suggestionOf(finding)] }),
      })),
    };
  };
  return {
    inline: draftWith(findings.filter(({ isInDiff }) => isInDiff).slice(0, MAX_INLINE)),
    plain: draftWith([]),
  };
}

function placeOf({ file, line }: Finding): string {
  return `#### ${inlineCode(cut(file, 300) + (line ? `:${line}` : ""))}`;
}

function describe({ severity, title, body, recommendation }: Finding): string {
  const text = [`**${severity}:** ${title.replace(/\s+/g, " ")}`, body, recommendation]
    .filter(Boolean)
    .join("\n\n");
  return fitMarkdown(text, FINDING_LENGTH);
}

function suggestionOf({ suggestion, line, start_line }: Finding): string | false {
  // Accepting one that was redacted would commit broken code.
  if (typeof suggestion !== "string" || suggestion.includes(REDACTED)) return false;
  const lines = Math.max(suggestion.split("\n").length, (line ?? 0) - (start_line ?? line ?? 0));
  return (
    lines <= SUGGESTION_LINES && suggestion.length <= FINDING_LENGTH && codeBlock(suggestion, "suggestion")
  );
}

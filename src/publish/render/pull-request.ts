import { LIMITS } from "../../github/writes.ts";
import { issueNumberOf, subjectOf } from "../../run/origin.ts";
import { type Outcome, resultsOf } from "../../run/outcome.ts";
import type { EndedRun } from "../../run/run.ts";
import { cut, fitMarkdown } from "../../text/markdown.ts";
import { sanitize, sanitizePlain, withoutClosing } from "../../text/sanitize.ts";
import { commitSubjectOf, withoutDirectives } from "./commit.ts";
import { compose, PARTIAL_NOTE, type Paragraph } from "./compose.ts";
import { asClaims, describeEvidence } from "./evidence.ts";
import { type Byline, footer } from "./footer.ts";
import { ledgerOf, readLedger, replaceResults, replaceSummary, writeLedger } from "./ledger.ts";
import { describeVerification } from "./verification.ts";

/** The rest of GitHub's limit is for the results of `verify`, later commits, and what people add. */
const SUMMARY_LENGTH = 40_000;
const RESULTS_LENGTH = 16_000;
const SUBJECT_LENGTH = 200;
/** The ledger has a digest for each paragraph, and a command's output can have any number of blank lines. */
const MAX_RESULT_PARAGRAPHS = 300;

export function pullRequestText(
  run: EndedRun,
  byline: Byline,
  { head, draftFor }: { head: string; draftFor?: string },
): { title: string; body: string } {
  const { actor, outcome, releasedBy } = run;
  const subject = subjectOf(run);
  const issue = issueNumberOf(run);
  const title = plainLine(outcome.title ?? subject.title, run, issue);
  const credit = `requested by ${actor}${releasedBy ? `, released by ${releasedBy.name}` : ""}`;
  const summary = summaryOf(outcome.text, outcome, issue);
  const results = fittedResultsOf(outcome, head, byline);

  const paragraphs = [
    issue !== undefined && `Closes #${issue}`,
    summary,
    "---",
    results,
    footer(run, byline, credit),
    writeLedger(ledgerOf(summary, results, draftFor)),
  ];
  return {
    title: cut(title || `Issue ${subject.number}`, LIMITS.title - 1),
    body: paragraphs.filter(Boolean).join("\n\n"),
  };
}

/** A familiar's description after a later run has pushed `head`. With `isReady`, it no longer waits to be verified. */
export function followUpBody(
  body: string,
  run: EndedRun,
  { head, issue, isReady, byline }: { head: string; issue?: number; isReady: boolean; byline: Byline },
): string {
  const { outcome, actor, actorKind } = run;
  const { paragraphs, ledger } = readLedger(body);
  const subject = sanitize(cut(plainLine(outcome.title ?? commitSubjectOf(run), run), SUBJECT_LENGTH));
  const entry = `- Later, ${head}: ${subject}${actorKind === "system" ? "" : ` (for ${actor})`}`;
  const summary = outcome.description && summaryOf(outcome.description, outcome, issue);
  const summarized = ledger && summary ? replaceSummary(paragraphs, ledger, summary) : undefined;

  const write = (kept: string[], results: string) => {
    const fresh = ledgerOf(summary || "", results, isReady ? undefined : ledger?.draftFor);
    const next = kept === summarized ? fresh : { ...fresh, summary: ledger?.summary ?? [] };
    // A repeat of this very run has made the entry already.
    const added = body.includes(entry) ? results : `${entry}\n\n${results}`;
    return [...replaceResults(kept, ledger, added), writeLedger(next)].join("\n\n");
  };
  const whole = write(summarized ?? paragraphs, fittedResultsOf(outcome, head, byline));
  return whole.length <= LIMITS.body ? whole : write(paragraphs, briefResultsOf(outcome, head));
}

function plainLine(text: string, { repository }: EndedRun, issue?: number): string {
  return withoutDirectives(sanitizePlain(text.replace(/\s+/g, " "), repository.owner, issue)).trim();
}

/** A harness's text, after a note if the work is not complete. A later summary replaces both. */
function summaryOf(text: string, outcome: Outcome, issue: number | undefined): string {
  const note = outcome.status === "partial" ? PARTIAL_NOTE : outcome.status === "failed" && outcome.cause;
  // A squashed commit can take the text as its message, so even without an issue of its own, code loses its closing keywords.
  const fitted = fitMarkdown(asClaims(withoutDirectives(text).trim()), SUMMARY_LENGTH, (kept) =>
    sanitize(kept, issue ?? 0),
  );
  return [note, fitted].filter(Boolean).join("\n\n");
}

function fittedResultsOf(outcome: Outcome, head: string, byline: Byline): string {
  const results = asResults(describeVerification(outcome, byline), outcome, head);
  const isShort = results.length <= RESULTS_LENGTH && results.split("\n\n").length <= MAX_RESULT_PARAGRAPHS;
  return isShort ? results : briefResultsOf(outcome, head);
}

function briefResultsOf(outcome: Outcome, head: string): string {
  return asResults([...describeEvidence(outcome), "The details are too long to show here."], outcome, head);
}

/** Commands and their output are shown as code, but a squashed commit can take this body as its message. */
function asResults(paragraphs: Paragraph[], { verification }: Outcome, head: string): string {
  const harmless = paragraphs.map((paragraph) => paragraph && withoutDirectives(withoutClosing(paragraph)));
  return compose({
    before: [...harmless, resultsOf(verification).length > 0 && `Checked on ${head}.`],
    text: "",
  });
}

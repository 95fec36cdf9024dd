import { isMarked, LIMITS } from "../../github/writes.ts";
import { pullNumberOf, subjectOf } from "../../run/origin.ts";
import { type Outcome, resultsOf } from "../../run/outcome.ts";
import type { EndedRun } from "../../run/run.ts";
import { cut, fitMarkdown } from "../../text/markdown.ts";
import { sanitize, sanitizePlain, withoutClosing } from "../../text/sanitize.ts";
import { closingOf } from "../closing.ts";
import { closingLine, isClosingLine } from "./closing-line.ts";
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
  const closing = closingOf(run);
  const askedOn = pullNumberOf(run);
  const byDefault = askedOn ? `Follow up on #${askedOn}` : subject.title;
  const credit = `requested by ${actor}${releasedBy ? `, released by ${releasedBy.name}` : ""}`;
  const summary = summaryOf(outcome.description ?? outcome.text, outcome, closing.closes);
  const results = fittedResultsOf(outcome, head, byline);

  const paragraphs = [
    closingLine(closing),
    askedOn && `Follows up on #${askedOn}.`,
    summary,
    "---",
    results,
    footer(run, byline, credit),
    writeLedger(ledgerOf(summary, results, draftFor)),
  ];
  return {
    title: titleText(outcome.title ?? outcome.subject ?? byDefault, run) || `Issue ${subject.number}`,
    body: paragraphs.filter(Boolean).join("\n\n"),
  };
}

export function titleText(text: string, run: EndedRun): string {
  return cut(plainLine(text, run, closingOf(run).closes), LIMITS.title - 1);
}

/** A familiar's description after a later run has pushed `head`. With `isReady`, it no longer waits to be verified. */
export function followUpBody(
  body: string,
  run: EndedRun,
  { head, isReady, byline }: { head: string; isReady: boolean; byline: Byline },
): string {
  const { outcome, actor, actorKind } = run;
  const { paragraphs, ledger } = readLedger(body);
  const subject = plainLine(outcome.subject ?? outcome.title ?? commitSubjectOf(run), run);
  const entry = `- Later, ${head}: ${sanitize(cut(subject, SUBJECT_LENGTH))}${actorKind === "system" ? "" : ` (for ${actor})`}`;

  const write = (results: string) => {
    const fresh = ledgerOf("", results, isReady ? undefined : ledger?.draftFor);
    // A repeat of this very run has made the entry already.
    const added = body.includes(entry) ? results : `${entry}\n\n${results}`;
    return [
      ...replaceResults(paragraphs, ledger, added),
      writeLedger({ ...fresh, summary: ledger?.summary ?? [] }),
    ].join("\n\n");
  };
  const whole = write(fittedResultsOf(outcome, head, byline));
  return whole.length <= LIMITS.body ? whole : write(briefResultsOf(outcome, head));
}

/**
 * A familiar's description with a new summary. If a person has edited the old one, this returns `undefined` unless `isForced` is set. Then
 * it replaces all that is above the results.
 */
export function withSummary(
  body: string,
  summary: string,
  { isForced }: { isForced: boolean },
): string | undefined {
  const { paragraphs, ledger } = readLedger(body);
  const replaced =
    (ledger && replaceSummary(paragraphs, ledger, summary)) ??
    (isForced ? replaceAboveResults(paragraphs, summary) : undefined);
  const written = ledger && writeLedger({ ...ledger, summary: ledgerOf(summary, "").summary });
  return replaced && [...replaced, written].filter(Boolean).join("\n\n");
}

function replaceAboveResults(paragraphs: string[], summary: string): string[] {
  const start = paragraphs.findIndex((paragraph) => !isMarked(paragraph) && !isClosingLine(paragraph));
  const footer = paragraphs.findLastIndex((paragraph) => paragraph.startsWith("<sub>"));
  const end = paragraphs.lastIndexOf("---", footer);
  return paragraphs.toSpliced(start, (end === -1 ? paragraphs.length : end) - start, summary);
}

function plainLine(text: string, { repository }: EndedRun, closes?: number[]): string {
  return withoutDirectives(sanitizePlain(text.replace(/\s+/g, " "), repository.owner, closes)).trim();
}

/** A harness's text, after a note if the work is not complete. A later summary replaces both. */
export function summaryOf(text: string, outcome: Outcome, closes: number[]): string {
  const note = outcome.status === "partial" ? PARTIAL_NOTE : outcome.status === "failed" && outcome.cause;
  const fitted = fitMarkdown(asClaims(withoutDirectives(text).trim()), SUMMARY_LENGTH, (kept) =>
    sanitize(kept, closes),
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

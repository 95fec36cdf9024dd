// A pull request's description is shared between a familiar and people. A hidden ledger at its end has digests of the
// paragraphs that familiard wrote, so that a later run replaces those, and nothing that a person has added or changed.

import { createHash } from "node:crypto";

/**
 * - `summary`: the harness's text, as the digest of its first paragraph, their number, and the digest of all.
 * - `results`: the digest of each paragraph about `verify`, and of each line of a list, which a person may add to.
 * - `draftFor`: who is asked for a review once the draft is verified, or `NOBODY` if no person asked for it.
 */
export type Ledger = { summary: string[]; results: string[]; draftFor?: string };

/** No login is a lone hyphen. */
export const NOBODY = "-";

const LEDGER = /^<!-- familiard:wrote summary=([\w,]*) results=([\w,]*)(?: draft-for=([\w-]+))? -->$/;

/** How the lines about `verify` begin. */
const RESULT_LINE =
  /^((✅|☑️|❌|⚠️|🧪) \*\*|\*\*(Verified|Verification failed|Unverified:|Not verified\.)\*\*|- (✅|❌|⏱️) `|Checked on [\da-f]{40}\.)/;

const digestOf = (text: string) => createHash("sha256").update(text.trim()).digest("hex").slice(0, 6);

/** GitHub's editor saves with CRLF. */
function paragraphsOf(text: string): string[] {
  return text === "" ? [] : text.replaceAll("\r\n", "\n").split("\n\n");
}

export function ledgerOf(summary: string, results: string, draftFor?: string): Ledger {
  const paragraphs = paragraphsOf(summary);
  return {
    summary: [digestOf(paragraphs[0] ?? ""), String(paragraphs.length), digestOf(paragraphs.join("\n\n"))],
    results: paragraphsOf(results).flatMap((paragraph) => {
      const lines = paragraph.includes("\n") ? paragraph.split("\n") : [];
      return [...lines.filter((line) => RESULT_LINE.test(line)), paragraph].map(digestOf);
    }),
    draftFor,
  };
}

export function writeLedger({ summary, results, draftFor }: Ledger): string {
  const waiting = draftFor && /^[\w-]+$/.test(draftFor) ? ` draft-for=${draftFor}` : "";
  return `<!-- familiard:wrote summary=${summary.join()} results=${results.join()}${waiting} -->`;
}

/** Takes the ledger out of a body. A harness's code could look like one, but ours comes after that. */
export function readLedger(body: string): { paragraphs: string[]; ledger?: Ledger } {
  const lines = body.split(/\r?\n/);
  const index = lines.findLastIndex((line) => LEDGER.test(line.trim()));
  const [, summary, results = "", draftFor] = LEDGER.exec(lines[index]?.trim() ?? "") ?? [];
  if (summary === undefined) return { paragraphs: paragraphsOf(body.trimEnd()) };
  return {
    paragraphs: paragraphsOf(lines.toSpliced(index, 1).join("\n").trimEnd()),
    ledger: { summary: summary.split(","), results: results.split(","), draftFor },
  };
}

/** The paragraphs with a new summary, or `undefined` if a person has changed the old one. */
export function replaceSummary(
  paragraphs: string[],
  { summary }: Ledger,
  text: string,
): string[] | undefined {
  const [first, count, whole] = summary;
  const start = paragraphs.findIndex((paragraph) => digestOf(paragraph) === first);
  const old = paragraphs.slice(start, start + Number(count)).join("\n\n");
  return start >= 0 && digestOf(old) === whole ? paragraphs.toSpliced(start, Number(count), text) : undefined;
}

/** Puts `text` where our results were, or else at the end. */
export function replaceResults(paragraphs: string[], ledger: Ledger | undefined, text: string): string[] {
  if (!ledger) {
    // Without a ledger, the results are taken to be between the `---` and the footer.
    const footer = paragraphs.findLastIndex((paragraph) => paragraph.startsWith("<sub>"));
    const end = footer === -1 ? paragraphs.length : footer;
    const start = paragraphs.slice(0, end).lastIndexOf("---") + 1 || end;
    const others = withoutLines(paragraphs.slice(start, end), (line) => RESULT_LINE.test(line));
    return paragraphs.toSpliced(start, end - start, text, ...others);
  }

  const kept = [...paragraphs];
  const digests = paragraphs.map(digestOf);
  let position = kept.length;
  // From the end, since the summary may have a paragraph with the same words.
  for (const digest of ledger.results.toReversed()) {
    const index = position === 0 ? -1 : digests.lastIndexOf(digest, position - 1);
    if (index === -1) continue;
    kept.splice(index, 1);
    position = index;
  }
  // What is left of ours is in paragraphs that a person has added to.
  const ours = new Set(ledger.results);
  const isOurs = (line: string) => RESULT_LINE.test(line) && ours.has(digestOf(line));
  const start = Math.min(kept.slice(0, position).lastIndexOf("---") + 1, position);
  return [
    ...kept.slice(0, start),
    ...withoutLines(kept.slice(start, position), isOurs),
    text,
    ...withoutLines(kept.slice(position), isOurs),
  ];
}

function withoutLines(paragraphs: string[], isDropped: (line: string) => boolean): string[] {
  return paragraphs.flatMap((paragraph) => {
    const lines = paragraph.split("\n").filter((line) => !isDropped(line));
    return lines.length > 0 ? lines.join("\n") : [];
  });
}

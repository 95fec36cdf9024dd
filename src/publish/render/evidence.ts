// What familiard itself has found out about a change besides the result of `verify`, in words.

import type { Finding, OnBase, Outcome, Proof, SecondOpinion } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import { detailBlock, folded, type Paragraph } from "./compose.ts";

const NAMES_SHOWN = 10;
const FINDINGS_SHOWN = 10;

/** The start of a line that looks like one of ours: one of our labels, set in bold or as a heading. */
const LIKE_OURS =
  /^([ \t>*+-]{0,12}?)(?=(?:\*\*|__|#{1,6} |<(?:b|strong)>)[^\p{L}\n]{0,8}(?:(?:not |un)?(?:verified|proven)|verification failed|no tests|not known|(?:no )?second opinion)\b)/gimu;

/** A harness could write its own "Proven". Such a line is marked as its claim. */
export function asClaims(text: string): string {
  return text.replace(LIKE_OURS, "$1_The harness says:_ ");
}

export function describeProof(proof: Proof): Paragraph[] {
  const output = proof.verdict === "proven" && detailBlock(proof.failure.output);
  return [describeVerdict(proof), output && folded("How they fail without it", output)];
}

export function describeWeakened({ deleted, skipped }: Outcome["weakened"] = {}): Paragraph[] {
  return [
    deleted && `It deletes or renames these tests: ${listOf(deleted)}.`,
    skipped && `It marks these tests as skipped: ${listOf(skipped)}.`,
  ];
}

export function describeVerdict(proof: Proof): string {
  switch (proof.verdict) {
    case "proven":
      return `**Proven:** with only its tests on ${proof.base.slice(0, 7)}, ${inlineCode(cut(proof.failure.command, 200))} fails.`;
    case "unproven":
      if (proof.isOnlyTests) return "**Not proven:** it changes only files that look like tests.";
      return `**Not proven:** its tests also pass without the rest of it, on ${proof.base.slice(0, 7)}.`;
    case "no_tests":
      return "**No tests:** it adds or changes none.";
    case "unknown":
      return `**Not known** whether its tests fail without it: ${proof.reason}.`;
  }
}

export function describeBlame({ commit, failing }: OnBase): string {
  const base = `Without this change, on ${commit.slice(0, 7)}`;
  if (failing.length === 0) return `${base}, that passes.`;
  return `${base}, ${listOf(failing)} ${failing.length === 1 ? "fails" : "fail"} too.`;
}

export function describeOpinion(opinion: SecondOpinion): Paragraph[] {
  const { findings } = opinion;
  const more = findings.length > FINDINGS_SHOWN ? [`- And ${findings.length - FINDINGS_SHOWN} more.`] : [];
  return [headlineOf(opinion), [...findings.slice(0, FINDINGS_SHOWN).map(lineOf), ...more].join("\n")];
}

export function headlineOf({ by, status, findings, sentBack, reason }: SecondOpinion): string {
  const repair = `${count(sentBack ?? 0, "finding")} got a round of repair`;
  if (status === "reviewed") {
    const found = findings.length === 0 ? "no findings." : `${count(findings.length, "finding")}:`;
    return `**Second opinion** by ${by}: ${sentBack ? `${repair}, and it then had ${found}` : found}`;
  }
  const why = reason ? sanitize(cut(reason, 500)) : "The run ended first.";
  return sentBack
    ? `**Second opinion** by ${by}: ${repair}, but that was not reviewed. ${why} These may remain:`
    : `**No second opinion:** the review by ${by} did not finish. ${why}`;
}

function lineOf({ severity, file, line, title, body }: Finding): string {
  const place = inlineCode(cut(file.replace(/^\/workspace\//, ""), 200) + (line ? `:${line}` : ""));
  const text = [title.replace(/\.$/, ""), body].filter(Boolean).join(". ");
  // Its backticks must not pair with ours, or with another finding's.
  const isBalanced = (kept: string) => !kept.includes("``") && kept.split("`").length % 2 === 1;
  const short = cut(text.replace(/\s+/g, " "), 400);
  return sanitize(`- **${severity}** ${place}: ${isBalanced(short) ? short : short.replaceAll("`", "'")}`);
}

export function listOf(names: string[]): string {
  const rest = names.length > NAMES_SHOWN ? ", and more" : "";
  return (
    names
      .slice(0, NAMES_SHOWN)
      .map((name) => inlineCode(cut(name, 120)))
      .join(", ") + rest
  );
}

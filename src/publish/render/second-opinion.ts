import type { Finding, SecondOpinion } from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";
import type { Paragraph } from "./compose.ts";

const FINDINGS_SHOWN = 10;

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

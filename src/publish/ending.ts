import { stripVTControlCharacters } from "node:util";
import type { CheckConclusion } from "../github/check-runs.ts";
import { RETENTION_DAYS } from "../store/documents.ts";
import type { Outcome } from "../store/outcome.ts";
import type { FinishedRun, Landing } from "../store/run.ts";
import { codeBlock, cut } from "../text/markdown.ts";
import { REDACTED } from "../text/redactor.ts";
import { compose, PARTIAL_NOTE } from "./compose.ts";

/** A finished run, as its readers are told. `name` is the familiar's. */
export type Ending = { run: FinishedRun; landing: Landing; name: string };

const DETAIL_LENGTH = 2000;
const REPLY_LINKS = 20;

/** The last state of the status comment. `replies` are the addresses of the replies in review threads. */
export function statusText(
  ending: Ending,
  { replies, memory }: { replies: string[]; memory: string[] },
): string {
  const { run, landing } = ending;
  const links = replies
    .slice(0, REPLY_LINKS)
    .map((url, index) => `[${replies.length > 1 ? index + 1 : "reply"}](${url})`);
  const isElsewhere = replies.length > 0 || landing.kind === "opened";
  const isPlainAnswer =
    !isElsewhere &&
    run.task.kind === "respond_to_mention" &&
    run.outcome.status === "done" &&
    landing.kind === "nothing";

  return compose({
    before: [
      !(isPlainAnswer && run.outcome.text.trim()) && headline(ending),
      ...explanation(run.outcome),
      links.length > 0 && `Answered in the review: ${links.join(", ")}.`,
      ...keptWork(landing),
    ],
    text: isElsewhere ? "" : run.outcome.text,
    after: [...memory, footer(ending.name, run.id, isPlainAnswer ? "no files changed" : undefined)],
  });
}

/** The reply in each review thread. The harness's text is a claim, so the footer says what git shows. */
export function replyText({ run, landing, name }: Ending): string {
  const pushed = "head" in landing ? `pushed ${landing.head}` : "nothing pushed";
  return compose({
    before: [run.outcome.status === "partial" && PARTIAL_NOTE, ...keptWork(landing)],
    text: run.outcome.text,
    after: [footer(name, run.id, pushed)],
  });
}

export function checkText(ending: Ending): { title: string; summary: string; conclusion: CheckConclusion } {
  const { run, landing } = ending;
  const summary = [headline(ending), ...explanation(run.outcome), landing.kind === "kept" && landing.reason];
  const [conclusion, title] = conclusionOf(run.outcome, landing);
  return { title, conclusion, summary: summary.filter(Boolean).join("\n\n") };
}

export function footer(name: string, runId: string, note?: string): string {
  return `<sub>${[name, note, `run ${runId}`].filter(Boolean).join(" · ")}</sub>`;
}

function conclusionOf({ status }: Outcome, landing: Landing): [CheckConclusion, string] {
  if (status === "failed") return ["failure", "Failed"];
  if (status === "cancelled") return ["cancelled", "Cancelled"];
  if (status === "question") return ["neutral", "Has a question"];
  if (landing.kind === "kept") return ["neutral", "Not published"];
  return status === "partial" ? ["neutral", "Partly done"] : ["success", "Done"];
}

function headline({ run: { outcome }, landing, name }: Ending): string {
  if (outcome.status === "failed") return `**${name} failed.** ${cut(outcome.cause, DETAIL_LENGTH)}`;
  if (outcome.status === "cancelled") return `**${name}'s run was cancelled.** ${outcome.cause}`;
  if (outcome.status === "question")
    return `**${name} has a question.** Ask again with your answer to start a new run.`;

  switch (landing.kind) {
    case "opened":
      return `**${name} opened [pull request #${landing.pullRequest.number}](${landing.pullRequest.url}).**`;
    case "pushed":
      return `**${name} pushed ${landing.head} to [pull request #${landing.pullRequest.number}](${landing.pullRequest.url}).**`;
    case "kept":
      return `**${name} made a change that was not published.**`;
    case "nothing":
      return `**${name} finished without changing any files.**`;
  }
}

function explanation(outcome: Outcome): (string | false)[] {
  return [
    outcome.status === "partial" && PARTIAL_NOTE,
    "detail" in outcome && detailBlock(outcome.detail),
    ...(outcome.notes ?? []).map((note) => cut(note, DETAIL_LENGTH)),
  ];
}

function keptWork(landing: Landing): (string | false | undefined)[] {
  if (landing.kind !== "kept") return [];
  const { reason = "Its work so far was not pushed.", detail, patch } = landing;
  if (!patch) return [reason, detailBlock(detail)];

  const summary = patch.isWhole
    ? `The change, ${patch.text.includes(REDACTED) ? "with what looks like a secret replaced, so it may not apply" : "for <code>git apply</code>"}`
    : `The files that changed. The patch is too long to show; the operator's store keeps it for ${RETENTION_DAYS} days`;
  const block = codeBlock(patch.text, patch.isWhole ? "diff" : "");
  return [reason, detailBlock(detail), `<details><summary>${summary}</summary>\n\n${block}\n\n</details>`];
}

/** The end of a program's output is where it says what went wrong. */
export function detailBlock(detail = ""): string | false {
  const end = [...stripVTControlCharacters(detail).trim()].slice(-DETAIL_LENGTH).join("");
  return end !== "" && codeBlock(end);
}

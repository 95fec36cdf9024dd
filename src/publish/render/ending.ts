import type { CheckState } from "../../github/check-runs.ts";
import { hasLostTests } from "../../run/evidence.ts";
import {
  type Failure,
  hasFailedVerify,
  isComplete,
  type Outcome,
  whyNotVerified,
} from "../../run/outcome.ts";
import { isNotPushed, isPushed, type Patch, type PublishResult } from "../../run/publish-result.ts";
import type { EndedRun } from "../../run/run.ts";
import { RETENTION_DAYS } from "../../store/documents.ts";
import { codeBlock, cut, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { REDACTED } from "../../text/redactor.ts";
import { sanitize } from "../../text/sanitize.ts";
import { compose, DETAIL_LENGTH, detailBlock, folded, PARTIAL_NOTE, type Paragraph } from "./compose.ts";
import { describeEscalation } from "./escalation.ts";
import { asClaims, titleOf } from "./evidence.ts";
import { describeBlocked } from "./facts.ts";
import { type Byline, footer } from "./footer.ts";
import { planText } from "./plan.ts";
import { describeLeftOut, describePictures, describeVerification } from "./verification.ts";

/** A run that has ended, what became of its work, and sentences on what became of its edits to the pull request. */
export type Ending = { run: EndedRun; result: PublishResult; edits?: string[]; byline: Byline };

/** What was posted besides the status comment, by address. With `hasSummary`, the harness's last message is among it. */
export type Posted = { replies: string[]; review?: string; hasSummary: boolean };

const REPLY_LINKS = 20;
const NOT_PUSHED = "Its work so far was not pushed.";

/** The last state of the status comment. */
export function statusText(
  ending: Ending,
  { replies, review, hasSummary }: Posted,
  memory: string[],
): string {
  const { run, result, edits = [], byline } = ending;
  const { outcome } = run;
  const links = replies
    .slice(0, REPLY_LINKS)
    .map((url, index) => `[${replies.length > 1 ? index + 1 : "reply"}](${url})`);
  const plan = run.task.kind === "plan" && isComplete(outcome) && planText(run);
  const isTextElsewhere = hasSummary || (result.kind === "opened" && !outcome.description) || plan !== false;
  const isPlainAnswer =
    !isTextElsewhere &&
    run.task.kind === "respond_to_mention" &&
    outcome.status === "done" &&
    result.kind === "nothing";
  const showsVerification = hasEvidence(ending) && !isInDescription(ending);
  // Findings are not lost where no review can be posted, or GitHub refuses it.
  const unposted = review
    ? []
    : (outcome.findings ?? []).map(
        ({ file, line, title, body }) => `**${file}:${line ?? 1}** ${title}\n\n${body}`,
      );
  const text = outcome.hasWork ? asClaims(outcome.text) : outcome.text;

  return compose({
    before: [
      !(isPlainAnswer && outcome.text.trim()) && headline(ending, review),
      isInDescription(ending) && pointToDescription(outcome),
      ...explanation(outcome),
      links.length > 0 && `Answered in the review: ${links.join(", ")}.`,
      ...unpushedWork(ending),
      plan,
      plan !== false && `To carry it out, comment \`@${run.familiar} go\`. To change it, reply.`,
    ],
    text: [isTextElsewhere ? "" : text, ...unposted].join("\n\n"),
    after: [
      edits.join(" "),
      !showsVerification && !isInDescription(ending) && describeLeftOut(outcome),
      ...(showsVerification ? describeVerification(outcome, byline) : []),
      !showsVerification && !isInDescription(ending) && describeEscalation(outcome),
      !hasEvidence(ending) && describePictures(outcome, byline),
      ...describeBlocked(outcome),
      ...memory,
      footer(run, byline, isTextElsewhere || !outcome.text.trim() ? undefined : describeEffects(ending)),
    ],
  });
}

/** For the small print under a harness's text, which may claim anything. */
function describeEffects({ run, result, edits = [] }: Ending): string {
  const pushed = isPushed(result)
    ? `pushed ${result.head}${hasFailedVerify(run.outcome) ? ", which fails verification" : ""}`
    : result.kind === "nothing"
      ? "no files changed"
      : "nothing pushed";
  return edits.length > 0 || result.kind === "opened" ? pushed : `${pushed} · nothing else changed on GitHub`;
}

function hasEvidence({ run: { task, outcome }, result }: Ending): boolean {
  if (result.kind === "nothing") return task.kind === "verify" && outcome.status === "done";
  return (
    isPushed(result) ||
    outcome.secondOpinion !== undefined ||
    (outcome.verification?.kind ?? "no commands") !== "no commands"
  );
}

/** A familiar's own pull request has the evidence in its description. */
function isInDescription({ run: { inputs }, result }: Ending): boolean {
  return (
    result.kind === "opened" ||
    (result.kind === "pushed" && inputs?.target.kind === "pull_request" && inputs.target.isOwn === true)
  );
}

/** Bad news is not left to a link alone. */
function pointToDescription(outcome: Outcome): Paragraph {
  const isBad =
    hasFailedVerify(outcome) || whyNotVerified(outcome) !== undefined || hasLostTests(outcome.evidence);
  return isBad && `${titleOf(outcome)}. Its description says more.`;
}

/** The reply in a review thread. The harness's `text` is a claim, so the footer says what git and `verify` show. */
export function replyText(ending: Ending, text: string): string {
  const { run, result, edits = [], byline } = ending;
  return compose({
    before: [
      run.outcome.status === "partial" && PARTIAL_NOTE,
      isNotPushed(result) && `${result.reason ?? NOT_PUSHED}\n\nThe status comment has the change.`,
    ],
    text,
    after: [edits.join(" "), footer(run, byline, describeEffects(ending))],
  });
}

export function checkText(ending: Ending, { review }: Posted): CheckState {
  const { run, result, byline } = ending;
  const summary = [
    headline(ending, review),
    ...explanation(run.outcome),
    isNotPushed(result) && result.reason,
    ...(hasEvidence(ending) ? describeVerification(run.outcome, byline) : []),
  ];
  const [conclusion, title] = conclusionOf(ending);
  const buttons: CheckState["buttons"] = [result.kind === "held" ? "release" : "status", "retry", "help"];
  return { title, conclusion, buttons, summary: compose({ before: summary, text: "" }) };
}

function conclusionOf({ run: { outcome, task }, result }: Ending): [CheckState["conclusion"], string] {
  const { status, verification } = outcome;
  if (status === "failed") return ["failure", "Failed"];
  if (status === "cancelled") return ["cancelled", "Cancelled"];
  if (status === "question") return ["neutral", "Has a question"];
  if (isNotPushed(result) && !outcome.isReview)
    return ["neutral", result.kind === "held" ? "Held" : "Not published"];
  if (hasFailedVerify(outcome)) return ["failure", titleOf(outcome)];
  const isPassed = verification?.kind === "passed";
  if (
    whyNotVerified(outcome) ||
    hasLostTests(outcome.evidence) ||
    outcome.evidence?.uncompared ||
    (task.kind === "verify" && !isPassed)
  )
    return ["neutral", titleOf(outcome)];
  if (status === "partial") return ["neutral", "Partly done"];
  return ["success", isPassed ? titleOf(outcome) : "Done"];
}

function headline(
  { run: { outcome, task, inputs }, result, byline: { name } }: Ending,
  review: string | undefined,
): string {
  if (isPushed(result)) {
    const link = `[pull request #${result.pullRequest.number}](${result.pullRequest.url})`;
    const done =
      result.kind === "opened"
        ? `**${name} opened ${link}${result.base ? ` for ${inlineCode(result.base)}` : ""}.**`
        : `**${name} pushed ${result.head} to ${link}.**`;
    return "cause" in outcome ? `${done} ${safely(outcome.cause)}` : done;
  }
  if (outcome.status === "failed") return `**${name} failed.** ${safely(outcome.cause)}`;
  if (outcome.status === "cancelled") return `**${name}'s run was cancelled.** ${outcome.cause}`;
  if (outcome.status === "question")
    return `**${name} has a question.** Answer in a comment, and it goes on from here.`;
  if (review)
    return `**${name} posted [a review](${review}) with ${count(outcome.findings?.length ?? 0, "finding")}.**`;
  if (task.kind === "review") return `**${name} finished a review, but GitHub refused it.**`;
  if (outcome.isReview)
    return `**${name} finished a review with ${count(outcome.findings?.length ?? 0, "finding")}.**`;
  if (task.kind === "verify") return `**${name} checked ${inputs?.target.start}.**`;
  if (task.kind === "plan") return `**${name} has a plan.**`;
  if (result.kind === "nothing") return `**${name} finished without changing any files.**`;
  if (result.kind !== "held") return `**${name} made a change that was not published.**`;
  return result.needsApproval
    ? `**${name} made a change that is held for a maintainer.**`
    : `**${name} made a change that could not be published, and is held.**`;
}

function explanation(outcome: Outcome): Paragraph[] {
  return [
    outcome.status === "partial" && PARTIAL_NOTE,
    "cause" in outcome && describeDetail(outcome),
    ...(outcome.notes ?? []).map(safely),
  ];
}

function describeDetail({ detail, isLog }: Failure): Paragraph {
  if (!isLog) return detailBlock(detail);
  return (
    Boolean(detail?.trim()) && "People with write access can read the end of its output on the dashboard."
  );
}

/** Our own sentences are sanitized too, since they can quote a harness. */
function safely(sentence: string): string {
  return sanitize(cut(sentence, DETAIL_LENGTH));
}

function unpushedWork({ run, result, byline }: Ending): Paragraph[] {
  if (!isNotPushed(result)) return [];
  const { reason = NOT_PUSHED, detail, patch, excerpt } = result;
  const release =
    result.kind === "held" &&
    `To ${result.needsApproval ? "publish it" : "try again"}, comment \`@${run.familiar} release ${run.id}\`.`;
  return [
    reason,
    detailBlock(detail),
    excerpt && folded("What it does to those paths", codeBlock(excerpt, "diff")),
    patch && describePatch(patch, byline),
    release,
  ];
}

function describePatch({ text, isWhole }: Patch, { url }: Byline): string {
  const isAltered = text.includes(REDACTED) || /^Binary files .* differ$/m.test(text);
  const summary = isWhole
    ? `The change, ${isAltered ? "without what may be a secret, so it may not apply" : "for <code>git apply</code>"}`
    : `The files that changed. The patch is too long to show; ${url ? "the run's page has it" : "the operator's store keeps it"} for ${RETENTION_DAYS} days`;
  return folded(summary, codeBlock(text, isWhole ? "diff" : ""));
}

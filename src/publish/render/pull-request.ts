import { LIMITS } from "../../github/writes.ts";
import { issueNumberOf, subjectOf } from "../../run/origin.ts";
import type { EndedRun } from "../../run/run.ts";
import { cut } from "../../text/markdown.ts";
import { sanitizePlain, withoutClosing } from "../../text/sanitize.ts";
import { withoutDirectives } from "./commit.ts";
import { compose, PARTIAL_NOTE } from "./compose.ts";
import { type Byline, footer } from "./footer.ts";
import { describeVerification } from "./verification.ts";

export function pullRequestText(
  run: EndedRun,
  byline: Byline,
  head: string,
): { title: string; body: string } {
  const { actor, outcome, releasedBy } = run;
  const subject = subjectOf(run);
  const issue = issueNumberOf(run);
  const title = withoutDirectives(
    sanitizePlain((outcome.title ?? subject.title).replace(/\s+/g, " "), issue),
  ).trim();
  // Commands and their output are shown as code, but a squashed commit can take this body as its message.
  const verification = describeVerification(outcome).map(
    (paragraph) => paragraph && withoutDirectives(withoutClosing(paragraph)),
  );
  const credit = `requested by ${actor}${releasedBy ? `, released by ${releasedBy.name}` : ""}`;

  return {
    title: cut(title || `Issue ${subject.number}`, LIMITS.title - 1),
    body: compose({
      before: [
        issue !== undefined && `Closes #${issue}`,
        outcome.status === "partial" && PARTIAL_NOTE,
        outcome.status === "failed" && outcome.cause,
      ],
      text: withoutDirectives(outcome.text),
      own: issue,
      after: [
        "---",
        ...verification,
        outcome.verification &&
          `Checked on ${head}. Each later run gives its own result, in a comment and a check.`,
        footer(run, byline, credit),
      ],
    }),
  };
}

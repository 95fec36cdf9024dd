import { LIMITS } from "../../github/writes.ts";
import type { FinishedRun } from "../../run/run.ts";
import { cut } from "../../text/markdown.ts";
import { sanitizePlain, withoutClosing } from "../../text/sanitize.ts";
import { withoutDirectives } from "./commit.ts";
import { compose, PARTIAL_NOTE } from "./compose.ts";
import { footer, type Voice } from "./footer.ts";
import { describeVerification } from "./verification.ts";

export function pullRequestText(
  run: FinishedRun,
  voice: Voice,
  head: string,
): { title: string; body: string } {
  const { thread, actor, outcome, releasedBy } = run;
  const credit = `requested by ${actor}${releasedBy ? `, released by ${releasedBy.name}` : ""}`;
  return {
    title: cut(
      withoutDirectives(
        sanitizePlain((outcome.title ?? thread.title).replace(/\s+/g, " "), thread.number),
      ).trim() || `Issue ${thread.number}`,
      LIMITS.title - 1,
    ),
    body: compose({
      before: [
        `Closes #${thread.number}`,
        outcome.status === "partial" && PARTIAL_NOTE,
        outcome.status === "failed" && outcome.cause,
      ],
      text: withoutDirectives(outcome.text),
      own: thread.number,
      // Commands and their output are shown as code, but a squashed commit can take this body as its message.
      after: [
        "---",
        ...describeVerification(outcome).map(
          (paragraph) => paragraph && withoutDirectives(withoutClosing(paragraph)),
        ),
        outcome.verification &&
          `That is as of ${head}. Each later run gives its own result, in a comment and a check.`,
        footer(run, voice, credit),
      ],
    }),
  };
}

/** The one issue that a run's text may close. */
export function ownIssueOf({ thread }: FinishedRun): number | undefined {
  return thread.kind === "issue" ? thread.number : undefined;
}

import type { AttemptEnding, Outcome } from "../../run/outcome.ts";
import { cut } from "../../text/markdown.ts";
import { sanitize } from "../../text/sanitize.ts";

const ENDINGS: Record<AttemptEnding, string> = {
  done: "did the task",
  "removes tests": "made a change that removes tests",
  "fails verify": "made a change that fails the checks",
  "not checked": "made a change that was not checked",
  "no change": "changed nothing",
  question: "asked a question",
  failed: "did not finish",
};

/** Whose work is shown, and what became of the others' attempts. */
export function describeEscalation({ escalation, status, hasWork }: Outcome): string | undefined {
  if (!escalation) return undefined;
  const { attempts, chosen } = escalation;
  const others = attempts.flatMap(({ name, ending, cause }, index) => {
    if (index === chosen) return [];
    const when = index < chosen ? "tried before" : "tried afterwards";
    return `${name} ${when}, and ${ENDINGS[ending]}.${cause ? ` ${cut(cause, 300)}` : ""}`;
  });
  const verb = status === "failed" ? "Tried" : hasWork ? "Written" : "Answered";
  return sanitize(`**${verb} by ${attempts[chosen]?.name}.** ${others.join(" ")}`);
}

import { inlineCode } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import type { EditResult } from "./verdicts.ts";

/** What happened, for a thread or a terminal. It names keys and ids, and never an entry's text. */
export function describeEdit(verdict: EditResult): string {
  if (verdict.kind === "refused") return verdict.reason;
  if (verdict.kind === "allowed") {
    const rest = verdict.stillDeniedBy
      ? `It is still denied by ${inlineCode(verdict.stillDeniedBy)}.`
      : "It can be written again.";
    return `Lifted the denial of ${inlineCode(verdict.key)}. ${rest}`;
  }
  if (verdict.kind === "forgotten") {
    const { key, erased, keptBelow } = verdict;
    return [
      erased > 0
        ? `Forgot ${inlineCode(key)}, and erased ${count(erased, "entry", "entries")}.`
        : `Nothing was stored as ${inlineCode(key)}.`,
      "It is denied until it is allowed again.",
      ...(keptBelow > 0
        ? [
            `To forget the ${count(keptBelow, "entry", "entries")} under it too, name ${inlineCode(`${key}/`)}.`,
          ]
        : []),
    ].join(" ");
  }

  const entry = `${inlineCode(verdict.entry.key)} (${verdict.entry.id})`;
  return {
    approved: `Remembered ${entry}${"replaced" in verdict && verdict.replaced ? `, in place of ${verdict.replaced}` : ""}.`,
    pending: `${entry} is waiting for approval.`,
    duplicate: `That text is already ${verdict.entry.approved ? "remembered" : "waiting for approval"}, as ${entry}.`,
    rejected: `Rejected ${entry}, and erased its text.`,
  }[verdict.kind];
}

import type { EndedRun } from "../../run/run.ts";
import { fitMarkdown } from "../../text/markdown.ts";
import { sanitize } from "../../text/sanitize.ts";
import { withFileLinks } from "./file-links.ts";

/** Short enough for a later run's context to quote the plan whole. */
const PLAN_LENGTH = 18_000;

/** A plan as its status comment shows it. */
export function planText(run: EndedRun): string {
  const text = withFileLinks(run).outcome.text.replace(/\r\n?/g, "\n").trim();
  return fitMarkdown(text, PLAN_LENGTH, (kept) => sanitize(kept));
}

import { type Outcome, successorOf } from "../../run/outcome.ts";
import { isActive, type Run } from "../../run/run.ts";
import { describeDuration, describeUsage } from "./facts.ts";

/** How a run signs what it writes: with its familiar's name, and a link to its page on the dashboard. */
export type Byline = { name: string; url?: string };

/** The small print. Once a run has ended, it has what was measured. */
export function footer(run: Run, { name, url }: Byline, note?: string): string {
  const outcome: Partial<Outcome> = isActive(run) ? {} : run.outcome;
  const { durationMs, usage } = outcome;
  const author = successorOf(outcome) ?? run.inputs;
  const measured =
    durationMs === undefined ? [] : [author?.harness, author?.model, describeDuration(durationMs)];
  const link = url ? `[run ${run.id}](${url})` : `run ${run.id}`;
  return `<sub>${[name, note, ...measured, describeUsage(usage), link].filter(Boolean).join(" · ")}</sub>`;
}

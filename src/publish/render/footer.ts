import type { Run } from "../../run/run.ts";
import { describeDuration, describeUsage } from "./facts.ts";

/** How a run presents itself: its familiar's name, and its page on the dashboard. */
export type Voice = { name: string; url?: string };

/** The small print. Once a run has ended, it has what was measured. */
export function footer(run: Run, { name, url }: Voice, note?: string): string {
  const { durationMs, usage } = "outcome" in run ? run.outcome : { durationMs: undefined, usage: undefined };
  const measured = durationMs === undefined ? [] : [run.harness, run.model, describeDuration(durationMs)];
  const parts = [
    name,
    note,
    ...measured,
    describeUsage(usage),
    url ? `[run ${run.id}](${url})` : `run ${run.id}`,
  ];
  return `<sub>${parts.filter(Boolean).join(" · ")}</sub>`;
}

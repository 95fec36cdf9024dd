// What `familiard eval` prints.

import type { Attempt } from "../eval/attempts.ts";
import type { Report } from "../eval/report.ts";
import { DROP_REASONS, type Dropped, type Task } from "../eval/task.ts";
import {
  ABOUT_ESCALATION,
  COLUMNS,
  cellsOf,
  describeChain,
  describeComparison,
  describeDropped,
  describeUncounted,
} from "../eval/wording.ts";
import { describeDuration, describeUsage } from "../publish/render/facts.ts";
import { cut } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { table } from "./output.ts";

export function describeChecked(result: Task | Dropped): string {
  if (!("reason" in result)) return `${result.id}: ${cut(result.text.split("\n")[0] ?? "", 70)}`;
  return `${result.id} is dropped: ${DROP_REASONS[result.reason]}${result.detail ? `: ${cut(result.detail, 200)}` : ""}`;
}

export function describeAttempt(attempt: Attempt): string {
  const { task, familiar, status, reason } = attempt;
  const { usage, durationMs } =
    "checkpoint" in attempt ? attempt.checkpoint.outcome : { usage: undefined, durationMs: undefined };
  const facts = [durationMs && describeDuration(durationMs), describeUsage(usage)].filter(Boolean).join(", ");
  return `${familiar} on ${task}: ${status}${facts && ` (${facts})`}.${reason ? ` ${cut(reason, 200)}` : ""}`;
}

export function describeFound({ tasks, dropped }: { tasks: unknown[]; dropped: Dropped[] }): string {
  const opening = `Found ${count(tasks.length, "task")}${dropped.length > 0 ? `, and dropped ${count(dropped.length, "change")}:` : "."}`;
  return [opening, ...describeDropped(dropped).map((line) => `  ${line}`)].join("\n");
}

export function describeReport(report: Report, page: string): string {
  const { familiars, comparisons, escalations, notes } = report;
  const escalated = table([
    ["With escalation", "Escalated", ...COLUMNS],
    ...escalations.map((row) => [describeChain(row), String(row.escalated), ...cellsOf(row)]),
  ]);
  return [
    describeFound(report),
    table([["Familiar", ...COLUMNS], ...familiars.map((row) => [row.id, ...cellsOf(row)])]),
    comparisons.map(describeComparison).join("\n"),
    escalations.length > 0 && `${escalated}\n${ABOUT_ESCALATION}`,
    describeUncounted(report).join("\n"),
    notes.join("\n"),
    `The plot, and each attempt's diff: ${page}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

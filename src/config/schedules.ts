// The policy's `schedules`: their schema, and when each fires.

import { CronExpressionParser } from "cron-parser";
import { z } from "zod";

const MAX_SCHEDULES = 20;
const CRON_HINT = 'expected minute, hour, day, month and weekday, such as "30 6 * * 1"';

const timezone = z.string().refine((name) => {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone: name })) && !/^[+-]/.test(name);
  } catch {
    return false;
  }
}, "expected a time zone such as Europe/Berlin");

/** Why a cron expression cannot be used, if there is a reason. */
function cronProblem(cron: string, mayBeFrequent: boolean): string | undefined {
  // The parser would fill in missing fields, and take H for a new random value each time.
  const isComplete = /^@\w+$/.test(cron) || [5, 6].includes(cron.split(/\s+/).length);
  if (!isComplete || /\bH\b/.test(cron)) return CRON_HINT;
  try {
    const expression = CronExpressionParser.parse(cron);
    expression.next();
    const { second, minute } = expression.fields;
    const isHourly = second.values.length === 1 && minute.values.length === 1;
    return isHourly || mayBeFrequent
      ? undefined
      : "may fire at most once an hour, so give one number for the minute";
  } catch (error) {
    return `${CRON_HINT} (${error instanceof Error ? error.message : error})`;
  }
}

/** With `mayBeFrequent`, which is only for the operator's file, a schedule can fire more than once an hour. */
export function schedulesSchema({ mayBeFrequent }: { mayBeFrequent: boolean }) {
  const cron = z
    .string(CRON_HINT)
    .trim()
    .max(200)
    .superRefine((text, context) => {
      const message = cronProblem(text, mayBeFrequent);
      if (message) context.addIssue({ code: "custom", message });
    });
  const schedule = z
    .strictObject({
      cron: cron.describe("When it fires."),
      task: z.string().trim().min(1, "must not be empty").max(50_000).describe("What the familiar is to do."),
      familiar: z.string().describe("By default the first."),
      timezone: timezone.describe("By default UTC."),
      enabled: z.boolean().describe("With false, it needs no cron and no task."),
    })
    .partial()
    .refine(({ cron, task, enabled }) => enabled === false || (cron && task), "needs cron and task");
  return z
    .record(z.string().regex(/^[\w-]{1,40}$/), schedule)
    .refine((all) => Object.keys(all).length <= MAX_SCHEDULES, `may have at most ${MAX_SCHEDULES} schedules`)
    .describe("Tasks that start by themselves, by name.");
}

export type ScheduleEntry = z.output<ReturnType<typeof schedulesSchema>>[string];

export type Schedule = { name: string; cron: string; timezone: string; task: string; familiar?: string };

export function enabledSchedules(entries: Record<string, ScheduleEntry>): Schedule[] {
  return Object.entries(entries).flatMap(
    ([name, { cron, task, familiar, timezone = "UTC", enabled = true }]) =>
      enabled && cron && task ? { name, cron, timezone, task, familiar } : [],
  );
}

export function nextFiring({ cron, timezone }: Schedule): Date {
  return CronExpressionParser.parse(cron, { tz: timezone }).next().toDate();
}

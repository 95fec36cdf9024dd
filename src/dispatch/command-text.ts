import type { Familiar } from "../config/config.ts";
import { isSettled, type Run } from "../run/run.ts";
import { TASKS } from "../run/task.ts";

const RUNS_LISTED = 10;

const COMMANDS = [
  ["fix …", "Opens a pull request for an issue, or commits to this one"],
  ["plan …", "Answers with a plan, and changes nothing"],
  ["go", "Carries that plan out"],
  ["review", "Reviews a pull request"],
  ["verify", "Runs a pull request's tests, and says what they show. It uses no model"],
  ["status", "Lists its runs here"],
  ["cancel", "Stops what is running or waiting here"],
  ["retry", "Runs the last request again"],
  ["release", "Publishes a change that is held"],
  ["memory", "Shows what it remembers"],
  ["remember: TEXT", "Teaches it something"],
  [
    "approve KEY",
    "Accepts what it proposed to remember. There are also `reject`, `confirm`, `forget` and `allow`",
  ],
];

const STATES: Record<Run["state"], string> = {
  queued: "Waiting",
  running: "Working",
  publishing: "Publishing",
  held: "Held, until a maintainer releases it",
  question: "Asked a question",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

export function describeCommands({ id, displayName }: Familiar): string {
  const rows = COMMANDS.map(([command, effect]) => `| \`@${id} ${command}\` | ${effect} |`);
  return [
    `Mention ${displayName} with any question, or use one of these.\n`,
    "| Comment | Effect |",
    "| --- | --- |",
    ...rows,
  ].join("\n");
}

export function describeRuns({ displayName }: Familiar, runs: Run[]): string {
  if (runs.length === 0) return `${displayName} has had no run here.`;
  const rows = runs
    .slice(-RUNS_LISTED)
    .map((run) => `| \`${run.id}\` | ${TASKS[run.task.kind].title} | ${run.actor} | ${STATES[run.state]} |`);
  const underWay = runs.filter((run) => !isSettled(run)).length;
  const headline =
    underWay === 0 ? `${displayName} is idle here.` : `${displayName} has ${underWay} under way here.`;
  return [`${headline}\n`, "| Run | Task | Asked by | State |", "| --- | --- | --- | --- |", ...rows].join(
    "\n",
  );
}

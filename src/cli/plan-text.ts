import { describeCounts } from "../publish/render/facts.ts";
import type { PlanReport } from "../run/plan-report.ts";
import { cut } from "../text/markdown.ts";
import { table } from "./output.ts";

/** A plan as paragraphs for a terminal. */
export function describePlan({ commit, jobs, notRun, notes }: PlanReport): string {
  const ofJobs = jobs.map(
    ({ name, source, toolchains, services, setup, checks, result, reason, seconds, tests }) => {
      const rows = [
        ["from", source],
        ["with", [...toolchains, ...services].join(", ")],
        ...listed("setup", setup),
        ...listed("checks", checks),
        ["result", result ? `${result}, in ${seconds} s` : ""],
        ["tests", tests ? describeCounts(tests) : ""],
        ["", reason ?? ""],
      ];
      return `${name}\n${table(rows.filter(([, value]) => value).map((row) => ["", ...row]))}`;
    },
  );
  const heading = commit
    ? `Work is checked by these jobs. The results are of ${commit.slice(0, 7)}.`
    : "Work is checked by these jobs, as far as they can run here.";
  return [
    jobs.length > 0 ? heading : "`auto` found no job to check work with.",
    ...ofJobs,
    ...(notRun.length > 0
      ? [`Not run here:\n${table(notRun.map(({ name, reason }) => ["", name, reason]))}`]
      : []),
    ...notes,
  ].join("\n\n");
}

function listed(label: string, commands: string[]): string[][] {
  return commands.map((command, index) => [index === 0 ? label : "", cut(command, 150)]);
}

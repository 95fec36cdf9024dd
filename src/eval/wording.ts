// The report in words, for the terminal and the page alike.

import { describeCost, describeDuration } from "../publish/render/facts.ts";
import { count } from "../text/plain.ts";
import type { Figures, Report } from "./report.ts";
import { DROP_REASONS, type Dropped } from "./task.ts";

export const COLUMNS = ["Solved", "95% interval", "Cost", "Per solved", "Median time"];

export const ABOUT_ESCALATION =
  "Worked out from the same attempts, with what familiard itself sees: no work, or work that fails its checks. A real successor is also told what failed.";

export const percent = (share: number) => `${Math.round(100 * share)}%`;

export function cellsOf({
  solved,
  attempted,
  interval,
  cost,
  cost_per_solved,
  median_seconds,
}: Figures): string[] {
  if (attempted === 0) return ["0 of 0", "-", "-", "-", "-"];
  return [
    `${solved} of ${attempted} (${percent(solved / attempted)})`,
    interval.map(percent).join(" to "),
    cost === null ? "unpriced" : describeCost(cost),
    cost_per_solved === null ? "-" : describeCost(cost_per_solved),
    describeDuration(1000 * (median_seconds ?? 0)),
  ];
}

export function describeChain({ chain }: Report["escalations"][number]): string {
  return chain.join(" → ");
}

export function describeComparison(comparison: Report["comparisons"][number]): string {
  const { first, second, tasks, only_first, only_second, p, could_be_chance } = comparison;
  if (only_first + only_second === 0)
    return `${first} and ${second} did alike on each of ${count(tasks, "task")}.`;
  const [ahead, behind] = only_first >= only_second ? [first, second] : [second, first];
  const [more, fewer] = [Math.max(only_first, only_second), Math.min(only_first, only_second)];
  const verdict = could_be_chance ? "That could be chance" : "That is unlikely to be chance";
  return `Of ${count(tasks, "task")}, ${ahead} solved ${more} that ${behind} did not, and ${behind} ${fewer} that ${ahead} did not. ${verdict} (p ${p < 0.001 ? "< 0.001" : `= ${Number(p.toPrecision(2))}`}).`;
}

/** A line for each reason, the commonest first, with an example. */
export function describeDropped(dropped: Dropped[]): string[] {
  const groups = Object.entries(DROP_REASONS).map(([reason, words]) => ({
    words,
    own: dropped.filter((each) => each.reason === reason),
  }));
  return groups
    .sort((a, b) => b.own.length - a.own.length)
    .flatMap(({ words, own: [first], own }) =>
      first ? `${own.length}: ${words}${first.detail ? ` (${first.id}: ${first.detail})` : ""}` : [],
    );
}

/** What is missing from the figures, for each familiar. */
export function describeUncounted({ familiars, attempts, spent }: Report): string[] {
  const causes = {
    outage: "its provider failed",
    error: "it could not be run",
    "over budget": "the budget ran out",
  };
  const missing = familiars.flatMap(({ id, not_counted }) => {
    const own = attempts.filter(({ familiar }) => familiar === id);
    const lines = Object.entries(causes).flatMap(([status, cause]) => {
      const some = own.filter((attempt) => attempt.status === status);
      const example = status === "over budget" ? "" : ` ${some[0]?.reason}`;
      return some.length > 0 ? `On ${some.length}, ${cause}.${example}` : [];
    });
    return not_counted > 0
      ? [`Not counted for ${id}: ${count(not_counted, "task")}.`, ...lines].join(" ")
      : [];
  });
  const counted = familiars.reduce((sum, { cost }) => sum + (cost ?? 0), 0);
  const total = `With the attempts that were cut off or not counted, ${describeCost(spent)} was spent.`;
  return spent - counted >= 0.005 ? [...missing, total] : missing;
}

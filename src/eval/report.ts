// Sums attempts up. `--json` prints the report as it is.

import type { Familiar } from "../config/config.ts";
import type { Policy } from "../config/policy.ts";
import { shareOfLimits } from "../gateway/budget.ts";
import { isEarlierBetter, needsEscalation } from "../run/escalation.ts";
import type { Outcome } from "../run/outcome.ts";
import type { Attempt, Graded } from "./attempts.ts";
import type { Found } from "./finding.ts";
import { areSignificant, chanceOf, intervalOf, median } from "./statistics.ts";

export type Report = ReturnType<typeof reportOf>;
export type Figures = ReturnType<typeof figuresOf>;

/** How one task went, for one familiar or for a chain of them. `outcomes` are those that were paid for. */
type Result = { isSolved: boolean; outcomes: Outcome[] };

/** By task. */
type Grades = Map<string, Graded>;

type Input = Pick<Found, "tasks" | "dropped"> & {
  familiars: Familiar[];
  attempts: Attempt[];
  notes: string[];
  /** With the attempts that do not count. */
  spent: number;
  policy: Policy;
};

export function reportOf({ tasks, dropped, familiars, attempts, notes, spent, policy }: Input) {
  const grades = new Map(familiars.map(({ id }): [string, Grades] => [id, new Map()]));
  for (const attempt of attempts)
    if ("checkpoint" in attempt) grades.get(attempt.familiar)?.set(attempt.task, attempt);
  const gradesOf = (id: string): Grades => grades.get(id) ?? new Map();

  const rows = familiars.map(({ id, harness, model }) => ({
    ...{ id, harness: harness.driver, model: model?.id ?? null },
    ...figuresOf(resultsOf([gradesOf(id)], policy)),
    not_counted: tasks.length - gradesOf(id).size,
  }));
  const pairs = rows.flatMap((first, index) =>
    rows.slice(index + 1).map((second) => [first, second] as const),
  );

  return {
    tasks: tasks.map(({ id, base, text, failToPass, passToPass, isByExitCode }) => ({
      ...{ instance_id: id, base_commit: base, problem_statement: text },
      ...{ FAIL_TO_PASS: failToPass, pass_to_pass_count: passToPass.length, by_exit_code: isByExitCode },
    })),
    dropped,
    familiars: rows,
    comparisons: compare(
      pairs.map(([first, second]) => [first.id, second.id]),
      gradesOf,
    ),
    escalations: chainsOf(familiars, pairs).flatMap((chain) => {
      const results = resultsOf(chain.map(gradesOf), policy);
      const escalated = results.filter(({ outcomes }) => outcomes.length > 1).length;
      return results.length > 0 ? { chain, escalated, ...figuresOf(results) } : [];
    }),
    attempts: attempts.map((attempt) => {
      const { task, familiar, status, reason = null } = attempt;
      const outcomes = "checkpoint" in attempt ? [attempt.checkpoint.outcome] : [];
      const diff = "diff" in attempt ? attempt.diff : "";
      return { task, familiar, status, reason, cost: costOf(outcomes), seconds: secondsOf(outcomes), diff };
    }),
    spent,
    notes,
  };
}

/** What a chain of familiars would have published, on the tasks that all of them were graded on. It never looks at the real tests to choose. */
function resultsOf(chain: Grades[], policy: Policy): Result[] {
  const follow = (
    [first, ...rest]: [Graded, ...Graded[]],
    spent: Outcome[] = [],
  ): { chosen: Graded; outcomes: Outcome[] } => {
    const { outcome } = first.checkpoint;
    const outcomes = [...spent, outcome];
    const shareUsed = (all: Outcome[]) =>
      shareOfLimits(
        all.map(({ usage }) => usage),
        policy,
      );
    const [next, ...later] = rest;
    if (!next || !needsEscalation(first.checkpoint, "make_change") || shareUsed(outcomes) >= 1)
      return { chosen: first, outcomes };
    // They share the run's limits, so this one would have been stopped.
    const withNext = [...outcomes, next.checkpoint.outcome];
    if (shareUsed(withNext) > 1) return { chosen: first, outcomes: withNext };
    const taken = follow([next, ...later], outcomes);
    return isEarlierBetter(outcome, taken.chosen.checkpoint.outcome) ? { ...taken, chosen: first } : taken;
  };
  const [own, ...others] = chain;
  return [...(own ?? [])].flatMap(([task, first]) => {
    const rest = others.flatMap((grades) => grades.get(task) ?? []);
    if (rest.length < others.length) return [];
    const { chosen, outcomes } = follow([first, ...rest]);
    return { isSolved: chosen.status === "solved", outcomes };
  });
}

function figuresOf(results: Result[]) {
  const solved = results.filter(({ isSolved }) => isSolved).length;
  const all = results.flatMap(({ outcomes }) => outcomes);
  const cost = costOf(all);
  return {
    solved,
    attempted: results.length,
    interval: intervalOf(solved, results.length),
    cost,
    cost_per_solved: cost === null || solved === 0 ? null : cost / solved,
    tokens: all.reduce((sum, { usage }) => sum + (usage?.tokens ?? 0), 0),
    median_seconds: median(results.map(({ outcomes }) => secondsOf(outcomes))),
  };
}

/** `null` if a model with no price was used. */
function costOf(outcomes: Outcome[]): number | null {
  const used = outcomes.flatMap(({ usage }) => (usage?.tokens ? usage : []));
  return used.some(({ cost }) => cost === undefined)
    ? null
    : used.reduce((sum, { cost = 0 }) => sum + cost, 0);
}

function secondsOf(outcomes: Outcome[]): number {
  return outcomes.reduce((sum, { durationMs = 0 }) => sum + durationMs, 0) / 1000;
}

function compare(pairs: [string, string][], gradesOf: (id: string) => Grades) {
  const counted = pairs.flatMap(([first, second]) => {
    const common = [...gradesOf(first).keys()].filter((task) => gradesOf(second).has(task));
    const solves = (id: string, task: string) => gradesOf(id).get(task)?.status === "solved";
    const only = (id: string, other: string) =>
      common.filter((task) => solves(id, task) && !solves(other, task)).length;
    const [only_first, only_second] = [only(first, second), only(second, first)];
    const p = chanceOf(only_first, only_second);
    return common.length > 0 ? { first, second, tasks: common.length, only_first, only_second, p } : [];
  });
  const significant = areSignificant(counted.map(({ p }) => p));
  return counted.map((comparison, index) => ({ ...comparison, could_be_chance: !significant[index] }));
}

type Row = Figures & { id: string };

/** The chains that `escalate_to` makes, and each familiar with each dearer one. */
function chainsOf(familiars: Familiar[], pairs: (readonly [Row, Row])[]): string[][] {
  const chainFrom = (id: string | undefined): string[] => {
    const familiar = familiars.find((each) => each.id === id);
    return familiar ? [familiar.id, ...chainFrom(familiar.escalateTo)] : [];
  };
  const byPrice = pairs.flatMap(([first, second]) => {
    // A model with no price is most often one that runs for free.
    const difference = (first.cost ?? 0) / first.attempted - (second.cost ?? 0) / second.attempted;
    if (!difference) return [];
    return [difference < 0 ? [first.id, second.id] : [second.id, first.id]];
  });
  const chains = [...familiars.map(({ id }) => chainFrom(id)).filter(({ length }) => length > 1), ...byPrice];
  return [...new Map(chains.map((chain) => [chain.join(), chain])).values()];
}

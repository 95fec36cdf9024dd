// What `familiard eval` may spend, and whether the person agrees.

import { createInterface } from "node:readline";
import type { Familiar } from "../config/config.ts";
import type { Policy } from "../config/policy.ts";
import { describeCost } from "../publish/render/facts.ts";
import { count, formatNumber } from "../text/plain.ts";
import { withReviewer } from "./eval-familiars.ts";
import type { LocalContext } from "./local-context.ts";

/** Dollars for each attempt, where neither `--budget` nor `limits.cost_per_run` says otherwise. */
const DEFAULT_PER_ATTEMPT = 3;

/** Returns those that use a model with no price, if only as their reviewer's. */
export async function findUnpriced(
  familiars: Familiar[],
  local: LocalContext,
  budget?: number,
): Promise<Familiar[]> {
  const unpriced: Familiar[] = [];
  for (const familiar of familiars) {
    const harnesses = await Promise.all(withReviewer(familiar, local).map((each) => local.findHarness(each)));
    const lacking = harnesses.find(({ model }) => model && !model.costOf)?.model;
    if (lacking && budget !== undefined)
      throw new Error(
        `--budget cannot hold, since ${lacking.name} is not in the price list. Give its provider \`prices\` in familiard.yml.`,
      );
    if (lacking) unpriced.push(familiar);
  }
  return unpriced;
}

export function defaultBudget(attempts: number, policy: Policy): number {
  return attempts * (policy["limits.cost_per_run"] ?? DEFAULT_PER_ATTEMPT);
}

type Plan = {
  pending: number;
  done: number;
  budget: number;
  paid: number;
  unpriced: Familiar[];
  policy: Policy;
};

export function describePlan({ pending, done, budget, paid, unpriced, policy }: Plan): string {
  const earlier = [
    done > 0 && ` Already done: ${formatNumber(done)}.`,
    paid > 0 && ` Already spent: ${describeCost(paid)}.`,
  ];
  return [
    [`${count(pending, "attempt")} to make.`, ...earlier].filter(Boolean).join(""),
    budget > paid &&
      `That may cost up to ${describeCost(budget - paid)}, plus the requests that are under way at that point. --budget sets the total.`,
    ...unpriced.map(
      ({ id }) =>
        `The cost of ${id} is not known, since its model has no price. Each of its attempts may use ${formatNumber(policy["limits.tokens"])} tokens.`,
    ),
  ]
    .filter(Boolean)
    .join("\n");
}

/** The end of the input is a no, and so is Ctrl-C. */
export async function confirm(signal: AbortSignal): Promise<boolean> {
  process.stderr.write("Go on? [y/N] ");
  for await (const line of createInterface({ input: process.stdin, terminal: false, signal }))
    return /^y(es)?$/i.test(line.trim());
  process.stderr.write("\n");
  return false;
}

import { EventEmitter, once } from "node:events";
import type { Policy } from "../config/policy.ts";
import type { Prices } from "../config/schema.ts";
import type { Tokens, Usage } from "../run/outcome.ts";

/** A run was stopped by one of its limits. */
export class LimitReached extends Error {}

export type BudgetOptions = {
  policy: Pick<Policy, `limits.${"requests" | "tokens" | "cost_per_run" | "cost_per_month"}`>;
  prices?: Prices;
  /** What earlier starts of the same run have used. */
  spent?: Usage;
  /** Books a request's usage, if any, and gives the installation's cost so far this month. */
  record?(usage?: Usage): Promise<number>;
};

/** A request under way is taken to use this much for its answer, or more if it asks for more. */
const LEAST_RESERVED = 32_000;

const NOTHING: Usage = {
  requests: 0,
  input: 0,
  output: 0,
  cacheRead: 0,
  cacheWrite: 0,
  tokens: 0,
  isEstimate: false,
};

/** What one run may spend. A request waits while those under way could use up the rest, so only one can pass a limit. */
export class Budget {
  readonly #terms: BudgetOptions;
  readonly #stop = new AbortController();
  readonly #settled = new EventEmitter().setMaxListeners(0);
  readonly #reserved = new Set<Usage>();
  #usage: Usage;

  constructor(terms: BudgetOptions) {
    this.#terms = terms;
    this.#usage = terms.spent ?? NOTHING;
  }

  get usage(): Usage {
    return this.#usage;
  }

  /** Aborts with `LimitReached` when a request is refused. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Lets one request go, or throws `LimitReached`. The function that it returns must be told what that used. */
  async admit(most: { input: number; output: number }, signal: AbortSignal) {
    for (;;) {
      const month =
        this.#terms.policy["limits.cost_per_month"] === null ? 0 : ((await this.#terms.record?.()) ?? 0);
      const reached = this.#limitAt([], month);
      if (reached) this.#stop.abort(new LimitReached(reached));
      this.#stop.signal.throwIfAborted();
      if (!this.#limitAt([...this.#reserved], month)) break;
      await once(this.#settled, "settled", { signal });
    }

    const reservation = this.#priced({ ...NOTHING, ...most, output: Math.max(most.output, LEAST_RESERVED) });
    this.#reserved.add(reservation);
    return async (tokens: Tokens & { isEstimate: boolean } = NOTHING) => {
      const used = this.#priced(tokens);
      await this.#terms.record?.(used).catch(() => {});
      this.#usage = sum([this.#usage, used]);
      this.#reserved.delete(reservation);
      this.#settled.emit("settled");
    };
  }

  /** Waits until every request has been charged. */
  async drained(): Promise<void> {
    while (this.#reserved.size > 0) await once(this.#settled, "settled");
  }

  #limitAt(underWay: Usage[], month: number): string | undefined {
    const { requests, tokens, cost = 0 } = sum([this.#usage, ...underWay]);
    const figures = [
      ["limits.requests", requests, "requests to the model"],
      ["limits.tokens", tokens, "tokens"],
      ["limits.cost_per_run", cost, "in cost"],
      ["limits.cost_per_month", month + (sum(underWay).cost ?? 0), "in cost for this month"],
    ] as const;
    for (const [key, figure, what] of figures) {
      const limit = this.#terms.policy[key];
      if (limit !== null && figure >= limit)
        return `The run was stopped at its limit of ${limit.toLocaleString("en")} ${what}. It is \`${key}\` in the policy.`;
    }
    return undefined;
  }

  #priced({ input, output, cacheRead, cacheWrite, isEstimate }: Tokens & { isEstimate: boolean }): Usage {
    const { prices } = this.#terms;
    const perMillion =
      prices &&
      input * prices.input +
        output * prices.output +
        cacheRead * (prices.cache_read ?? prices.input / 10) +
        cacheWrite * (prices.cache_write ?? prices.input);
    const tokens = input + output + cacheWrite + Math.ceil(cacheRead / 10);
    return {
      requests: 1,
      input,
      output,
      cacheRead,
      cacheWrite,
      tokens,
      isEstimate,
      cost: perMillion && perMillion / 1e6,
    };
  }
}

function sum(all: Usage[]): Usage {
  const total = (kind: Exclude<keyof Usage, "isEstimate">) =>
    all.reduce((sum, usage) => sum + (usage[kind] ?? 0), 0);
  return {
    requests: total("requests"),
    input: total("input"),
    output: total("output"),
    cacheRead: total("cacheRead"),
    cacheWrite: total("cacheWrite"),
    tokens: total("tokens"),
    cost: all.some(({ cost }) => cost !== undefined) ? total("cost") : undefined,
    isEstimate: all.some(({ isEstimate }) => isEstimate),
  };
}

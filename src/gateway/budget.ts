import { EventEmitter, once } from "node:events";
import type { Policy } from "../config/policy.ts";
import type { Usage } from "../run/outcome.ts";
import { formatNumber } from "../text/plain.ts";
import type { Charge, ModelFacts } from "./prices.ts";

/** A run was stopped by one of its limits, or by its provider's. `detail` is in the provider's words. */
export class LimitReached extends Error {
  readonly detail?: string;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail;
  }
}

export type BudgetOptions = {
  policy: Pick<Policy, `limits.${"requests" | "tokens" | "cost_per_run" | "cost_per_month"}`>;
  costOf?: ModelFacts["costOf"];
  /** The usage of earlier starts of the same run. */
  spent?: Usage;
  /** Records a request's usage, if given, and returns the installation's cost so far this month. */
  record?(usage?: Usage): Promise<number>;
};

/** Each request in flight reserves at least this many output tokens. */
const MIN_RESERVED_OUTPUT = 32_000;

export const NO_USAGE: Usage = {
  requests: 0,
  input: 0,
  output: 0,
  cacheRead: 0,
  cacheWrite: 0,
  tokens: 0,
  isEstimate: false,
};

/**
 * Enforces one run's limits on requests, tokens and cost.
 *
 * Each request reserves the most that it could use. A new request waits while the reservations could exhaust a limit,
 * so parallel requests cannot overshoot it by more than one request.
 */
export class Budget {
  readonly #options: BudgetOptions;
  readonly #stop = new AbortController();
  readonly #settled = new EventEmitter().setMaxListeners(0);
  readonly #reserved = new Set<Usage>();
  #usage: Usage;

  constructor(options: BudgetOptions) {
    this.#options = options;
    this.#usage = options.spent ?? NO_USAGE;
  }

  get usage(): Usage {
    return this.#usage;
  }

  /** Takes over the total of another budget, which was started from this one's while this one was idle. */
  continueFrom(usage: Usage): void {
    this.#usage = usage;
  }

  /** Aborts with `LimitReached` when a request is refused. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Ends the run's use of its model, as a limit does. */
  stop(reason: LimitReached): void {
    this.#stop.abort(reason);
  }

  /**
   * Waits until a request may be sent, or throws `LimitReached`. Call the returned function with the request's actual
   * usage, to charge it and free its reservation. Without any usage, the request does not count.
   */
  async admit(maximum: { input: number; output: number }, signal: AbortSignal) {
    for (;;) {
      const monthCost =
        this.#options.policy["limits.cost_per_month"] === null ? 0 : ((await this.#options.record?.()) ?? 0);
      const reached = this.#limitReached([], monthCost);
      if (reached) this.stop(new LimitReached(reached));
      this.#stop.signal.throwIfAborted();
      if (!this.#limitReached([...this.#reserved], monthCost)) break;
      await once(this.#settled, "settled", { signal });
    }

    const reservation = this.#toUsage({
      ...NO_USAGE,
      ...maximum,
      output: Math.max(maximum.output, MIN_RESERVED_OUTPUT),
    });
    this.#reserved.add(reservation);
    return async (charge?: Charge) => {
      if (charge) {
        const used = this.#toUsage(charge);
        await this.#options.record?.(used).catch(() => {});
        this.#usage = sum([this.#usage, used]);
      }
      this.#reserved.delete(reservation);
      this.#settled.emit("settled");
    };
  }

  /** The largest share, from 0 to 1, that the run has used of any of its own limits. */
  get shareUsed(): number {
    return shareOfLimits([this.#usage], this.#options.policy);
  }

  /** Calls `listener` after each request, until disposal. */
  onSettled(listener: () => void): Disposable {
    this.#settled.on("settled", listener);
    return { [Symbol.dispose]: () => void this.#settled.off("settled", listener) };
  }

  /** Waits until every request has been charged. */
  async drained(): Promise<void> {
    while (this.#reserved.size > 0) await once(this.#settled, "settled");
  }

  /** Returns the message for the first limit that is reached, counting `inFlight` as used. */
  #limitReached(inFlight: Usage[], monthCost: number): string | undefined {
    const { requests, tokens, cost = 0 } = sum([this.#usage, ...inFlight]);
    const totals = [
      ["limits.requests", requests, "requests to the model"],
      ["limits.tokens", tokens, "tokens"],
      ["limits.cost_per_run", cost, "in cost"],
      ["limits.cost_per_month", monthCost + (sum(inFlight).cost ?? 0), "in cost for this month"],
    ] as const;
    for (const [key, used, unit] of totals) {
      const limit = this.#options.policy[key];
      if (limit !== null && used >= limit)
        return `The run was stopped at its limit of ${formatNumber(limit)} ${unit}. It is \`${key}\` in the policy.`;
    }
    return undefined;
  }

  #toUsage(charge: Charge): Usage {
    const { input, output, cacheRead, cacheWrite, isEstimate, reportedCost } = charge;
    const tokens = input + output + cacheWrite + Math.ceil(cacheRead / 10);
    return {
      requests: 1,
      input,
      output,
      cacheRead,
      cacheWrite,
      tokens,
      isEstimate,
      cost: this.#options.costOf?.(charge) ?? reportedCost,
    };
  }
}

/** The largest share that some usage together is of any of a run's own limits. */
export function shareOfLimits(all: (Usage | undefined)[], policy: BudgetOptions["policy"]): number {
  const { requests, tokens, cost = 0 } = sum(all.filter((usage) => usage !== undefined));
  return Math.max(
    requests / policy["limits.requests"],
    tokens / policy["limits.tokens"],
    cost / (policy["limits.cost_per_run"] ?? Number.POSITIVE_INFINITY),
  );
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

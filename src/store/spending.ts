import type { Redis } from "ioredis";
import type { Policy } from "../config/policy.ts";
import type { Usage } from "../run/outcome.ts";
import type { Request } from "../run/request.ts";
import { type Repo, repoName } from "../run/thread.ts";
import { DAY_SECONDS, RETENTION_SECONDS, type RedisCommand, transact } from "./documents.ts";
import { counterCommand } from "./metrics.ts";

export const USAGE_DAYS = 400;

const KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;

/**
 * - `runs` counts those that got as far as a brief.
 * - `unpricedTokens` are the part of `tokens` that `cost` does not cover.
 * - `merged` and `closed` count a familiar's pull requests, when they end. `rounds` is the sum over the merged ones.
 */
export type Figures = Record<
  "runs" | "requests" | "tokens" | "unpricedTokens" | "cost" | "merged" | "closed" | "rounds",
  number
>;

/** What one familiar did in one repository, on one day or in one month. The oldest usage has no familiar. */
export type UsageRow = Figures & {
  installationId: number;
  repoId: number;
  repository: string;
  familiar: string | null;
  /** Its `limits.cost_per_month`: in the present month the one in force, and otherwise that of its last run. */
  limit: number | null;
};

type Owner = Pick<Request, "familiar" | "repository">;

const runKey = (id: string) => `familiard:usage:run:${id}`;
const LIMITS_KEY = "familiard:usage:limits";
const DAY_KEY = "familiard:usage:day:";
/** A period is a day, `2026-12-27`, or a month, `2026-12`. Each hash has a field for each owner and figure. */
export const periodKey = (period: string) =>
  period.length > 7 ? DAY_KEY + period : `familiard:usage:totals:${period}`;
const costKey = (installationId: number) => `familiard:usage:month:${monthOf(Date.now())}:${installationId}`;

/** By the calendar in UTC. */
export const dayOf = (ms: number) => new Date(ms).toISOString().slice(0, 10);
export const monthOf = (ms: number) => dayOf(ms).slice(0, 7);

function fieldOf(owner: Pick<UsageRow, "installationId" | "repoId" | "familiar">, name: string): string {
  const { installationId, repoId, familiar } = owner;
  return `${installationId}:${repoId}${familiar === null ? "" : `:${familiar}`} ${name}`;
}

/** Adds to the figures of the day and the month of `at`. */
export function usageCommands(
  { familiar, repository }: Owner,
  { limit, ...amounts }: Partial<Figures & Pick<UsageRow, "limit">>,
  at = Date.now(),
): RedisCommand[] {
  const owner = { installationId: repository.installationId, repoId: repository.id, familiar };
  return [dayOf(at), monthOf(at)]
    .map(periodKey)
    .flatMap((key) => [
      ...Object.entries(amounts).flatMap(([name, amount]) =>
        amount ? [["HINCRBYFLOAT", key, fieldOf(owner, name), amount]] : [],
      ),
      ...(limit === undefined ? [] : [["HSET", key, fieldOf(owner, "limit"), limit ?? ""]]),
      ["HSET", key, fieldOf(owner, "repository"), repoName(repository)],
      ["EXPIRE", key, USAGE_DAYS * DAY_SECONDS],
    ]);
}

export function runStartCommands(run: Owner, policy: Policy): RedisCommand[] {
  return usageCommands(run, { runs: 1, limit: policy["limits.cost_per_month"] });
}

/** What runs have used. It is recorded request by request, so that it outlives a worker. */
export class Spending {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Records one request's usage, if any is given. Returns the installation's cost so far this month. */
  async record(request: Request, usage?: Usage): Promise<number> {
    const [run, month] = [runKey(request.id), costKey(request.repository.installationId)];
    if (!usage) return Number(await this.#redis.get(month));

    const { requests, tokens, cost } = usage;
    const figures = Object.entries({ ...usage, isEstimate: Number(usage.isEstimate) });
    const commands: RedisCommand[] = [
      ["INCRBYFLOAT", month, cost ?? 0],
      ...figures.flatMap(([name, amount]) =>
        amount === undefined ? [] : [["HINCRBYFLOAT", run, name, amount]],
      ),
      ...usageCommands(request, { requests, tokens, cost, unpricedTokens: cost === undefined ? tokens : 0 }),
      ...KINDS.map((kind) => counterCommand(`tokens_total{kind="${kind}"}`, usage[kind])),
      ["EXPIRE", run, RETENTION_SECONDS],
      ["EXPIRE", month, USAGE_DAYS * DAY_SECONDS],
    ];
    return Number((await transact(this.#redis, commands))?.[0]?.[1]);
  }

  /** Notes a repository's `limits.cost_per_month`, so that a list of many repositories need not ask GitHub for each. */
  async noteLimit({ installationId, id }: Repo, limit: number | null): Promise<void> {
    const [field, value] = [`${installationId}:${id}`, String(limit ?? "")];
    if ((await this.#redis.hget(LIMITS_KEY, field)) !== value)
      await this.#redis.hset(LIMITS_KEY, field, value);
  }

  async ofRun(id: string): Promise<Usage | undefined> {
    const stored = await this.#redis.hgetall(runKey(id));
    if (!stored.requests) return undefined;
    return {
      requests: Number(stored.requests),
      tokens: Number(stored.tokens),
      input: Number(stored.input),
      output: Number(stored.output),
      cacheRead: Number(stored.cacheRead),
      cacheWrite: Number(stored.cacheWrite),
      cost: stored.cost === undefined ? undefined : Number(stored.cost),
      isEstimate: stored.isEstimate !== "0",
    };
  }

  /** The rows of a day, such as `2026-12-27`, or of a month, such as `2026-12`. */
  async during(period: string): Promise<UsageRow[]> {
    const owners = new Map<string, Record<string, string>>();
    const stored = await this.#redis.hgetall(periodKey(period));
    const limits = period === monthOf(Date.now()) ? await this.#redis.hgetall(LIMITS_KEY) : {};
    for (const field of Object.keys(stored)) {
      const space = field.indexOf(" ");
      const owner = field.slice(0, space);
      const fields = owners.get(owner) ?? {};
      fields[field.slice(space + 1)] = stored[field] ?? "";
      owners.set(owner, fields);
    }
    return Array.from(owners, ([owner, fields]) => toRow(owner, fields, limits));
  }

  /** One figure of some rows' owners, summed for each of `days`. Redis adds them up, since they can be many. */
  async daily(days: string[], figure: keyof Figures, rows: UsageRow[]): Promise<number[]> {
    const fields = rows.map((row) => fieldOf(row, figure));
    const sums = await this.#redis.eval(SUM_FIELDS, days.length, ...days.map(periodKey), ...fields);
    return [sums].flat().map(Number);
  }
}

const SUM_FIELDS = `
  local sums = {}
  for index, key in ipairs(KEYS) do
    local sum = 0
    for from = 1, #ARGV, 1000 do
      for _, value in ipairs(redis.call("HMGET", key, unpack(ARGV, from, math.min(from + 999, #ARGV)))) do
        sum = sum + (value and tonumber(value) or 0)
      end
    end
    sums[index] = tostring(sum)
  end
  return sums`;

function toRow(owner: string, fields: Record<string, string>, limits: Record<string, string>): UsageRow {
  const [installationId, repoId, familiar = null] = owner.split(":");
  const limit = limits[`${installationId}:${repoId}`] ?? fields.limit;
  const figure = (name: keyof Figures) => Number(fields[name] ?? 0);
  return {
    installationId: Number(installationId),
    repoId: Number(repoId),
    repository: fields.repository ?? "",
    familiar,
    limit: limit ? Number(limit) : null,
    runs: figure("runs"),
    requests: figure("requests"),
    tokens: figure("tokens"),
    unpricedTokens: figure("unpricedTokens"),
    cost: figure("cost"),
    merged: figure("merged"),
    closed: figure("closed"),
    rounds: figure("rounds"),
  };
}

import type { Redis } from "ioredis";
import type { Usage } from "../run/outcome.ts";
import type { Request } from "../run/request.ts";
import { DAY_SECONDS, RETENTION_SECONDS, type RedisCommand, transact } from "./documents.ts";
import { counterCommand } from "./metrics.ts";

export const USAGE_DAYS = 400;

const KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;
const TOTALS = ["requests", "tokens", "cost"] as const;

/** What one familiar used in one repository on one day. Format 1 did not record the familiar. */
export type DayUsage = {
  day: string;
  installationId: number;
  repoId: number;
  repository: string;
  familiar: string | null;
} & Record<(typeof TOTALS)[number], number>;

const runKey = (id: string) => `familiard:usage:run:${id}`;
const dayKey = (day: string) => `familiard:usage:day:${day}`;
const monthKey = (installationId: number) =>
  `familiard:usage:month:${dayOf(Date.now()).slice(0, 7)}:${installationId}`;

/** By the calendar in UTC. */
export const dayOf = (ms: number) => new Date(ms).toISOString().slice(0, 10);

/** What the gateway has counted. It is recorded request by request, so that it outlives a worker. */
export class Spending {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Records one request's usage, if any is given. Returns the installation's cost so far this month. */
  async record({ id, familiar, repository: repo }: Request, usage?: Usage): Promise<number> {
    const [run, day, month] = [runKey(id), dayKey(dayOf(Date.now())), monthKey(repo.installationId)];
    if (!usage) return Number(await this.#redis.get(month));

    const owner = `${repo.installationId}:${repo.id}:${familiar}`;
    const figures = Object.entries({ ...usage, isEstimate: Number(usage.isEstimate) });
    const commands: RedisCommand[] = [
      ["INCRBYFLOAT", month, usage.cost ?? 0],
      ...figures.flatMap(([name, amount]) =>
        amount === undefined ? [] : [["HINCRBYFLOAT", run, name, amount]],
      ),
      ...TOTALS.map((name) => ["HINCRBYFLOAT", day, `${owner} ${name}`, usage[name] ?? 0]),
      ["HSET", day, `${owner} repository`, `${repo.owner}/${repo.name}`],
      ...KINDS.map((kind) => counterCommand(`tokens_total{kind="${kind}"}`, usage[kind])),
      ["EXPIRE", run, RETENTION_SECONDS],
      ...[day, month].map((key) => ["EXPIRE", key, USAGE_DAYS * DAY_SECONDS]),
    ];
    return Number((await transact(this.#redis, commands))?.[0]?.[1]);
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

  async onDay(day: string): Promise<DayUsage[]> {
    const stored = await this.#redis.hgetall(dayKey(day));
    return Object.entries(stored).flatMap(([field, repository]) => {
      const [owner = "", name] = field.split(" ");
      const [installationId = 0, repoId = 0] = owner.split(":").map(Number);
      const familiar = owner.split(":")[2] ?? null;
      const [requests = 0, tokens = 0, cost = 0] = TOTALS.map((total) => Number(stored[`${owner} ${total}`]));
      return name === "repository"
        ? [{ day, installationId, repoId, repository, familiar, requests, tokens, cost }]
        : [];
    });
  }
}

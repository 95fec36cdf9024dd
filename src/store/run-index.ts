import type { Redis } from "ioredis";
import { type Run, type Status, statusOf } from "../run/run.ts";
import { RETENTION_SECONDS, type RedisCommand } from "./documents.ts";

// A sorted set for each combination of filters, so that a page of runs costs the same however many there are.

/** Without `repoIds`, every repository's runs match. */
export type RunFilter = { repoIds?: number[]; familiar?: string; status?: Status };

const ANY = "*";

const keyOf = (repo: number | string, familiar = ANY, status: string = ANY) =>
  `familiard:runs:${repo}:${familiar}:${status}`;

export const queuedKey = (installationId: number) => `familiard:installation:${installationId}:queued`;

/** The ids of the repositories that had runs under a name. */
export const namedKey = (name: string) => `familiard:repositories-named:${name.toLowerCase()}`;

/** All scores are equal, and the members sort by time. That makes each one a cursor. */
const memberOf = (at: number, id = "") => `${String(at).padStart(14, "0")}-${id}`;

function keysOf(run: Run): string[] {
  const { id, installationId } = run.repository;
  const status = statusOf(run);
  const filtered = [ANY, id].flatMap((repo) =>
    [ANY, run.familiar].flatMap((familiar) => [keyOf(repo, familiar), keyOf(repo, familiar, status)]),
  );
  return status === "queued" ? [...filtered, queuedKey(installationId)] : filtered;
}

/** The commands that keep the indexes in step with a run that is created, changed or removed. */
export function indexCommands(before: Run | undefined, after: Run | undefined): RedisCommand[] {
  const run = after ?? before;
  const member = memberOf(run?.timeline[0]?.at ?? 0, run?.id);
  const [had, has] = [before ? keysOf(before) : [], after ? keysOf(after) : []];
  const expired = memberOf(Date.now() - RETENTION_SECONDS * 1000);
  const repo = before ? undefined : after?.repository;
  const named = repo && namedKey(`${repo.owner}/${repo.name}`);
  return [
    ...(named
      ? [
          ["SADD", named, repo.id],
          ["EXPIRE", named, RETENTION_SECONDS],
        ]
      : []),
    ...had.filter((key) => !has.includes(key)).map((key) => ["ZREM", key, member]),
    ...has
      .filter((key) => !had.includes(key))
      .flatMap((key) => [
        ["ZADD", key, 0, member],
        ["ZREMRANGEBYLEX", key, "-", `(${expired}`],
        ["EXPIRE", key, RETENTION_SECONDS],
      ]),
  ];
}

/** The ids on one page, newest first. */
export async function search(
  redis: Redis,
  { repoIds, familiar, status }: RunFilter,
  limit: number,
  cursor?: string,
) {
  const found = await Promise.all(
    (repoIds ?? [ANY]).map((repo) =>
      redis.zrevrangebylex(
        keyOf(repo, familiar, status),
        cursor ? `(${cursor}` : "+",
        "-",
        "LIMIT",
        0,
        limit + 1,
      ),
    ),
  );
  const members = found.flat().sort().reverse();
  const ids = members.slice(0, limit).map((member) => member.slice(member.indexOf("-") + 1));
  return { ids, next: members.length > limit ? members[limit - 1] : undefined };
}

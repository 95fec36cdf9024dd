// Sums up usage, for the dashboard and the API.

import { namesRepository } from "../store/references.ts";
import type { Figures, UsageRow } from "../store/spending.ts";
import type { Store } from "../store/store.ts";
import type { KnownRepositories } from "./known-repositories.ts";

/** The name under which usage that has no familiar is listed. */
export const UNKNOWN_FAMILIAR = "unknown";

export type UsageFilter = { familiar?: string; repository?: string };

export type Totals = ReturnType<typeof totalsOf>;

/** The rows of a day or a month. A repository that was renamed has its present name. */
export async function usageDuring(
  period: string,
  store: Store,
  known: KnownRepositories,
): Promise<UsageRow[]> {
  const rows = await store.spending.during(period);
  return rows.map((row) => Object.assign(row, { repository: known.nameOf(row) ?? row.repository }));
}

export function matching(rows: UsageRow[], filter: UsageFilter): UsageRow[] {
  return rows
    .filter(({ familiar }) => !filter.familiar || (familiar ?? UNKNOWN_FAMILIAR) === filter.familiar)
    .filter(({ repository }) => !filter.repository || namesRepository(filter.repository, repository));
}

/**
 * Those of `repositories` that have used up `share` of their limit. Each has its own, against which all of its
 * installation's cost counts.
 */
export function atLimit<T extends { installationId: number; limit: number | null }>(
  repositories: T[],
  month: UsageRow[],
  share: number,
): T[] {
  const costs = new Map<number, number>();
  for (const { installationId, cost } of month)
    costs.set(installationId, (costs.get(installationId) ?? 0) + cost);
  return repositories.filter(
    ({ installationId, limit }) => limit !== null && (costs.get(installationId) ?? 0) >= share * limit,
  );
}

function totalsOf(rows: UsageRow[]) {
  const sum = (name: keyof Figures) => rows.reduce((total, row) => total + row[name], 0);
  const [cost, merged, closed, rounds] = [sum("cost"), sum("merged"), sum("closed"), sum("rounds")];
  // The monthly limit is an installation's. A repository can only lower it, so the highest is the installation's own.
  const limits = rows
    .filter(({ runs, limit }) => runs > 0 || limit !== null)
    .map(({ limit }) => limit ?? Number.POSITIVE_INFINITY);
  const limit = limits.reduce((highest, each) => Math.max(highest, each), 0);
  const hasLimit =
    limits.length > 0 &&
    Number.isFinite(limit) &&
    rows.every((row) => row.installationId === rows[0]?.installationId);
  return {
    runs: sum("runs"),
    requests: sum("requests"),
    tokens: sum("tokens"),
    unpricedTokens: sum("unpricedTokens"),
    cost,
    merged,
    closed,
    rounds,
    limit: hasLimit ? limit : null,
    mergeRate: merged + closed > 0 ? merged / (merged + closed) : null,
    costPerMerged: merged > 0 ? cost / merged : null,
    roundsPerMerged: merged > 0 ? rounds / merged : null,
  };
}

/** Totals for each group of rows, the most expensive first. */
function totalsBy<Label extends object>(
  rows: UsageRow[],
  keyOf: (row: UsageRow) => unknown,
  labelOf: (row: UsageRow) => Label,
) {
  const groups = new Map<unknown, { label: Label; members: UsageRow[] }>();
  for (const row of rows) {
    const group = groups.get(keyOf(row)) ?? { label: labelOf(row), members: [] };
    group.members.push(row);
    groups.set(keyOf(row), group);
  }
  return [...groups.values()]
    .map(({ label, members }) => Object.assign(label, totalsOf(members)))
    .sort((a, b) => b.cost - a.cost || b.tokens - a.tokens);
}

export function byRepository(rows: UsageRow[]) {
  return totalsBy(
    rows,
    ({ installationId, repoId }) => `${installationId}:${repoId}`,
    ({ installationId, repoId, repository }) => ({ installationId, repoId, repository }),
  );
}

export function summarize(rows: UsageRow[]) {
  return {
    totals: totalsOf(rows),
    accounts: totalsBy(
      rows,
      ({ installationId }) => installationId,
      ({ installationId, repository }) => ({ installationId, account: repository.replace(/\/.*/, "") }),
    ),
    familiars: totalsBy(
      rows,
      ({ familiar }) => familiar,
      ({ familiar }) => ({ familiar: familiar ?? UNKNOWN_FAMILIAR }),
    ),
    repositories: byRepository(rows),
  };
}

/** The days of a month such as `2026-12`, oldest first. */
export function daysOf(month: string): string[] {
  const [year = 0, number = 0] = month.split("-").map(Number);
  const length = new Date(Date.UTC(year, number, 0)).getUTCDate();
  return Array.from({ length }, (_, index) => `${month}-${String(index + 1).padStart(2, "0")}`);
}

import type { GitHubApp } from "../github/app.ts";
import type { Log } from "../host/log.ts";
import { classify } from "../run/errors.ts";
import type { Store } from "../store/store.ts";

/** GitHub keeps deliveries this long. */
const RETENTION_MS = 3 * 24 * 60 * 60_000;
/** Each sweep overlaps the previous one, since a delivery can appear late in GitHub's list, and clocks differ. */
const OVERLAP_MS = 10 * 60_000;
const MAX_REDELIVERIES = 10;

/** familiard received these deliveries and refused them, and would refuse them again. */
const PERMANENT_STATUSES = [400, 413];

type Attempt = { id: number | bigint; guid: string; event: string; status: number };

/** GitHub's attempts at deliveries since a time, newest first. */
export async function attemptsSince({ asApp }: GitHubApp, since: number): Promise<Attempt[]> {
  const attempts: Attempt[] = [];
  for await (const { data } of asApp.paginate.iterator(asApp.apps.listWebhookDeliveries, { per_page: 100 })) {
    const recent = data.filter(({ delivered_at }) => Date.parse(delivered_at) >= since);
    attempts.push(
      ...recent.map(({ id, guid, event, status_code }) => ({ id, guid, event, status: status_code })),
    );
    if (recent.length < data.length) break;
  }
  return attempts;
}

/** The latest attempt at each delivery since a time that has no successful one, oldest first. */
export async function failedDeliveries(github: GitHubApp, since: number): Promise<Attempt[]> {
  const latest = new Map<string, Attempt | undefined>();
  for (const attempt of await attemptsSince(github, since)) {
    if (attempt.status >= 200 && attempt.status < 300) latest.set(attempt.guid, undefined);
    else if (!latest.has(attempt.guid)) latest.set(attempt.guid, attempt);
  }
  return [...latest.values()].filter((attempt) => attempt !== undefined).reverse();
}

/** From when a sweep looks at deliveries, given the time of the last one. */
export function startOfSweep(lastSweep: number): number {
  return Math.max(lastSweep - OVERLAP_MS, Date.now() - RETENTION_MS);
}

/**
 * Asks GitHub to redeliver what failed, which it never does by itself. A redelivery that fails too is found by the
 * next sweep.
 */
export async function redeliverFailed(github: GitHubApp, store: Store, log: Log): Promise<void> {
  await using _lease = await store.lease("redelivery");
  const { redeliveries } = store;
  const now = Date.now();
  const since = startOfSweep((await redeliveries.get("swept")) ?? 0);

  for (const { id, guid, status } of await failedDeliveries(github, since)) {
    const requested = (await redeliveries.get(guid)) ?? 0;
    if (PERMANENT_STATUSES.includes(status) || requested >= MAX_REDELIVERIES) continue;
    // The id goes into the path as text, because it can exceed a JavaScript number.
    await github.asApp.request(`POST /app/hook/deliveries/${id}/attempts`).catch((error) => {
      if (classify(error) !== "fail") throw error;
    });
    await redeliveries.set(guid, requested + 1);
    log.info({ delivery: guid, status }, "Asked for a missed delivery");
  }
  await redeliveries.set("swept", now);
}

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

/** The deliveries since a time that have no successful attempt, oldest first. */
export async function failedDeliveries({ asApp }: GitHubApp, since: number) {
  const attempts = new Map<string, { id: number | bigint; guid: string; status: number } | undefined>();
  for await (const { data } of asApp.paginate.iterator(asApp.apps.listWebhookDeliveries, { per_page: 100 })) {
    const recent = data.filter(({ delivered_at }) => Date.parse(delivered_at) >= since);
    for (const { id, guid, status_code: status } of recent) {
      if (status >= 200 && status < 300) attempts.set(guid, undefined);
      else if (!attempts.has(guid)) attempts.set(guid, { id, guid, status });
    }
    if (recent.length < data.length) break;
  }
  return [...attempts.values()].filter((attempt) => attempt !== undefined).reverse();
}

/**
 * Asks GitHub to redeliver what failed, which it never does by itself. A redelivery that fails too is found by the
 * next sweep.
 */
export async function redeliverFailed(github: GitHubApp, store: Store, log: Log): Promise<void> {
  await using _lease = await store.lease("redelivery");
  const { redeliveries } = store;
  const now = Date.now();
  const since = Math.max(((await redeliveries.get("swept")) ?? 0) - OVERLAP_MS, now - RETENTION_MS);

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

import type { GitHubApp } from "../github/app.ts";
import type { Log } from "../host/log.ts";
import { classify } from "../run/errors.ts";
import type { Store } from "../store/store.ts";

/** GitHub keeps deliveries this long. */
const WINDOW_MS = 3 * 24 * 60 * 60_000;
/** A delivery can take a while to show in GitHub's list, and its clock is not ours. */
const OVERLAP_MS = 10 * 60_000;
const MAX_ASKS = 10;

/** We read these, and would refuse them again. */
const HOPELESS = [400, 413];

/** The deliveries since a time of which no attempt succeeded, oldest first. */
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

/** GitHub never retries a delivery by itself. One that fails again is a new attempt, which the next look finds. */
export async function askForMissed(github: GitHubApp, store: Store, log: Log): Promise<void> {
  await using _lease = await store.lease("redelivery");
  const { redeliveries } = store;
  const now = Date.now();
  const since = Math.max(((await redeliveries.get("swept")) ?? 0) - OVERLAP_MS, now - WINDOW_MS);

  for (const { id, guid, status } of await failedDeliveries(github, since)) {
    const asks = (await redeliveries.get(guid)) ?? 0;
    if (HOPELESS.includes(status) || asks >= MAX_ASKS) continue;
    // The id can be too large for a number.
    await github.asApp.request(`POST /app/hook/deliveries/${id}/attempts`).catch((error) => {
      if (classify(error) !== "fail") throw error;
    });
    await redeliveries.set(guid, asks + 1);
    log.info({ delivery: guid, status }, "Asked for a missed delivery");
  }
  await redeliveries.set("swept", now);
}

import type { Store } from "../store/store.ts";

const NOTE_EVERY_MS = 10_000;
const DEFAULT_PAUSE_MS = 60_000;
const LONGEST_PAUSE_MS = 60 * 60_000;

export type RateWatcher = (installationId: number, response: Response, body: string) => Promise<void>;

/** Tells every worker, through the store, what GitHub says of an installation's rate limits. */
export function watchRateLimits({ quotas, metrics }: Pick<Store, "quotas" | "metrics">): RateWatcher {
  const notedAt = new Map<number, number>();
  return async (installationId, response, body) => {
    const pause = pauseOf(response, body);
    if (pause !== undefined)
      await quotas.pause(installationId, Math.min(Math.max(pause, 1000), LONGEST_PAUSE_MS));

    const remaining = response.headers.get("x-ratelimit-remaining");
    const isDue = pause !== undefined || Date.now() - (notedAt.get(installationId) ?? 0) > NOTE_EVERY_MS;
    if (remaining === null || !isDue) return;
    notedAt.set(installationId, Date.now());
    await metrics.noteRateLimit(installationId, Number(remaining));
  };
}

/** How long GitHub asks us to stay away, by the order of its documentation. */
function pauseOf({ status, headers }: Response, body: string): number | undefined {
  if (status !== 429 && !(status === 403 && /rate limit/i.test(body))) return undefined;
  const [retryAfter, reset] = [Number(headers.get("retry-after")), Number(headers.get("x-ratelimit-reset"))];
  if (retryAfter > 0) return retryAfter * 1000;
  return headers.get("x-ratelimit-remaining") === "0" && reset > 0
    ? reset * 1000 - Date.now()
    : DEFAULT_PAUSE_MS;
}

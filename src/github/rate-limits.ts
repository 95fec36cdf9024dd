const METRIC_INTERVAL_MS = 10_000;
const DEFAULT_PAUSE_MS = 60_000;
const MAX_PAUSE_MS = 60 * 60_000;

type RateLimitStore = {
  quotas: { pause(installationId: number, ms: number): Promise<unknown> };
  metrics: { noteRateLimit(installationId: number, remaining: number): Promise<unknown> };
};

export type RateLimitWatcher = (installationId: number, response: Response, body: string) => Promise<void>;

/**
 * Records each installation's rate limit from GitHub's responses. A pause goes into the store, so that every worker
 * obeys it.
 */
export function watchRateLimits({ quotas, metrics }: RateLimitStore): RateLimitWatcher {
  const recordedAt = new Map<number, number>();
  return async (installationId, response, body) => {
    const pause = pauseOf(response, body);
    if (pause !== undefined)
      await quotas.pause(installationId, Math.min(Math.max(pause, 1000), MAX_PAUSE_MS));

    const remaining = response.headers.get("x-ratelimit-remaining");
    const isDue =
      pause !== undefined || Date.now() - (recordedAt.get(installationId) ?? 0) > METRIC_INTERVAL_MS;
    if (remaining === null || !isDue) return;
    recordedAt.set(installationId, Date.now());
    // The request has worked, whether or not this can be recorded.
    await metrics.noteRateLimit(installationId, Number(remaining)).catch(() => {});
  };
}

/** How long GitHub asks us to wait, in milliseconds. The headers take precedence as its documentation says. */
function pauseOf({ status, headers }: Response, body: string): number | undefined {
  if (status !== 429 && !(status === 403 && /rate limit/i.test(body))) return undefined;
  const [retryAfter, reset] = [Number(headers.get("retry-after")), Number(headers.get("x-ratelimit-reset"))];
  if (retryAfter > 0) return retryAfter * 1000;
  return headers.get("x-ratelimit-remaining") === "0" && reset > 0
    ? reset * 1000 - Date.now()
    : DEFAULT_PAUSE_MS;
}

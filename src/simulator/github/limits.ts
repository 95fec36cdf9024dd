// GitHub's limits on the size of fields and on the rate of requests.

import type { MiddlewareHandler } from "hono";
import { z } from "zod";
import { refuse } from "./http.ts";
import type { World } from "./world.ts";

const text = (limit: number) =>
  z.string().refine((value) => [...value].length <= limit, `is too long (maximum is ${limit} characters)`);

export const body = text(65_536);
export const title = text(255).min(1);

export const checkState = z.object({
  status: z.enum(["queued", "in_progress", "completed"]).optional(),
  conclusion: z.string().optional(),
  output: z
    .object({
      title: z.string(),
      summary: text(65_535),
      text: text(65_535).optional(),
      annotations: z.array(z.unknown()).max(50).optional(),
    })
    .optional(),
  actions: z
    .array(z.object({ label: text(20), description: text(40), identifier: text(20) }))
    .max(3)
    .optional(),
});

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const SECONDARY_LIMIT_MESSAGE = "You have exceeded a secondary rate limit.";

const RATES: { per: number; limit: number; cost(method: string): number; message: string }[] = [
  { per: HOUR, limit: 5000, cost: () => 1, message: "API rate limit exceeded for installation." },
  { per: MINUTE, limit: 900, cost: (method) => (method === "GET" ? 1 : 5), message: SECONDARY_LIMIT_MESSAGE },
  { per: MINUTE, limit: 80, cost: (method) => (method === "POST" ? 1 : 0), message: SECONDARY_LIMIT_MESSAGE },
  { per: HOUR, limit: 500, cost: (method) => (method === "POST" ? 1 : 0), message: SECONDARY_LIMIT_MESSAGE },
];
const MAX_CONCURRENT_REQUESTS = 100;

/** GitHub's primary and secondary rate limits, for each account. */
export function rateLimits(world: World): MiddlewareHandler {
  const recentByOwner = new Map<string | undefined, { at: number; method: string }[]>();
  let inFlight = 0;

  return async (c, next) => {
    if (!world.hasRateLimits) return next();
    const owner = c.req.param("owner");
    const request = { at: world.now(), method: c.req.method };
    const recent = [...(recentByOwner.get(owner) ?? []).filter(({ at }) => at > request.at - HOUR), request];
    for (const { per, limit, cost, message } of RATES) {
      const counted = recent.filter(({ at }) => at > request.at - per);
      const spent = counted.reduce((sum, { method }) => sum + cost(method), 0);
      if (spent > limit) refuse(403, message, { "retry-after": "60" });
    }
    if (inFlight >= MAX_CONCURRENT_REQUESTS) refuse(403, SECONDARY_LIMIT_MESSAGE, { "retry-after": "60" });

    recentByOwner.set(owner, recent);
    c.header("x-ratelimit-remaining", String(5000 - recent.length));
    inFlight += 1;
    await next();
    inFlight -= 1;
  };
}

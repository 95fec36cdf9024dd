// Which refusals of a model's provider are worth waiting out, and for how long.

import type { IncomingHttpHeaders } from "node:http";

const TRANSIENT_STATUSES = [429, 503, 529];
const LONGEST_BACKOFF_MS = 30_000;

/** An account that is out of money gets 429 too. */
const OUT_OF_MONEY = /insufficient_quota|billing_hard_limit|spend_limit/;

export type Refusal = { status: number; headers: IncomingHttpHeaders; body: string };

export function isOutage({ status, headers, body }: Refusal): boolean {
  return (
    TRANSIENT_STATUSES.includes(status) && headers["x-should-retry"] !== "false" && !OUT_OF_MONEY.test(body)
  );
}

/** How long to wait after a request's `tries`-th refusal: what the provider asks for, but no less than our own back-off. */
export function waitAfter({ headers }: Refusal, tries: number, firstWaitMs: number): number {
  const after = headers["retry-after"] ?? "";
  const asked =
    Number(headers["retry-after-ms"]) || Number(after) * 1000 || Date.parse(after) - Date.now() || 0;
  const backoff = Math.min(firstWaitMs * 2 ** (tries - 1), LONGEST_BACKOFF_MS);
  return Math.max(asked, backoff * (0.75 + Math.random() / 4));
}

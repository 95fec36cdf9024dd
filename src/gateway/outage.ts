// Which refusals of a model's provider are worth waiting out, and for how long.

import type { IncomingHttpHeaders } from "node:http";

const TRANSIENT_STATUSES = [429, 503, 529];
const LONGEST_BACKOFF_MS = 30_000;

/** These get 429 too: an account that is out of money, and a request with more tokens than the account may use in a minute. */
const WAITING_WILL_NOT_HELP = /insufficient_quota|billing_hard_limit|spend_limit|Request too large for/;

export type Refusal = { status: number; headers: IncomingHttpHeaders; body: string };

export function isOutage({ status, headers, body }: Refusal): boolean {
  return (
    TRANSIENT_STATUSES.includes(status) &&
    headers["x-should-retry"] !== "false" &&
    !WAITING_WILL_NOT_HELP.test(body)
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

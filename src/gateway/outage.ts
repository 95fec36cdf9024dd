// Which refusals of a model's provider are worth waiting out, and for how long.

import type { IncomingHttpHeaders } from "node:http";

const TRANSIENT_STATUSES = [429, 503, 529];
const LONGEST_BACKOFF_MS = 30_000;

/** The codes for an account that is out of money: OpenAI's, Anthropic's, LiteLLM's and Google's. Only a code has such quotes. */
const QUOTA_CODE =
  /"(type|code|error_code|reason)": ?"(insufficient_quota|credit_balance_exhausted|billing_(error|hard_limit\w*|not_active)|\w*spend_limit\w*|\w*usage_limit_exceeded|budget_exceeded|BILLING_DISABLED)"/;

/** Where there is no such code. These match from the start, since an error can quote what the harness sent. */
const QUOTA_MESSAGE =
  /^(Your credit balance is too low|You have reached your (specified )?(workspace )?API usage limits|This API method requires billing|Too many tokens per day)/;

/** A 429 quotes nothing of the request, so its words count wherever they are. */
const SPEND_LIMIT = /spend(ing)?[ _](limit|cap)|(monthly|daily) (usage )?(limit|quota)|out of credits/i;

/** It gets 429 too: a request with more tokens than the account may use in a minute. */
const TOO_LARGE = /Request too large for/;

export type Refusal = { status: number; headers: IncomingHttpHeaders; body: string };

/** Whether an error, in a refusal or in a stream, says that the account's credit or quota is used up. */
export function isQuotaError(message: string, json: string): boolean {
  return QUOTA_CODE.test(json) || QUOTA_MESSAGE.test(message);
}

/** No request will be answered until somebody pays, or the day or month is over. */
export function isQuotaSpent({ status, headers, body }: Refusal, message: string): boolean {
  // OpenRouter also answers 402, but with a time to wait, when requests in flight have reserved all the credit.
  if (status === 402) return headers["retry-after"] === undefined;
  return isQuotaError(message, body) || (status === 429 && SPEND_LIMIT.test(body));
}

export function isOutage({ status, headers, body }: Refusal): boolean {
  return (
    TRANSIENT_STATUSES.includes(status) && headers["x-should-retry"] !== "false" && !TOO_LARGE.test(body)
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

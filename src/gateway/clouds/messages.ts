// Where the Messages API on Bedrock and on Vertex differs from Anthropic's own.

import { z } from "zod";
import { parseJson } from "../../text/json.ts";
import type { HeaderValues } from "../endpoint.ts";

/** Both clouds call this version by a name of their own. Later ones have one name everywhere. */
const FIRST_VERSION = "2023-06-01";

/** Both refuse a whole request for one beta that they do not know, and a harness cannot tell that it is on a cloud. */
const COMMON_BETAS = [
  "compact-2026-01-12",
  "context-1m-2025-08-07",
  "context-management-2025-06-27",
  "effort-2025-11-24",
  "interleaved-thinking-2025-05-14",
  "thinking-binding-controls-2026-08-01",
  "thinking-display-updates-2026-08-18",
  "thinking-token-count-2026-05-13",
  "token-counting-2024-11-01",
  "tool-search-tool-2025-10-19",
];
const RENAMED_BETAS = new Map([["advanced-tool-use-2025-11-20", "tool-search-tool-2025-10-19"]]);

const ERROR_TYPES = new Map([
  [401, "authentication_error"],
  [403, "permission_error"],
  [404, "not_found_error"],
  [413, "request_too_large"],
  [429, "rate_limit_error"],
  [503, "overloaded_error"],
  [529, "overloaded_error"],
]);

const cloudError = z.union([
  z.object({ error: z.object({ message: z.string() }) }).transform(({ error }) => error.message),
  z.object({ message: z.string() }).transform(({ message }) => message),
  z.object({ Message: z.string() }).transform(({ Message }) => Message),
]);

/** Takes the version and the betas out of a request's headers, under the names that a cloud knows. */
export function splitHeaders(all: HeaderValues, cloud: { firstVersion: string; betas: string[] }) {
  const { "anthropic-version": version = FIRST_VERSION, "anthropic-beta": asked = "", ...headers } = all;
  const renamed = asked.split(",").map((beta) => RENAMED_BETAS.get(beta.trim()) ?? beta.trim());
  return {
    headers,
    version: version === FIRST_VERSION ? cloud.firstVersion : version,
    betas: [...new Set(renamed)].filter((beta) => COMMON_BETAS.includes(beta) || cloud.betas.includes(beta)),
  };
}

/** A model's id as one segment of a path. An ARN has a slash. */
export function pathSegment(id: string): string {
  return encodeURIComponent(id).replaceAll("%3A", ":").replaceAll("%40", "@");
}

/** A cloud's own error in Anthropic's form, which is where a harness looks for the message. */
export function asAnthropicError(body: string, status: number): string {
  // Google wraps the error of a streamed request in a list.
  const [error] = [parseJson(body)].flat();
  const message = cloudError.safeParse(error).data ?? body;
  const type = ERROR_TYPES.get(status) ?? (status < 500 ? "invalid_request_error" : "api_error");
  return JSON.stringify({ type: "error", error: { type, message } });
}

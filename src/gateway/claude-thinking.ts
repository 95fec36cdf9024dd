// Claude 4.7 and later refuse a thinking budget and sampling settings. A harness that is older than the model sends them.

import type { Effort } from "../config/schema.ts";
import { isRecord } from "../text/json.ts";

/** As in `claude-opus-4-8`, `claude-3-7-sonnet` and `us.anthropic.claude-sonnet-5`. A longer number is a date. */
const VERSION = /claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)/i;

function thinksOnlyAdaptively(model: string): boolean {
  const [, major = 0, minor = 0] = VERSION.exec(model) ?? [];
  return Number(major) > 4 || (Number(major) === 4 && Number(minor) >= 7);
}

/** Puts a request to the Messages API in the form that its model takes. */
export function withAdaptiveThinking(
  request: Record<string, unknown>,
  { name, effort }: { name: string; effort?: Effort },
): Record<string, unknown> {
  if (!thinksOnlyAdaptively(name)) return request;
  const { temperature: _, top_p: __, top_k: ___, ...rest } = request;
  const { thinking, output_config: output } = request;
  if (!isRecord(thinking) || thinking.type !== "enabled") return rest;
  return {
    ...rest,
    thinking: { type: "adaptive", display: thinking.display },
    ...(effort && { output_config: { effort, ...(isRecord(output) && output) } }),
  };
}

// Claude 4.7 and later refuse a thinking budget and sampling settings. A harness that is older than the model sends them.

import type { Effort } from "../config/schema.ts";
import { isRecord } from "../text/json.ts";

/** As in `claude-opus-4-8`, `claude-3-7-sonnet` and `us.anthropic.claude-sonnet-5`. A longer number is a date. */
const VERSION = /claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)/i;

/** Whether `model` names that version of Claude, or a later one. */
export function isClaudeAtLeast(model: string, major: number, minor: number): boolean {
  const [, itsMajor = 0, itsMinor = 0] = VERSION.exec(model) ?? [];
  return Number(itsMajor) > major || (Number(itsMajor) === major && Number(itsMinor) >= minor);
}

/** Puts a request to the Messages API in the form that its model takes. */
export function withAdaptiveThinking(
  request: Record<string, unknown>,
  { name, effort }: { name: string; effort?: Effort },
): Record<string, unknown> {
  if (!isClaudeAtLeast(name, 4, 7)) return request;
  const { temperature: _, top_p: __, top_k: ___, ...rest } = request;
  const { thinking, output_config: output } = request;
  if (!isRecord(thinking) || thinking.type !== "enabled") return rest;
  return {
    ...rest,
    thinking: { type: "adaptive", display: thinking.display },
    ...(effort && { output_config: { effort, ...(isRecord(output) && output) } }),
  };
}

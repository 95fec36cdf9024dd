import { expect, test } from "vitest";
import { withAdaptiveThinking } from "../src/gateway/claude-thinking.ts";

const budgeted = { temperature: 1, thinking: { type: "enabled", budget_tokens: 4000 } };

test.each([
  ["claude-opus-4-7", true],
  ["anthropic/claude-opus-4.8", true],
  ["us.anthropic.claude-sonnet-5-20260630-v1:0", true],
  ["claude-sonnet-4-6", false],
  ["claude-opus-4-20250514", false],
  ["claude-haiku-4-5-20251001", false],
  ["claude-3-7-sonnet-latest", false],
  ["qwen3-coder", false],
])("a thinking budget for %s becomes adaptive thinking: %s", (name, isAdapted) => {
  expect(withAdaptiveThinking(budgeted, { name, effort: "low" })).toEqual(
    isAdapted ? { thinking: { type: "adaptive" }, output_config: { effort: "low" } } : budgeted,
  );
});

test("a request that does not think is not made to", () => {
  const request = { thinking: { type: "disabled" } };
  expect(withAdaptiveThinking(request, { name: "claude-opus-4-8", effort: "high" })).toEqual(request);
});

import { expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { policyBlock } from "../src/config/policy.ts";
import { parseYaml } from "../src/config/yaml-file.ts";

test.each([
  ["cron: 61 * * * *", /:4.*expected minute, hour/],
  ["cron: '* * * * *'", /:4.*at most once an hour/],
  ["cron: 0 6 * *", /:4.*expected minute, hour/],
  ["cron: 0 6 * * *\n    timezone: Berlin", /:5.*Europe\/Berlin/],
  ["familiar: cody", /needs cron and task/],
])("a schedule with %j is refused, with its line", (lines, message) => {
  const text = `schedules:\n  tidy:\n    task: Tidy up\n    ${lines}\n`;
  expect(() => parseYaml(policyBlock, text, "familiars.yml")).toThrow(message);
});

test("the operator's schedule may be frequent, but must name a familiar that there is", () => {
  const parse = (familiar) => {
    const schedules = { tidy: { cron: "* * * * *", task: "Tidy up", familiar } };
    const familiars = [{ id: "cody", harness: "codex", model: "openai/gpt-6-sol" }];
    return parseConfig(
      JSON.stringify({ familiars, installations: { acme: { repos: { app: { policy: { schedules } } } } } }),
      "familiard.yml",
    );
  };
  expect(parse("cody").familiars).toHaveLength(1);
  expect(() => parse("codey")).toThrow(/familiar.*expected one of cody/);
});

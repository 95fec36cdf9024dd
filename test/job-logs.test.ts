import { expect, test } from "vitest";
import { JobLog } from "../src/github/job-logs.ts";

const noise = (word, lines) =>
  Array.from({ length: lines }, (_, index) => `${word} ${index} ${"x".repeat(60)}`);
const step = (command, ...lines) => [`##[group]Run ${command}`, "##[endgroup]", ...lines.flat()];
const FAILED = "##[error]Process completed with exit code 1.";

test.each([
  [
    "a later step prints much",
    [
      step("npm ci", noise("added", 300)),
      step("npm test", "1 !== 2", FAILED),
      step("cat log", noise("later", 250)),
    ],
    ["Run npm test", "1 !== 2"],
    ["added", "later"],
  ],
  [
    "two steps fail, one of them at length",
    [
      step("lint", "bad style", FAILED),
      step("test", noise("ok", 9000), "1 !== 2", FAILED),
      ["Post job cleanup."],
    ],
    ["bad style", "Run test", "1 !== 2"],
    ["ok 4000 ", "cleanup"],
  ],
  [
    "an error is marked far from its step's end",
    [step("make", noise("cc", 300), "##[error]a.c:7: no such type", noise("cc", 300), FAILED)],
    ["Run make", "a.c:7: no such type"],
    [],
  ],
  [
    "no error is marked",
    [step("a", noise("first", 9000)), step("b", "\x1b[31mKilled")],
    ["\nKilled"],
    ["first 4000 "],
  ],
  ["a line is very long", [step("a", `token ${"s".repeat(50_000)}`, FAILED)], ["token […]"], ["sss"]],
])("a job's log gives the failure when %s", (_, steps, present, absent) => {
  const log = new JobLog();
  for (const line of steps.flat()) log.add(`2026-01-01T00:00:00.0000000Z ${line}`);
  const excerpt = log.toString();
  expect(present.filter((text) => !excerpt.includes(text))).toEqual([]);
  expect([...absent, "2026"].filter((text) => excerpt.includes(text))).toEqual([]);
  expect(excerpt.length).toBeLessThan(15_000);
});

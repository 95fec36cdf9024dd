import { expect, test } from "vitest";
import { nextStep } from "../src/run/checkpoint.ts";
import { verificationOf } from "../src/run/outcome.ts";
import { checkpoint, DONE } from "./support/runs.ts";

const passed = { verification: { kind: "passed" } };
const failed = { verification: { kind: "failed" } };
const inconclusive = { verification: { kind: "inconclusive" } };
const opinion = (status, ...severities) => ({
  secondOpinion: { status, findings: severities.map((severity) => ({ severity })) },
});
const after = (earlier) => ({ beforeFindings: { outcome: { ...DONE, ...earlier } } });
const REBASE = { flow: "rebase" };

test.each([
  ["changed", {}, {}, "verify"],
  ["verified", passed, {}, "prove"],
  ["verified", inconclusive, {}, undefined],
  ["verified", { verification: { kind: "no commands" } }, {}, undefined],
  ["verified", failed, {}, "repair"],
  ["verified", { ...failed, repairs: 1 }, {}, "repair"],
  ["verified", { ...failed, repairs: 2 }, {}, "prove"],
  ["repaired", failed, {}, "prove"],
  ["finished", failed, {}, undefined],

  ["verified", { ...passed, ...opinion("pending") }, {}, "second opinion"],
  ["verified", { ...inconclusive, ...opinion("pending") }, {}, "second opinion"],
  ["verified", { ...failed, ...opinion("pending") }, {}, "repair"],
  ["repaired", { ...failed, ...opinion("pending") }, {}, "second opinion"],
  ["reviewed", { ...passed, ...opinion("reviewed", "low", "medium") }, {}, "address findings"],
  ["reviewed", { ...passed, ...opinion("reviewed", "low") }, {}, "prove"],
  ["reviewed", { ...passed, ...opinion("failed", "high") }, {}, "prove"],
  ["addressed", { ...passed, ...opinion("reviewed", "high") }, {}, "prove"],

  ["verified", { ...passed, ...opinion("pending") }, after(passed), "second opinion"],
  ["verified", { ...failed, ...opinion("pending") }, after(passed), "revert"],
  ["verified", { ...failed, ...opinion("pending") }, after(failed), "second opinion"],
  ["reviewed", { ...passed, ...opinion("reviewed", "high") }, after(passed), "prove"],

  ["moved", passed, REBASE, "apply"],
  ["changed", {}, REBASE, "verify"],
  ["verified", { ...passed, ...opinion("pending") }, REBASE, undefined],
  ["verified", failed, REBASE, "prove"],
])("at the stage %s, with %j and %j, the next step is %s", (stage, outcome, fields, step) => {
  expect(nextStep({ ...checkpoint({ ...DONE, ...outcome }), stage, ...fields }, { prove: true })).toBe(step);
});

test("with `prove: false`, only work that fails is compared with its base", () => {
  const next = (outcome) =>
    nextStep({ ...checkpoint({ ...DONE, ...outcome }), stage: "addressed" }, { prove: false });
  expect([next(passed), next(failed)]).toEqual([undefined, "prove"]);
});

const exit = (code) => ({ command: "npm test", code, timedOut: false });
const stopped = { ...exit(137), timedOut: true };

test.each([
  [[exit(0), exit(0)], "passed"],
  [[exit(0), exit(1)], "failed"],
  [[exit(0), stopped], "inconclusive"],
  [[exit(1), stopped], "failed"],
])("the results %j are %s", (results, kind) => {
  expect(verificationOf(results, "30m").kind).toBe(kind);
});

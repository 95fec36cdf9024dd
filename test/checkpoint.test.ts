import { expect, test } from "vitest";
import { nextStep } from "../src/run/checkpoint.ts";
import { checkpoint, DONE } from "./support/runs.ts";

const passed = { verification: { kind: "passed" } };
const failed = { verification: { kind: "failed" } };
const inconclusive = { verification: { kind: "inconclusive" } };
const lost = { ...passed, evidence: { removed: ["a"], weakened: [] } };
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
  ["verified", { ...failed, repairs: 2 }, {}, undefined],
  ["repaired", failed, {}, undefined],
  ["verified", lost, {}, "restore"],
  ["verified", { ...lost, ...failed }, {}, "repair"],
  ["verified", { ...lost, wasAskedToRestore: true }, {}, "prove"],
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
  ["verified", { ...passed, ...opinion("pending") }, REBASE, "prove"],
  ["verified", failed, REBASE, undefined],
  ["verified", lost, { flow: "check" }, "prove"],
  ["verified", failed, { flow: "check" }, undefined],
])("at the stage %s, with %j and %j, the next step is %s", (stage, outcome, fields, step) => {
  expect(nextStep({ ...checkpoint({ ...DONE, ...outcome }), stage, ...fields }, { prove: true })).toBe(step);
});

test("with `prove: false`, verified work is finished", () => {
  expect(
    nextStep({ ...checkpoint({ ...DONE, ...passed }), stage: "addressed" }, { prove: false }),
  ).toBeUndefined();
});

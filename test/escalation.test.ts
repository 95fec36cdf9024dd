import { expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { describeEscalation } from "../src/publish/render/escalation.ts";
import { combine, isEarlierBetter, needsEscalation } from "../src/run/escalation.ts";
import { NO_EVIDENCE } from "../src/run/evidence.ts";
import { checkpoint } from "./support/runs.ts";

const work = (kind, evidence) => ({
  status: "done",
  text: "",
  hasWork: true,
  verification: { kind },
  evidence: { ...NO_EVIDENCE, ...evidence },
});
const OUTCOMES = {
  verified: work("passed"),
  "not verified": work("inconclusive"),
  "not yet checked": work("pending"),
  "breaks a test": work("failed", { broken: ["a"] }),
  "breaks two": work("failed", { broken: ["a", "b"] }),
  "fails lint": work("failed"),
  "removes a test": work("passed", { removed: ["a"] }),
  "partial work": { ...work("passed"), status: "partial" },
  "no change": { status: "done", text: "", hasWork: false },
  "partial, no change": { status: "partial", text: "", hasWork: false },
  question: { status: "question", text: "", hasWork: false },
  review: { status: "done", text: "", hasWork: false, isReview: true },
  "gave up": { status: "failed", cause: "The harness gave up.", text: "", hasWork: false },
  crashed: { status: "failed", cause: "It crashed.", text: "", hasWork: true },
  "out of time": { status: "failed", cause: "Stopped.", isAtLimit: true, text: "", hasWork: true },
};

test.each([
  ["verified", "fix_issue", false],
  ["not verified", "fix_issue", false],
  ["partial work", "fix_issue", false],
  ["question", "fix_issue", false],
  ["review", "fix_issue", false],
  ["no change", "respond_to_mention", false],
  ["no change", "plan", false],
  ["no change", "fix_issue", true],
  ["partial, no change", "respond_to_mention", true],
  ["breaks a test", "respond_to_mention", true],
  ["gave up", "review", true],
  ["out of time", "fix_issue", true],
])("after %s on %s, a successor takes over: %s", (name, kind, expected) => {
  expect(needsEscalation(checkpoint(OUTCOMES[name]), kind)).toBe(expected);
});

test("what stops a job, such as a failing setup, calls for no successor", () => {
  expect(needsEscalation({ ...checkpoint(OUTCOMES["gave up"]), isStopped: true }, "fix_issue")).toBe(false);
});

test.each([
  ["breaks a test", "verified", "later"],
  ["breaks a test", "not verified", "later"],
  ["breaks two", "breaks a test", "later"],
  ["breaks a test", "breaks a test", "later"],
  ["breaks two", "removes a test", "later"],
  ["gave up", "gave up", "later"],
  ["gave up", "question", "later"],
  ["crashed", "no change", "later"],
  ["out of time", "no change", "earlier"],
  ["out of time", "crashed", "earlier"],
  ["no change", "not yet checked", "later"],
  ["fails lint", "breaks two", "earlier"],
  ["breaks a test", "removes a test", "earlier"],
  ["breaks a test", "not yet checked", "earlier"],
  ["breaks a test", "no change", "earlier"],
  ["breaks a test", "out of time", "earlier"],
  ["out of time", "gave up", "earlier"],
  ["no change", "gave up", "earlier"],
])("of %s and then %s, the %s is published", (earlier, later, expected) => {
  expect(isEarlierBetter(OUTCOMES[earlier], OUTCOMES[later]) ? "earlier" : "later").toBe(expected);
});

test("a chain of three names its author, and what became of the others", () => {
  const [a, b, c] = ["Ann", "Bo", "Cy"].map((name) => ({ name }));
  const [first, second, third] = ["gave up", "breaks a test", "breaks two"].map((name) =>
    checkpoint({ ...OUTCOMES[name], durationMs: 10 }),
  );
  const { outcome } = combine(first, combine(second, third, [b, c]), [a, b]);
  expect([outcome.evidence.broken, outcome.durationMs]).toEqual([["a"], 30]);
  expect(describeEscalation(outcome)).toBe(
    "**Written by Bo.** Ann tried before, and did not finish. The harness gave up. Cy tried afterwards, and made a change that fails the checks.",
  );
});

test.each([
  [{ a: "b", b: "a" }, /escalate_to: makes a cycle: a → b → a/],
  [{ a: "b", b: "c", c: "b" }, /makes a cycle: b → c → b/],
  [{ a: "a", b: undefined }, /escalate_to: expected the id of another familiar: b/],
  [{ a: "nobody" }, /expected the id of another familiar/],
])("the successors %j are refused", (successors, message) => {
  const familiars = Object.entries(successors).map(([id, escalate_to]) => ({
    id,
    harness: "codex",
    escalate_to,
  }));
  expect(() => parseConfig(JSON.stringify({ familiars }), "familiard.yml")).toThrow(message);
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createRun } from "../src/run/lifecycle.ts";
import { candidateOf, STATES } from "../src/run/run.ts";
import { at, checkpoint, DONE, INPUTS, request, runAfter, send } from "./support/runs.ts";

const UNVERIFIED = { ...DONE, verification: { kind: "pending" } };
const QUESTION = { status: "question", text: "Why?", hasWork: true };
const PULL = { kind: "opened", pullRequest: { number: 8, url: "u" }, head: "b" };
const FAILURE = { cause: "It broke.", detail: "no such host" };

const claimed = { type: "claimed" };
const prepared = { type: "prepared", inputs: INPUTS };
const saved = (...fields) => ({ type: "saved", checkpoint: checkpoint(...fields) });
const ended = (outcome = DONE) => ({ type: "ended", outcome });
const failed = { type: "failed", failure: FAILURE };
const cancelled = { type: "cancelled", reason: "alice cancelled it." };
const withdrawn = { type: "withdrawn", reason: "The issue was closed." };
const requeued = (isAfresh = false) => ({ type: "requeued", isAfresh });
const moved = { type: "branch_moved" };
const rebased = {
  type: "saved",
  target: { ...INPUTS.target, start: "c" },
  checkpoint: { ...checkpoint(UNVERIFIED, { bundle: "b2", base: "c" }), flow: "rebase" },
};
const discarded = { type: "discarded", reason: "alice discarded it." };
const superseded = { type: "superseded", by: "r2" };
const published = (result) => ({ type: "published", result });
const reported = { type: "reported" };
const forgotten = { type: "memory_forgotten" };
const released = (second) => ({
  type: "released",
  by: { kind: "person", name: "alice" },
  moment: at(second),
});

const RUNNING = [claimed, prepared];
const PUBLISHING = [...RUNNING, saved(), ended()];
const hold = (needsApproval, fields) => [
  published({ kind: "held", reason: "Why", needsApproval, ...fields }),
  reported,
];
const HELD = [...PUBLISHING, ...hold(true)];
const WORK = { candidate: { bundle: "b1" } };
const REBASE = { checkpoint: { flow: "rebase", stage: "moved" } };

test.each([
  ["is requested", [], "queued", { starts: 0 }],
  ["is claimed from a worker that was lost", [claimed, claimed], "running", { starts: 2, lostWorkers: 1 }],
  ["is requeued and claimed", [claimed, requeued(), claimed], "running", { starts: 2, lostWorkers: 0 }],
  [
    "is withdrawn before it starts",
    [withdrawn],
    "publishing",
    { candidate: null, outcome: { status: "cancelled" } },
  ],
  [
    "fails before its harness",
    [claimed, failed],
    "publishing",
    { inputs: null, outcome: { status: "failed", ...FAILURE } },
  ],
  [
    "claims work that it never saved",
    [...RUNNING, ended()],
    "publishing",
    { candidate: null, outcome: { hasWork: false } },
  ],
  ["is requeued after saving", [...RUNNING, saved(), requeued()], "queued", { checkpoint: WORK }],
  ["loses memory after saving", [...RUNNING, saved(), requeued(true)], "queued", { checkpoint: null }],
  [
    "fails during verify",
    [...RUNNING, saved(UNVERIFIED), failed],
    "publishing",
    {
      ...WORK,
      outcome: {
        status: "done",
        text: "Fixed it.",
        verification: { kind: "interrupted", reason: "It broke. `no such host`" },
      },
    },
  ],
  [
    "fails after verify",
    [...RUNNING, saved(), failed],
    "publishing",
    {
      ...WORK,
      outcome: { status: "done", notes: ["A later step did not finish. It broke. `no such host`"] },
    },
  ],
  [
    "is cancelled after saving",
    [...RUNNING, saved(), cancelled],
    "publishing",
    { ...WORK, outcome: { status: "cancelled", text: "Fixed it." } },
  ],
  ["is withdrawn with saved work", [...RUNNING, saved(), requeued(), withdrawn], "publishing", WORK],
  ["is published", [...PUBLISHING, published(PULL), reported], "done", { result: PULL }],
  [
    "did a part",
    [...RUNNING, saved(), ended({ ...DONE, status: "partial" }), published(PULL), reported],
    "done",
    {},
  ],
  [
    "asks a question",
    [...RUNNING, saved(QUESTION), ended(QUESTION), published({ kind: "unpublished" }), reported],
    "question",
    WORK,
  ],
  [
    "finds its branch moved",
    [...PUBLISHING, moved],
    "queued",
    { checkpoint: { ...WORK, ...REBASE.checkpoint }, round: 1, rebases: 1 },
  ],
  ["is being rebased", [...PUBLISHING, moved, claimed], "running", REBASE],
  [
    "has been rebased",
    [...PUBLISHING, moved, claimed, rebased, ended()],
    "publishing",
    { candidate: { bundle: "b2", base: "c" }, inputs: { target: { start: "c" } }, rebaseFailure: null },
  ],
  [
    "cannot be rebased",
    [...PUBLISHING, moved, claimed, failed],
    "publishing",
    { ...WORK, outcome: DONE, rebaseFailure: FAILURE },
  ],
  ["is held", HELD, "held", { ...WORK, isApproved: false }],
  [
    "is discarded",
    [...HELD, discarded],
    "publishing",
    { candidate: null, round: 1, outcome: { status: "cancelled", cause: discarded.reason, hasWork: false } },
  ],
  ["is superseded", [...HELD, superseded], "done", { result: { kind: "unpublished", supersededBy: "r2" } }],
  [
    "is released from the gate",
    [...HELD, released(5)],
    "publishing",
    { isApproved: true, result: null, round: 1, moment: at(5) },
  ],
  [
    "is released after an error",
    [...PUBLISHING, ...hold(false), released(5)],
    "publishing",
    { isApproved: false },
  ],
  [
    "is approved, fails, and is released again",
    [...HELD, released(5), ...hold(false), released(6)],
    "publishing",
    { isApproved: true },
  ],
  [
    "is released after rebases",
    [...PUBLISHING, moved, claimed, failed, ...hold(false), released(5)],
    "publishing",
    { rebases: 0, rebaseFailure: null },
  ],
  [
    "is released after its rebase failed",
    [...PUBLISHING, moved, claimed, rebased, failed, ...hold(false, { needsRebase: true }), released(5)],
    "queued",
    { ...REBASE, rebases: 1, isApproved: false },
  ],
  [
    "is withdrawn with work that rests on forgotten memory",
    [...RUNNING, saved(), requeued(), withdrawn, forgotten],
    "publishing",
    { candidate: null, outcome: { status: "cancelled", text: "", hasWork: false } },
  ],
])("a run that %s", (_, events, state, fields) => {
  expect(runAfter(events)).toMatchObject({ state, ...fields });
});

test.each([
  [
    "the result of a worker that was replaced",
    [...RUNNING, claimed],
    { ...ended(), fence: { starts: 1, round: 0 } },
  ],
  ["the result of a worker that requeued it", [...RUNNING, requeued()], ended()],
  [
    "a publisher of an earlier round",
    [...HELD, released(5)],
    { ...published(PULL), fence: { starts: 1, round: 0 } },
  ],
  ["a job of an earlier round", [...PUBLISHING, moved], { type: "claimed", round: 0 }],
  ["a withdrawal, while a worker has it", RUNNING, withdrawn],
  ["a checkpoint before its inputs", [claimed], saved()],
  ["a checkpoint without the work that it had", [...RUNNING, saved()], saved(DONE, null)],
  ["a second result", [...PUBLISHING, published(PULL)], published({ kind: "nothing" })],
  ["a rebase with no work", [withdrawn], moved],
  [
    "a release of what is not held",
    [...PUBLISHING, published({ kind: "unpublished" }), reported],
    released(5),
  ],
  ["a discard, once it is released", [...HELD, released(5)], discarded],
  ["a release, once it is discarded", [...HELD, discarded], released(5)],
  ["a release that arrived before the hold", HELD, released(0)],
  [
    "an old release that is delivered late",
    HELD,
    { ...released(5), moment: { happenedAt: -61_000, receivedAt: 5000 } },
  ],
  ["forgotten memory once its work is complete", PUBLISHING, forgotten],
  ["the same release again", [...HELD, released(5), ...hold(false)], released(5)],
  ["more words once it has started", RUNNING, { type: "extended", request: request({ joined: ["r2"] }) }],
])("a run ignores %s", (_, events, event) => {
  expect(send(runAfter(events), event)).toBeUndefined();
});

describe("after any sequence of events", () => {
  const outcomes = [DONE, UNVERIFIED, QUESTION, { status: "failed", cause: "No.", text: "", hasWork: false }];
  const results = [
    PULL,
    { kind: "nothing" },
    { kind: "unpublished" },
    hold(true)[0].result,
    hold(false)[0].result,
    hold(false, { needsRebase: true })[0].result,
  ];
  const event = fc.oneof(
    ...[
      claimed,
      prepared,
      failed,
      cancelled,
      withdrawn,
      moved,
      rebased,
      forgotten,
      reported,
      discarded,
      superseded,
    ].map((each) => fc.constant(each)),
    fc.constantFrom(...outcomes).map(ended),
    fc.constantFrom(...outcomes.flatMap((outcome) => [saved(outcome), saved(outcome), saved(outcome, null)])),
    fc.constantFrom(...results).map(published),
    fc.boolean().map(requeued),
    fc.integer({ min: 2, max: 9 }).map(released),
  );
  const SETTLED = ["inputs", "outcome", "candidate", "result"];
  const FIELDS = {
    queued: ["inputs", "checkpoint"],
    running: ["inputs", "checkpoint"],
    publishing: [...SETTLED, "rebaseFailure"],
    held: SETTLED,
    question: SETTLED,
    done: SETTLED,
    failed: SETTLED,
    cancelled: SETTLED,
  };
  const ALL_FIELDS = new Set(Object.values(FIELDS).flat());

  /** Calls `check` for each event that applies, on runs that went through JSON as stored ones do. Returns the states seen. */
  function forAllSteps(check) {
    const seen = new Set();
    // Early endings would leave the later states unexplored.
    const start = fc.constantFrom([], RUNNING, [...RUNNING, saved()], PUBLISHING, HELD);
    const property = fc.property(
      start,
      fc.array(event, { minLength: 40, maxLength: 80 }),
      (first, events) => {
        let run = createRun(request(), 0);
        for (const each of [...first, ...events]) {
          const next = send(run, each);
          if (!next) continue;
          const stored = JSON.parse(JSON.stringify(next));
          check(run, each, stored);
          seen.add(stored.state);
          run = stored;
        }
      },
    );
    fc.assert(property, { seed: 20_261_226, numRuns: 300 });
    return [...seen].sort();
  }

  test("each state has its data, and no other state's", () => {
    const states = forAllSteps((_before, _event, run) => {
      expect(
        Object.keys(run)
          .filter((key) => ALL_FIELDS.has(key))
          .sort(),
      ).toEqual(FIELDS[run.state].toSorted());
      if (run.checkpoint || candidateOf(run)) expect(run.inputs).not.toBeNull();
      if (run.state === "held") expect(run.candidate).not.toBeNull();
      if (FIELDS[run.state] === SETTLED) expect(run.result).not.toBeNull();
      if (run.state === "held") expect(run.result.kind).toBe("held");
      if (run.state === "question") expect(run.outcome.status).toBe("question");
      if (run.outcome) expect(run.outcome.hasWork).toBe(run.candidate !== null);
      expect(run.timeline.at(-1).state).toBe(run.state);
    });
    expect(states).toEqual(STATES.toSorted());
  });

  test("a saved candidate is only ever replaced by a newer one, unless it is discarded or its memory was revoked", () => {
    forAllSteps((before, event, after) => {
      const isDropped =
        [forgotten, discarded].includes(event) || (event.isAfresh && before.state === "running");
      if (!candidateOf(before) || isDropped) return;
      const newer = event.checkpoint?.candidate;
      expect(candidateOf(after)).toEqual(newer ?? candidateOf(before));
    });
  });
});

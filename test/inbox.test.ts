import { expect, test } from "vitest";
import { admit, dequeue, EMPTY_INBOX, INBOX_LIMIT, readmit } from "../src/run/inbox.ts";
import { at, request } from "./support/runs.ts";

const TRIAGE = { trust: "collaborator", needsAllow: "triage" };

const asked = (id, second, fields) =>
  request({ id, moment: at(second), task: { kind: "respond_to_mention", words: id }, ...fields });
const handed = (id, second, handover, fields) => request({ id, moment: at(second), handover, ...fields });
const automatic = (id, kind) => asked(id, 5, { actorKind: "system", task: { kind, words: "" } });
const ended = (id, failedAt) => (inbox) => dequeue(inbox, { id, round: 0 }, { failedAt });

/** Each step is a request, or a function of the inbox. Gives what became of the last, and the ids that wait. */
function play(steps, cancellations = []) {
  let [inbox, kind] = [EMPTY_INBOX, null];
  for (const step of steps) {
    const admission = typeof step === "function" ? { inbox: step(inbox) } : admit(inbox, step, cancellations);
    [inbox, kind] = [admission.inbox ?? inbox, admission.kind];
  }
  return { kind, ids: inbox.requests.map(({ id }) => id).join(" "), inbox };
}

const A = asked("a", 1);
const ASSIGNED = handed("a", 1, "assigned");

test.each([
  ["the same request again", [A, A], "known", "a"],
  ["a second request, while the first runs", [A, asked("b", 2)], "added", "a b"],
  ["a third", [A, asked("b", 2), asked("c", 3)], "joined", "a b"],
  ["one that was joined, again", [A, asked("b", 2), asked("c", 3), asked("c", 3)], "known", "a b"],
  ["a third for another familiar", [A, asked("b", 2), asked("c", 3, { familiar: "nova" })], "added", "a b c"],
  ["a third with less trust", [A, asked("b", 2), asked("c", 3, { access: TRIAGE })], "added", "a b c"],
  [
    "a third from another collaborator",
    [A, asked("b", 2, { access: TRIAGE }), asked("c", 3, { access: TRIAGE, actor: "tom" })],
    "added",
    "a b c",
  ],
  ["a third that answers a question", [A, asked("b", 2), asked("c", 3, { resumes: "q" })], "added", "a b c"],
  [
    "a review that arrives late",
    [A, asked("c", 3), asked("b", 2, { task: { kind: "review", words: "" } })],
    "added",
    "a b c",
  ],
  ["a label on an issue that is being fixed", [ASSIGNED, handed("b", 500, "labeled cody")], "known", "a"],
  ["a label just after the fix", [ASSIGNED, ended("a"), handed("b", 30, "labeled cody")], "known", ""],
  ["a label long after the fix", [ASSIGNED, ended("a"), handed("b", 500, "labeled cody")], "added", "b"],
  [
    "a label just after a failure",
    [ASSIGNED, ended("a", 5000), handed("b", 30, "labeled cody")],
    "added",
    "b",
  ],
  ["a second assignment", [ASSIGNED, handed("b", 2, "assigned")], "added", "a b"],
  [
    "a maintainer's label after a collaborator's assignment",
    [handed("a", 1, "assigned", { access: TRIAGE }), handed("b", 2, "labeled cody")],
    "added",
    "a b",
  ],
  [
    "a failing check during a fix",
    [automatic("a", "fix_checks"), automatic("b", "fix_checks")],
    "known",
    "a",
  ],
  ["a push during a review", [automatic("a", "review"), automatic("b", "review")], "added", "a b"],
  [
    "another push",
    [automatic("a", "review"), automatic("b", "review"), automatic("c", "review")],
    "known",
    "a b",
  ],
  [
    "a failing check after two tries",
    [
      automatic("a", "fix_checks"),
      ended("a"),
      automatic("b", "fix_checks"),
      ended("b"),
      automatic("c", "fix_checks"),
    ],
    "exhausted",
    "",
  ],
])("%s", (_, steps, kind, ids) => {
  expect(play(steps)).toMatchObject({ kind, ids });
});

test("a request does not join or repeat one that was cancelled", () => {
  const cancellations = [{ moment: at(2), reason: "Stop." }];
  expect(play([A, asked("b", 2), asked("c", 3)], cancellations).ids).toBe("a b c");
  expect(play([ASSIGNED, handed("b", 3, "labeled cody")], cancellations).ids).toBe("a b");
});

test("joined requests keep their order and their authors, whichever delivery came first", () => {
  const { inbox } = play([A, asked("c", 3, { actor: "bob" }), asked("b", 2)]);
  expect(inbox.requests[1]).toMatchObject({
    id: "c",
    actor: "alice",
    task: { words: "b\n\n---\n\nThen bob wrote:\n\nc" },
  });
});

test("an inbox has a limit", () => {
  const steps = Array.from({ length: INBOX_LIMIT + 1 }, (_, index) =>
    asked(`r${index}`, index, { familiar: `f${index}` }),
  );
  expect([play(steps.slice(0, -1)).kind, play(steps).kind]).toEqual(["added", "full"]);
});

test("a released run is back in its inbox once, and the end of its earlier round does not remove it", () => {
  const release = (inbox) => readmit(inbox, { ...A, round: 1 });
  expect(play([A, release, ended("a"), release]).inbox.requests).toMatchObject([{ id: "a", round: 1 }]);
  expect(play([A, ended("a"), asked("b", 2), release, release]).ids).toBe("b a");
});

const listening = (inbox) => ({ ...inbox, listener: "a" });
const INLINE = { kind: "address_review_comment", words: "b", comments: [{ id: 1 }] };

test.each([
  ["a mention", [ASSIGNED, listening, asked("b", 2)], "steering", "a"],
  ["that mention again", [A, listening, asked("b", 2), asked("b", 2)], "known", "a"],
  ["one for another familiar", [A, listening, asked("b", 2, { familiar: "nova" })], "added", "a b"],
  ["one with less trust", [A, listening, asked("b", 2, { access: TRIAGE })], "added", "a b"],
  ["one behind a request that waits", [A, asked("b", 2), listening, asked("c", 3)], "joined", "a b"],
  [
    "a request for a review",
    [A, listening, asked("b", 2, { task: { kind: "review", words: "b" } })],
    "added",
    "a b",
  ],
  ["an inline comment", [A, listening, asked("b", 2, { task: INLINE })], "added", "a b"],
  [
    "a mention, during a review",
    [asked("a", 1, { task: { kind: "review", words: "" } }), listening, asked("b", 2)],
    "added",
    "a b",
  ],
])("while a harness listens, %s", (_, steps, kind, ids) => {
  expect(play(steps)).toMatchObject({ kind, ids });
});

test("of the messages for a run, those that it did not deal with come next, once", () => {
  const end = (inbox) => dequeue(inbox, { id: "a", round: 0 }, { steered: ["b"] });
  const { ids, inbox } = play([
    A,
    listening,
    asked("b", 2),
    asked("c", 3),
    asked("d", 4, { familiar: "nova" }),
    end,
    end,
  ]);
  expect([ids, inbox.steering, inbox.listener]).toEqual(["c d", undefined, undefined]);
});

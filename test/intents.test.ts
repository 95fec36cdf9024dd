import { describe, expect, test } from "vitest";
import { cancellationsOf, idOf, intentsOf } from "../src/dispatch/intents.ts";
import { reviewIntents } from "../src/dispatch/review-intents.ts";

const cody = { id: "cody", login: "Cody-Familiar", labels: ["cody"] };
const nova = { id: "nova", labels: ["Docs"] };
const familiars = [cody, nova];

/** A trigger on an open issue, unless `thread` says otherwise. */
function triggerOf(event, thread) {
  return {
    delivery: "d1",
    actor: "alice",
    moment: { happenedAt: 0, receivedAt: 0 },
    event,
    thread: { repo: { id: 1 }, kind: "issue", number: 1, title: "Bug", body: "", isOpen: true, ...thread },
  };
}

/** What a review asks for. Its inline comments get the ids 1, 2 and so on. */
function askedByReview({ body, approves = false, inline = [], author, askedIn }) {
  const comments = inline.map((body, index) => ({
    id: index + 1,
    rootId: index + 1,
    body,
    path: "a.ts",
    line: 3,
    diffHunk: "",
  }));
  const summary = body === undefined ? undefined : { body, approves };
  return reviewIntents({ summary, comments }, "review 9", {
    familiars,
    author,
    people: new Set(["dana"]),
    askedIn,
  });
}

/** `cody fix_issue` or `cody cancel`, followed by the ids of the inline comments that a run is to address. */
function brief(intents) {
  return intents.map(({ familiar, kind, command, task }) =>
    [familiar.id, command?.verb ?? task?.kind ?? kind, ...(task?.comments ?? []).map(({ id }) => id)].join(
      " ",
    ),
  );
}

const PULL = { kind: "pull_request" };
const comment = (body, id = 7) => ({ kind: "comment", id, body });
const opened = (fields) => ({ kind: "opened", assignees: [], labels: [], ...fields });

describe("on a thread,", () => {
  test.each([
    [
      "an assignment, in any letter case,",
      { kind: "assigned", login: "cody-FAMILIAR" },
      {},
      ["cody fix_issue"],
    ],
    [
      "an assignment to whoever has the familiar's id as a login",
      { kind: "assigned", login: "cody" },
      {},
      [],
    ],
    [
      "an assignment of a closed issue",
      { kind: "assigned", login: cody.login },
      { isOpen: false },
      ["cody hint"],
    ],
    ["an assignment of a pull request", { kind: "assigned", login: cody.login }, PULL, ["cody hint"]],
    ["a label on a pull request", { kind: "labeled", label: "docs" }, PULL, ["nova hint"]],
    ["a request for its review", { kind: "review_requested", login: cody.login }, PULL, ["cody review"]],
    ["a request for a person's review", { kind: "review_requested", login: "dana" }, PULL, []],
    [
      "a new pull request that asks for a review",
      opened(),
      { ...PULL, body: "@cody review" },
      ["cody review"],
    ],
    [
      "a new pull request with an order",
      opened(),
      { ...PULL, body: "@cody fix lint" },
      ["cody address_review_comment"],
    ],
    [
      "an edit that adds a mention",
      { kind: "edited", before: "Why?", body: "@cody why?" },
      {},
      ["cody hint"],
    ],
    ["an edit of a request", { kind: "edited", before: "@cody wy?", body: "@cody why?" }, {}, []],
    ["a familiar's label, in any letter case,", { kind: "labeled", label: "docs" }, {}, ["nova fix_issue"]],
    ["another label", { kind: "labeled", label: "bug" }, {}, []],
    ["a new issue with a question", opened(), { body: "@cody why?" }, ["cody respond_to_mention"]],
    ["a new issue with an order", opened(), { body: "@cody fix this" }, ["cody fix_issue"]],
    ["a new issue with a command", opened(), { body: "@cody help" }, ["cody help"]],
    [
      "a new issue with a mention and the assignee",
      opened({ assignees: [cody.login] }),
      { body: "@cody look" },
      ["cody fix_issue"],
    ],
    [
      "a new issue with a mention and the label",
      opened({ labels: ["cody"] }),
      { body: "@cody look" },
      ["cody fix_issue"],
    ],
    ["a new issue with only the label, which has its own delivery,", opened({ labels: ["cody"] }), {}, []],
    ["a question", comment("Hey @Cody, why does this fail?\r\n"), {}, ["cody respond_to_mention"]],
    [
      "a question that begins like a command",
      comment("@cody remember when we dropped v1?"),
      {},
      ["cody respond_to_mention"],
    ],
    ["fix on an issue", comment("@cody fix this"), {}, ["cody fix_issue"]],
    ["fix on a pull request", comment("@cody fix the typo"), PULL, ["cody address_review_comment"]],
    ["review on a pull request", comment("@cody review"), PULL, ["cody review"]],
    ["review on an issue", comment("@cody review"), {}, ["cody respond_to_mention"]],
    ["a command with its object", comment("@cody cancel this"), {}, ["cody cancel"]],
    ["a command", comment("@cody cancel please!"), {}, ["cody cancel"]],
    [
      "a comment to two familiars",
      comment("@cody fix it, and @nova say why"),
      {},
      ["cody fix_issue", "nova respond_to_mention"],
    ],
    ["a quoted order", comment("> @cody fix this\n\nI agree."), {}, []],
  ])("%s asks for what it should", (_, event, thread, expected) => {
    expect(brief(intentsOf(triggerOf(event, thread), familiars))).toEqual(expected);
  });

  test.each([
    ["@cody fix this", ""],
    ["@cody fix this without new dependencies", "@cody fix this without new dependencies"],
    ["@cody why?\r\n\r\nIt worked.\r\n", "@cody why?\r\n\r\nIt worked.\r\n"],
  ])("%j gives its run the words %j", (body, words) => {
    expect(intentsOf(triggerOf(comment(body)), familiars)).toMatchObject([{ task: { words } }]);
  });

  test.each([
    ["Looks good, thanks @cody!", true],
    ["@cody +1, nice work", true],
    ["@cody", false],
    ["@cody ship it", false],
    ["@cody looks good to you?", false],
    ["Thanks @cody, 1", false],
  ])("%j is only thanks: %s", (body, isThanks) => {
    expect(intentsOf(triggerOf(comment(body)), familiars)).toMatchObject([{ isThanks }]);
  });

  test.each([
    ...[
      "stop",
      "STOP!!!",
      "please stop working on this PR",
      "abort",
      "can you stop?",
      "never mind",
      "**stop** 🛑",
    ],
    ...[
      "wait, stop. Wrong issue!",
      "wrong issue, stop",
      "stop: I will do it myself",
      "stop what you're doing",
    ],
    ...[
      "cancel this request",
      "bitte abbrechen",
      "hör auf",
      "arrête s'il te plaît",
      "para por favor",
      "стоп",
    ],
    ...[
      "止めてください",
      "キャンセルして",
      "请停止",
      "중지해주세요",
      "stop\n\nBest regards,\nAlice Smith\nStaff Engineer, Acme",
    ],
  ])("@cody %j is a stop", (words) => {
    expect(intentsOf(triggerOf(comment(`@cody ${words}`)), familiars)).toMatchObject([{ isStop: true }]);
  });

  test.each([
    ...[
      "stop using tabs",
      "don't stop",
      "did you stop?",
      "stop after the tests pass",
      "cancel `timer` on unmount",
    ],
    ...[
      "the cancel button is broken",
      "never mind, make it blue",
      "use tabs, then stop",
      "stop, use spaces instead",
    ],
    ...["no cancelar", "no pare", "para esto, usa tabs", "can this job abort?", "would it stop working?"],
    ...["it can just abort", "add two buttons: save, cancel", "タブを使うのをやめて", "停止按钮坏了"],
    "\n\n> stop\n\nwhy does it say that?",
  ])("@cody %j is for the harness", (words) => {
    expect(intentsOf(triggerOf(comment(`@cody ${words}`)), familiars)).toMatchObject([{ isStop: false }]);
  });

  test("in a review, only a summary without comments can be a stop", () => {
    const reviews = [
      { body: "@cody stop" },
      { inline: ["Rename it", "@cody abort here, the input is invalid"] },
    ];
    expect(reviews.flatMap((review) => askedByReview({ ...review, author: cody }))).toMatchObject([
      { isStop: true },
      { isStop: false, task: { comments: [{ id: 1 }, { id: 2 }] } },
    ]);
  });

  test.each([opened({ labels: ["cody"] }), { kind: "labeled", label: "cody" }])(
    "the base that an issue asks for is in the delivery %j",
    (event) => {
      const body = "It crashes on main\r\n@cody fix this on release/1.x\r\n";
      expect(intentsOf(triggerOf(event, { body }), familiars)).toMatchObject([{ base: "release/1.x" }]);
    },
  );

  test("a request has the same id in every delivery, and no other request has it", () => {
    const idIn = (trigger) => idOf(intentsOf(trigger, familiars)[0], trigger.thread);
    const first = triggerOf(comment("@cody why?"));
    expect(idIn({ ...first, delivery: "d2" })).toBe(idIn(first));

    const others = [
      triggerOf(comment("@cody why?", 8)),
      triggerOf(comment("@nova why?")),
      triggerOf(first.event, { number: 2 }),
    ];
    expect(new Set([first, ...others].map(idIn)).size).toBe(4);
  });

  test.each([
    [{ kind: "closed" }, {}, [{ reason: "The issue was closed." }]],
    [{ kind: "closed" }, PULL, [{ reason: "The pull request was closed." }]],
    [
      { kind: "unassigned", login: cody.login },
      {},
      [{ reason: "The issue was unassigned.", familiar: "cody", task: "fix_issue" }],
    ],
    [
      { kind: "unlabeled", label: "Docs" },
      {},
      [{ reason: "The issue's label was removed.", familiar: "nova", task: "fix_issue" }],
    ],
    [{ kind: "deleted" }, {}, [{ reason: "The issue was deleted." }]],
    [{ kind: "transferred" }, {}, [{ reason: "The issue was transferred." }]],
    [
      { kind: "review_request_removed", login: cody.login },
      PULL,
      [{ reason: "The request for a review was removed.", familiar: "cody", task: "review" }],
    ],
    [{ kind: "unassigned", login: "alice" }, {}, []],
    [{ kind: "unlabeled", label: "bug" }, {}, []],
    [{ kind: "labeled", label: "cody" }, {}, []],
  ])("%j on %j cancels %j", (event, thread, expected) => {
    const trigger = triggerOf(event, thread);
    expect(cancellationsOf(trigger, familiars)).toEqual(
      expected.map((each) => ({ ...each, moment: trigger.moment })),
    );
  });
});

describe("a review of a familiar's own pull request", () => {
  test.each([
    [
      "with remarks that name nobody",
      { body: "Not yet", inline: ["Rename it", "Test it"] },
      ["cody address_review_comment 1 2"],
    ],
    ["that approves", { body: "Just what I had in mind", approves: true }, []],
    [
      "that approves, with an inline remark,",
      { body: "Good", approves: true, inline: ["A typo"] },
      ["cody address_review_comment 1"],
    ],
    [
      "that approves and names the familiar",
      { body: "@cody add a test", approves: true },
      ["cody address_review_comment"],
    ],
    ["that only says LGTM", { body: "LGTM 👍", inline: ["Nice, thanks"] }, []],
    ["that thanks the familiar by name", { body: "LGTM, thanks @cody!", approves: true }, []],
    ["that asks a person", { inline: ["@dana what do you think?"] }, []],
    [
      "that asks another familiar",
      { inline: ["Rename it", "@nova document it"] },
      ["cody address_review_comment 1", "nova address_review_comment 2"],
    ],
    [
      "with an annotation",
      { inline: ["Add @Override here", "Use @types/node"] },
      ["cody address_review_comment 1 2"],
    ],
    [
      "that hands its remarks to another familiar",
      { body: "@nova please address", inline: ["Rename it"] },
      ["nova address_review_comment 1"],
    ],
    [
      "that asks another familiar for a review",
      { body: "@nova review", inline: ["Rename it"] },
      ["cody address_review_comment 1", "nova review"],
    ],
    [
      "that only speaks of its author",
      { inline: ["@nova undo what @cody did"] },
      ["nova address_review_comment 1"],
    ],
    [
      "that goes on with another familiar's thread",
      { inline: ["Not quite"], askedIn: new Map([[1, nova]]) },
      ["nova address_review_comment 1"],
    ],
    ["that cancels", { body: "@cody cancel", inline: ["Rename it"] }, ["cody cancel"]],
  ])("%s asks for what it should", (_, review, expected) => {
    expect(brief(askedByReview({ ...review, author: cody }))).toEqual(expected);
  });
});

describe("a review of a person's pull request", () => {
  test.each([
    ["with remarks that name nobody", { body: "Not yet", inline: ["Rename it"] }, []],
    [
      "with one remark for the familiar",
      { inline: ["Rename it", "@cody test it"] },
      ["cody address_review_comment 2"],
    ],
    [
      "whose summary names the familiar",
      { body: "@cody see my comments", inline: ["Rename it", "@dana why?"] },
      ["cody address_review_comment 1"],
    ],
    ["that asks only for a review", { inline: ["@cody review this"] }, ["cody review"]],
    [
      "that asks for a review and a change",
      { body: "@cody review", inline: ["@cody rename it"] },
      ["cody address_review_comment 1"],
    ],
    [
      "with a command and a remark",
      { inline: ["@cody status", "@cody test it"] },
      ["cody status", "cody address_review_comment 2"],
    ],
  ])("%s asks for what it should", (_, review, expected) => {
    expect(brief(askedByReview(review))).toEqual(expected);
  });

  test("says where a review was asked for, and answers a command in its review thread", () => {
    expect(askedByReview({ inline: ["@cody review this", "@nova help"] })).toMatchObject([
      { command: { verb: "help" }, rootId: 2 },
      { task: { words: "On `a.ts`, line 3: @cody review this" } },
    ]);
  });
});

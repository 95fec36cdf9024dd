// What the host makes of a harness's report: whether it is a review, which issues it closes, and what it may edit.

import { describe, expect, test } from "vitest";
import { readReport } from "../src/harness/report.ts";
import { withClosing } from "../src/publish/closing.ts";
import { editPullRequest, hasEdits } from "../src/publish/edits.ts";
import { closingLine, withClosingLine } from "../src/publish/render/closing-line.ts";
import { pullRequestText } from "../src/publish/render/pull-request.ts";
import { turnsOutAsReview } from "../src/run/task.ts";
import { DONE, INPUTS, request } from "./support/runs.ts";

const HOME = { site: new URL("https://github.com"), names: ["acme/app"] };
const ON_PULL = { ...INPUTS.target, kind: "pull_request", pullRequest: { number: 7 } };
const ISSUE_2 = "https://github.com/acme/app/issues/2";
const FINDING = { severity: "high", file: "a", title: "Wrong", body: "" };

function asked(words, { thread, kind = "fix_issue", ...fields } = {}) {
  const run = request({ task: { kind, words }, ...fields });
  Object.assign(run.origin.thread, thread);
  return run;
}

test("a report's issues are read as a model may write them", async () => {
  const json = JSON.stringify({ closes: [1, "2", "#3", "four", -5], partial: true });
  const { report, isPartial, notes } = await readReport(undefined, async () => json);
  expect([report.closes, report.findings, isPartial]).toEqual([[1, 2, 3], [], true]);
  expect(notes.join()).toContain("Dropped 2 items");
});

test.each([
  ["respond_to_mention", { findings: [FINDING] }, true],
  ["respond_to_mention", { review: true, findings: [], title: "Better title" }, true],
  ["respond_to_mention", { findings: [] }, false],
  ["respond_to_mention", { findings: [FINDING], title: "Fix what I found" }, false],
  ["respond_to_mention", { findings: [FINDING], review: false }, false],
  ["address_review_comment", { findings: [FINDING] }, true],
  ["address_review_comment", { findings: [FINDING], subject: "Fix what I found" }, false],
  ["fix_issue", { review: true, findings: [FINDING] }, false],
])("%s with the report %j turns out as a review: %s", (kind, report, expected) => {
  expect(turnsOutAsReview(kind, report)).toBe(expected);
});

describe("a new pull request for issue 7", () => {
  const OWN_DESCRIPTION = {
    handover: "opened",
    thread: { body: "@cody fix this and #3", author: { login: "alice" } },
  };
  test.each([
    ["", {}, {}, "Closes #7"],
    ["@cody fix it, with no new dependency", {}, {}, "Closes #7"],
    ["@cody nur Punkt 1, das Issue bleibt offen", { closes: [] }, {}, "Refs #7"],
    ["@cody fix item 1 only. Do not close this issue", { text: "Fixes #7" }, {}, "Refs #7"],
    ["@cody fix it, but don't close #3", { closes: [7] }, {}, "Closes #7"],
    ["", { status: "partial", closes: [7] }, {}, "Refs #7"],
    ["", { status: "failed", isAtLimit: true }, {}, "Refs #7"],
    ["@cody fix this and #3, and close both", { closes: [7, 3] }, {}, "Closes #7, closes #3"],
    ["@cody fix this and #3, and close both", { text: "Also closes #3." }, {}, "Closes #7, closes #3"],
    ["@cody fix https://github.com/acme/app/issues/3 first", { closes: [3] }, {}, "Closes #3. Refs #7"],
    ["@cody fix it as in #3", {}, {}, "Closes #7"],
    ["@cody fix this", { closes: [7, 3] }, {}, "Closes #7"],
    ["@cody fix this and other/app#3", { closes: [7, 3] }, {}, "Closes #7"],
    ["> Shall I close #3?\n\nNo", { closes: [7, 3] }, {}, "Closes #7"],
    ["", { closes: [7, 3] }, OWN_DESCRIPTION, "Closes #7, closes #3"],
    ["", { closes: [7, 3] }, { ...OWN_DESCRIPTION, actor: "dana" }, "Closes #7"],
    ["@cody fix this", { closes: [7, 3] }, { messages: ["@cody and #3"] }, "Closes #7, closes #3"],
  ])(
    "asked for with %j, reported as %j, with %j, says %j",
    (words, said, { messages = [], ...fields }, line) => {
      const run = asked(words, fields);
      const outcome = withClosing({ ...DONE, ...said }, { run, isNew: true, messages, home: HOME });
      expect(closingLine(outcome.closing)).toBe(line);
    },
  );

  test("closes nothing else by its title or its text, and says what it left open", () => {
    const run = asked("@cody fix a part");
    const said = { ...DONE, closes: [3], title: "Fix #7", text: "Fixes #7, and closes #3." };
    const outcome = withClosing(said, { run, isNew: true, messages: [], home: HOME });
    const { title, body } = pullRequestText({ ...run, state: "done", outcome }, {}, { head: "abc" });
    expect(title).toBe("Address #7");
    expect(body).toMatch(/^Refs #7\n\nAddresses #7, and addresses #3\./);
    expect(outcome.notes).toEqual(["Left open, since no maintainer named it in the request: #3."]);
  });
});

test.each([
  [
    "<!-- familiard:a -->\r\n\r\nCloses #1\r\n\r\nFixes #1.",
    [],
    [1],
    "<!-- familiard:a -->\n\nRefs #1\n\nFixes #1.",
  ],
  ["Closes #1. Refs #2\n\nText", [2], [], "Closes #1, closes #2\n\nText"],
  ["Text", [2], [], "Closes #2\n\nText"],
])("the description %j, made to close %j and not %j, is %j", (body, closes, refs, expected) => {
  expect(withClosingLine(body, { closes, refs })).toBe(expected);
});

describe("on a pull request that exists,", () => {
  const OWN = pullRequestText({ ...request(), state: "done", outcome: DONE }, {}, { head: "abc" }).body;
  const READER = { access: { trust: "collaborator" } };

  function edit(words, said, { body = "Fixes #2. By Dana.", isOwn = false, sources = [], ...fields } = {}) {
    const run = asked(words, {
      kind: "respond_to_mention",
      thread: { kind: "pull_request", body, author: { login: "dana" } },
      ...fields,
    });
    const reported = { status: "done", text: "Done.", hasWork: false, ...said };
    const outcome = withClosing(reported, { run, isNew: false, messages: [], home: HOME });
    const ended = { ...run, outcome, inputs: { ...INPUTS, target: ON_PULL, sources } };
    return editPullRequest(ended, { title: "Old", body, isOwn }, { isPushed: outcome.hasWork, home: HOME });
  }

  test.each([
    ["@cody give it a better title", { title: "New @dana" }, {}, "New dana"],
    ["@cody fix it, and retitle", { title: "New", subject: "Fix", hasWork: true }, {}, "New"],
    ['@cody fix it, and call it "New"', { title: "New", hasWork: true }, {}, "New"],
    ["@cody fix the typo", { title: "fix the typo", hasWork: true }, {}, "Old"],
    ["@cody retitle", { title: "New" }, READER, "Old"],
    ["@cody retitle", { title: "New" }, { sources: [{ trust: "external", author: "mallory" }] }, "Old"],
    ["@cody retitle", { title: "New" }, { sources: [{ trust: "external", author: "dana" }] }, "New"],
    ["", { title: "New" }, { actorKind: "system" }, "Old"],
  ])("%j with the report %j, by %j, leaves the title %j", (words, said, fields, title) => {
    expect(edit(words, said, fields).title).toBe(title);
  });

  test.each(["review", "plan"])("a %s edits nothing", (kind) => {
    expect(hasEdits({ ...asked("", { kind }), outcome: { title: "New", description: "New." } })).toBe(false);
  });

  test("a person's description is rewritten only for a maintainer, and still closes its issue and no other", () => {
    const said = { description: "New. Fixes #9, @dana." };
    expect(edit("@cody rewrite it", said)).toMatchObject({
      body: "Closes #2\n\nNew. Addresses #9, @\u200bdana.",
      said: ["The description is rewritten."],
    });
    expect(edit("@cody rewrite it", said, READER)).toMatchObject({
      body: "Fixes #2. By Dana.",
      said: [expect.stringContaining("The description is unchanged")],
    });
  });

  test("a summary that a person has edited is replaced when that is asked for, and otherwise it says why not", () => {
    const edited = { body: OWN.replace("Fixed it.", "Fixed it. Really."), isOwn: true };
    const { body } = edit("@cody rewrite it", { description: "New." }, edited);
    expect(body).toMatch(/^Closes #7\n\nNew\.\n\n---\n\n.*Not verified/);
    expect(edit("@cody fix it", { description: "New.", hasWork: true }, edited)).toMatchObject({
      body: edited.body,
      said: ["The description is unchanged, since a person has edited it."],
    });
  });

  test.each([
    ["@cody fix the typo", {}, {}, "Fixes #2. By Dana."],
    ["@cody fix the typo", { status: "partial" }, {}, "Fixes #2. By Dana."],
    ["@cody fix the typo", { closes: [] }, {}, "Fixes #2. By Dana."],
    ["@cody fix the typo", { description: "Mine.", hasWork: true }, {}, "Fixes #2. By Dana."],
    ["", { keepOpen: [2] }, { actorKind: "system" }, "Fixes #2. By Dana."],
    ["@cody it must not close the issue", { keepOpen: [2] }, {}, "Refs #2\n\nAddresses #2. By Dana."],
    [
      "@cody keep it open",
      { keepOpen: [2] },
      { body: `Fixes ${ISSUE_2}` },
      `Refs #2\n\nAddresses ${ISSUE_2}`,
    ],
    ["@cody rewrite it", { description: "New." }, { body: "Closes acme/lib#5" }, "New.\n\nCloses acme/lib#5"],
    ["@cody it also resolves #3", { closes: [2, 3] }, {}, "Closes #3\n\nFixes #2. By Dana."],
  ])("%j with the report %j, by %j, leaves %j", (words, said, fields, body) => {
    expect(edit(words, said, fields).body).toBe(body);
  });
});

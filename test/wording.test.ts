import { expect, test } from "vitest";
import { checkText, statusText } from "../src/publish/render/ending.ts";
import { noticeText } from "../src/publish/render/notices.ts";
import { pullRequestText } from "../src/publish/render/pull-request.ts";
import { checkpoint, DONE, INPUTS, runAfter, verifiedBy } from "./support/runs.ts";

const CODY = { name: "Cody" };
const PULL = { pullRequest: { number: 8, url: "https://github.test/8" }, head: "abc" };
const PATCH = { text: "+fixed\n", isWhole: true };
const NOTHING = { kind: "nothing" };
const checked = (code) => ({
  verification: verifiedBy(code, "1 failing"),
});

function ended(fields, request) {
  const outcome = { ...DONE, ...fields };
  const events = [
    { type: "claimed" },
    { type: "prepared", inputs: INPUTS },
    { type: "saved", checkpoint: checkpoint(outcome) },
  ];
  return runAfter([...events, { type: "ended", outcome }], request);
}

test.each([
  [
    "opened a pull request",
    {},
    { kind: "opened", ...PULL },
    /^\*\*Cody opened \[pull request #8\]/,
    "success",
    "Done",
  ],
  [
    "pushed verified work",
    checked(0),
    { kind: "pushed", ...PULL },
    /pushed abc to[\s\S]*\*\*Verified\*\*: `npm test` passes/,
    "success",
    "Verified",
  ],
  [
    "pushed work that fails",
    checked(1),
    { kind: "pushed", ...PULL },
    /Verification failed[\s\S]*1 failing/,
    "failure",
    "Verification failed",
  ],
  [
    "left files out of work that fails",
    { ...checked(1), leftOut: ["deps/lib", "local"] },
    { kind: "pushed", ...PULL },
    /not in its commits: `deps\/lib`, `local`/,
    "failure",
    "Verification failed",
  ],
  [
    "pushed with no verify",
    { verification: { kind: "no commands" } },
    { kind: "pushed", ...PULL },
    /Not verified\.\*\* The policy has no `verify`/,
    "success",
    "Done",
  ],
  [
    "pushed work that could not be verified",
    { verification: { kind: "interrupted", reason: "The disk is full." } },
    { kind: "pushed", ...PULL },
    /Not verified\.\*\* The disk is full/,
    "neutral",
    "Not verified",
  ],
  [
    "was released after it stopped at a limit",
    { status: "failed", cause: "It took too long.", isAtLimit: true },
    { kind: "pushed", ...PULL },
    /Not verified\.\*\* The run was stopped before `verify`/,
    "failure",
    "Failed",
  ],
  [
    "did a part",
    { status: "partial" },
    { kind: "opened", ...PULL },
    /only part of the task/,
    "neutral",
    "Partly done",
  ],
  ["changed nothing", {}, NOTHING, /finished without changing any files[\s\S]*Fixed it\./, "success", "Done"],
  [
    "failed",
    { status: "failed", cause: "@everyone broke it.", detail: "Oops" },
    NOTHING,
    /Cody failed\.\*\* @\u200beveryone[\s\S]*```\nOops/,
    "failure",
    "Failed",
  ],
  [
    "was cancelled with work",
    { status: "cancelled", cause: "Closed." },
    { kind: "unpublished", patch: PATCH },
    /cancelled[\s\S]*not pushed[\s\S]*\+fixed/,
    "cancelled",
    "Cancelled",
  ],
  [
    "has a question",
    { status: "question", text: "Why?" },
    NOTHING,
    /has a question[\s\S]*Why\?/,
    "neutral",
    "Has a question",
  ],
  [
    "is held by the gate",
    {},
    { kind: "held", reason: "It is large.", needsApproval: true },
    /held for a maintainer[\s\S]*It is large[\s\S]*To publish it, comment `@cody release r1`/,
    "neutral",
    "Held",
  ],
  [
    "is held after an error",
    {},
    { kind: "held", reason: "Publishing it failed.", needsApproval: false },
    /could not be published[\s\S]*To try again, comment `@cody release r1`/,
    "neutral",
    "Held",
  ],
  [
    "may not publish",
    {},
    { kind: "unpublished", reason: "It is a fork." },
    /was not published\.\*\*\n\nIt is a fork\.\n\nFixed it/,
    "neutral",
    "Not published",
  ],
])("the ending of a run that %s", (_, outcome, result, words, conclusion, title) => {
  const ending = { run: ended(outcome), result, byline: CODY };
  const posted = { replies: [], hasSummary: false };
  expect(statusText(ending, posted, [])).toMatch(words);
  const check = checkText(ending, posted);
  expect(check).toMatchObject({ conclusion, title });
  expect(check.buttons.includes("release")).toBe(result.kind === "held");
});

test.each([
  [{ kind: "queued", waitsFor: "worker" }, "waits for a free worker"],
  [{ kind: "queued", waitsFor: { requestsAhead: 2 } }, "2 earlier requests on this thread"],
  [{ kind: "queued", waitsFor: { slotLimit: 1 } }, "may have 1 run at once"],
  [{ kind: "working", steps: ["verify:\n npm test"] }, "`@cody cancel`.\n\n```\nverify: npm test"],
  [{ kind: "retrying", error: "Bad Gateway" }, "will try again.\n\n```\nBad Gateway"],
  [{ kind: "cannot store", isRedisFull: true }, "Redis has no room"],
  [{ kind: "cannot store", isRedisFull: false }, "the blob store is down"],
  [{ kind: "publication delayed" }, "It is kept, and will be tried again"],
])("the notice %j", (notice, words) => {
  expect(noticeText(runAfter([]), notice, CODY)).toContain(words);
});

test("a pull request closes its issue, and none when it has no thread", () => {
  expect(pullRequestText(ended({}), CODY, { head: "abc" })).toMatchObject({
    title: "Bug",
    body: expect.stringMatching(/^Closes #7/),
  });
  const request = {
    origin: { kind: "terminal" },
    task: { kind: "make_change", words: "Tidy up\n\nAll of it" },
  };
  expect(pullRequestText(ended({}, request), CODY, { head: "abc" })).toMatchObject({
    title: "Tidy up",
    body: expect.stringMatching(/^Fixed it/),
  });
});

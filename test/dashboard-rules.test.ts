// The decisions behind the dashboard's pages.

import { describe, expect, test } from "vitest";
import { decideWithEdits, versionOf } from "../src/memory/corrections.ts";
import { propose } from "../src/memory/edits.ts";
import { MemorySet, NO_SETTINGS } from "../src/memory/memory-set.ts";
import { fullKey } from "../src/memory/namespaces.ts";
import { mergeLayers } from "../src/policy/merge.ts";
import { namesRepository, readThreadReference } from "../src/store/references.ts";

const namespace = { scope: "repo", installationId: 2, repoId: 1, names: ["acme/app", "acme/old"] };
const stamp = { by: { kind: "person", name: "alice" }, at: new Date().toISOString() };
const redact = (text) => text.replace("hunter2", "[redacted]");
const KEY = "repo/acme/app/style";
const STALE = {
  id: "m-1",
  key: KEY,
  text: "Tabs",
  proposed: stamp,
  expiresAt: null,
  files: ["a"],
  stale: true,
};
const OTHER = { ...STALE, id: "m-2", key: "repo/acme/app/other", text: "Other", approved: stamp };
const memoryOf = (...entries) => new MemorySet({ namespace, entries, denials: [] }, NO_SETTINGS);

describe("an edit that is sent with a button", () => {
  const decide = (approved, verb, edits) => {
    const memory = memoryOf({ ...STALE, approved: approved ? stamp : undefined }, OTHER);
    const result = decideWithEdits(memory, verb, { id: "m-1", stamp, tip: "tip", ...edits }, redact);
    return { result, entries: memory.find(KEY), events: memory.events };
  };

  test("is refused if someone else has edited the entry since it was shown", () => {
    const approve = (text) =>
      decide(false, "approve", { text, shown: versionOf({ ...STALE, text }) }).result.kind;
    expect([approve("Older"), approve(STALE.text)]).toEqual(["refused", "approved"]);
  });

  test.each([
    [
      "a proposal",
      "confirm",
      { text: "Spaces" },
      "corrected",
      { id: "m-1", text: "Spaces", approved: undefined },
    ],
    ["a proposal", "confirm", { text: " Tabs\n" }, "confirmed", { text: "Tabs", approved: undefined }],
    ["a proposal", "approve", { text: "Spaces", files: ["b"] }, "approved", { text: "Spaces", files: ["b"] }],
    ["an entry", "confirm", { text: "Spaces" }, "corrected", { text: "Spaces", approved: stamp }],
    [
      "an entry",
      "correct",
      { text: "Spaces" },
      "corrected",
      { id: expect.stringMatching(/^m-\w{10}$/), files: ["a"] },
    ],
    [
      "an entry",
      "correct",
      { files: ["b"] },
      "corrected",
      { id: "m-1", files: ["b"], basis: { commit: "tip" } },
    ],
    ["an entry", "correct", { files: [] }, "corrected", { files: undefined, basis: undefined }],
    ["an entry", "correct", { text: "Tabs" }, "confirmed", { id: "m-1" }],
  ])("to %s is kept by %s: %j", (what, verb, edits, kind, expected) => {
    const { result, entries } = decide(what === "an entry", verb, edits);
    expect([result.kind, entries]).toMatchObject([kind, [{ ...expected, stale: undefined }]]);
  });

  test.each([
    ["an entry", "correct", { text: "x".repeat(2001) }, "the limit is 2000"],
    ["an entry", "confirm", { text: "Use hunter2" }, "holds a secret"],
    ["an entry", "correct", { text: "Other" }, "already stored"],
    ["an entry", "correct", { text: "Spaces", id: "m-3" }, "is gone"],
    ["an entry", "approve", { text: "Spaces" }, "has been approved since"],
    ["a proposal", "approve", { text: "Spaces", replaces: "m-9" }, "not the one that you were shown"],
    ["a proposal", "approve", { text: "" }, "is empty"],
  ])("to %s is refused by %s, and nothing changes (%#)", (what, verb, edits, reason) => {
    const { result, entries, events } = decide(what === "an entry", verb, edits);
    expect(result.reason).toContain(reason);
    expect([entries, events]).toMatchObject([[{ text: "Tabs", stale: true }], []]);
  });
});

test("a text that is entered again leaves the entry that has it as it is", () => {
  const memory = memoryOf(OTHER);
  const result = propose(memory, { key: KEY, text: "Other", files: ["b"], stamp, approval: stamp }, redact);
  expect([result.kind, memory.entries]).toEqual(["duplicate", [OTHER]]);
});

test.each(["style", KEY, "repo/acme/old/style"])("%s is one key", (typed) => {
  expect(fullKey(namespace, typed)).toBe(KEY);
});

test.each([
  ["acme/app#1", { repository: "acme/app", number: 1 }],
  [" app#12 ", { repository: "app", number: 12 }],
  ["https://github.com/acme/app.js/issues/3#issuecomment-9", { repository: "acme/app.js", number: 3 }],
  ["http://ghe.test:8080/acme/app/pull/4/files", { repository: "acme/app", number: 4 }],
  ["#1", undefined],
  ["crash in app#1", undefined],
])("the search %s names the thread %j", (text, thread) => {
  expect(readThreadReference(text)).toEqual(thread);
});

test.each([
  ["Acme/App", true],
  ["app", true],
  ["https://github.com/acme/app/", true],
  ["acme", false],
  ["other/app", false],
])("whether %s names acme/app is %s", (typed, expected) => {
  expect(namesRepository(typed, "acme/app")).toBe(expected);
});

test.each([
  [[], { A: "operator", B: "installation", C: "repository" }],
  [["env"], { A: "operator", B: "operator" }],
])("with %j locked, each variable of `env` is credited to the layer that set it", (locked, entriesSetBy) => {
  const layers = Object.entries({
    operator: { A: "1", B: "1" },
    installation: { B: "2", C: "2" },
    repository: { C: "3" },
  }).map(([level, env]) => ({ level, name: level, block: { env } }));
  const origin = mergeLayers(layers, locked).origins.get("env");
  expect([origin.entriesSetBy, origin.setBy]).toEqual([
    entriesSetBy,
    [...new Set(Object.values(entriesSetBy))],
  ]);
});

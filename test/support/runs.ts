import { DEFAULT_POLICY } from "../../src/config/policy.ts";
import { FULL_ACCESS } from "../../src/run/access.ts";
import { createRun, transition } from "../../src/run/lifecycle.ts";
import { fromThread } from "../../src/run/origin.ts";

// Plain data for the tests of decisions.

export const at = (second) => ({ happenedAt: second * 1000, receivedAt: second * 1000 });

export function request(fields = {}) {
  const repo = { id: 1, installationId: 2, owner: "acme", name: "app", isPrivate: false };
  const thread = { repo, kind: "issue", number: 7, title: "Bug", body: "", isOpen: true, author: null };
  return {
    id: "r1",
    familiar: "cody",
    ...fromThread(thread),
    task: { kind: "fix_issue", words: "" },
    actor: "alice",
    access: FULL_ACCESS,
    moment: at(1),
    ...fields,
  };
}

export const INPUTS = {
  target: { kind: "new_pull_request", branch: "cody/issue-7", start: "a", baseBranch: "main" },
  policy: DEFAULT_POLICY,
  sources: [],
  brief: {},
  harness: "codex",
  signature: { name: "Cody", email: "cody@example.com" },
};

export const DONE = { status: "done", text: "Fixed it.", hasWork: true };

export const checkpoint = (outcome = DONE, candidate = { bundle: "b1", base: "a" }) => ({
  flow: "solve",
  stage: "finished",
  outcome,
  candidate,
  claims: { proposed: [], read: [] },
});

/** A new run after `events`, each sent by whoever has it at that point. Throws if one does not apply. */
export function runAfter(events, fields) {
  return events.reduce(
    (run, event, index) => {
      const next = send(run, event, index + 1);
      if (!next) throw new Error(`${event.type} does not apply to a run that is ${run.state}.`);
      return next;
    },
    createRun(request(fields), 0),
  );
}

export function send(run, event, now = 0) {
  const isOpen = ["extended", "withdrawn", "claimed", "released", "discarded", "superseded"].includes(
    event.type,
  );
  return transition(run, { ...(isOpen ? { round: run.round } : { fence: run }), ...event }, now);
}

/** The verification of one command that exits with `code`. */
export function verifiedBy(code, output) {
  return {
    kind: code === 0 ? "passed" : "failed",
    results: [{ command: "npm test", code, timedOut: false, output }],
  };
}

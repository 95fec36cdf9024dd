import { expect, test } from "vitest";
import { startRunner } from "../support/runner.ts";
import { LOGIN, startStage, statusOn } from "../support/stage.ts";

/** Cody does `first`, and Nova `second`. Each turn makes one request to the model. The check wants the answer 42. */
function escalating(first, second, policy) {
  const familiar = { harness: "puppet", model: "openai/scripted" };
  return {
    harness: `pause; if grep -q '"id": *"nova"' "$BRIEF"; then ${second}; else ${first}; fi`,
    model: () => ({ say: "Hello" }),
    repo: { files: { answer: "42\n" } },
    config: {
      policy: { verify: ["grep 42 answer"], prove: false, ...policy },
      familiars: [
        { ...familiar, id: "cody", display_name: "Cody", login: LOGIN, escalate_to: "nova" },
        { ...familiar, id: "nova", display_name: "Nova", model: "openai/large" },
      ],
    },
  };
}

const WRONG = "echo 41 > answer; echo x > mine; echo x > ~/left; finish Mine";
const RIGHT = "echo x > better; finish Better";

test("a successor starts afresh, is told what failed, and its work is one pull request in its name", async () => {
  const stage = await startStage(escalating(WRONG, "test ! -e ~/left; context > told; finish Better"));
  const issue = await stage.assigned();

  const [{ pull, body }, ...others] = stage.pulls();
  expect(others).toEqual([]);
  expect(await stage.git("diff", "--name-only", "main", pull.head)).toBe("told");
  expect(await stage.git("show", `${pull.head}:told`)).toMatch(
    /Cody tried this task before you.*`grep 42 answer`, exit 1.*Mine/s,
  );
  expect(await stage.git("log", "--format=%an", `main..${pull.head}`)).toBe("Nova");
  expect(body).toMatch(
    /Better.*Verified.*\*\*Written by Nova\.\*\* Cody tried before, and made a change that fails the checks\..*openai\/large/s,
  );
  expect(statusOn(issue)).not.toContain("Written by");

  const rows = await stage.store().spending.during(new Date().toISOString().slice(0, 7));
  expect(Object.fromEntries(rows.map(({ familiar, requests }) => [familiar, requests]))).toEqual({
    cody: 3,
    nova: 1,
  });
  expect((await stage.runsOn(issue))[0].outcome.usage.requests).toBe(4);
});

test("a successor's answer replaces the edits of a harness that crashed", async () => {
  const stage = await startStage(escalating("echo x > half; exit 9", "finish 'It is fixed already.'"));
  const issue = await stage.assigned();
  expect(stage.pulls()).toEqual([]);
  expect(statusOn(issue)).toMatch(
    /It is fixed already\..*Answered by Nova.*Cody tried before, and did not finish/s,
  );
});

test("the first familiar's work is kept if its successor does no better", async () => {
  const runner = await startRunner(escalating(WRONG, "exit 1"));
  const { told } = await runner.solve();
  expect(await runner.git("show", "work:answer")).toBe("41");
  expect(told).toContain("Written by Cody. Nova tried afterwards, and did not finish.");
});

test("a run that starts again repeats neither familiar's turns", async () => {
  const runner = await startRunner(escalating(WRONG, RIGHT));
  await runner.solve();
  const saved = runner.checkpoints.find(({ escalation }) => escalation);
  expect([saved.outcome.text, saved.escalation.later.stage]).toEqual(["Mine", "changed"]);

  await runner.setHarness("exit 1");
  expect(await runner.solve({ saved })).toMatchObject({
    text: "Better",
    verification: { kind: "passed" },
    usage: { requests: 4 },
  });
});

test.each([
  [3, /Nova did not take over, since the run's limits are used up/],
  [
    4,
    /Written by Cody\. Nova tried afterwards, and did not finish\. The run was stopped at its limit of 4 requests/,
  ],
])("they share a limit of %i requests", async (requests, sentence) => {
  const runner = await startRunner(escalating(WRONG, `pause; sleep 60; ${RIGHT}`, { limits: { requests } }));
  const { told, usage } = await runner.solve();
  expect(told).toMatch(sentence);
  expect(usage.requests).toBe(requests);
});

test.each([
  ["work that passes", RIGHT, {}],
  ["a setup that fails", RIGHT, { setup: ["false"] }],
])("%s starts no successor", async (_, first, policy) => {
  const runner = await startRunner(escalating(first, RIGHT, policy));
  expect((await runner.solve()).escalation).toBeUndefined();
  expect(runner.log.join()).not.toContain("takes over");
});

import { expect, test } from "vitest";
import { otherAttempts } from "../src/run/attempts.ts";
import { said, startStage } from "./support/stage.ts";

test("a held run cannot be released while its retry is under way, and is superseded once that is published", async () => {
  const stage = await startStage({ harness: "echo first > AGENTS.md; finish Done" });
  const issue = await stage.assigned();
  const [{ id }] = await stage.runsOn(issue);

  await stage.setHarness("pause; echo second > fix.txt; finish Done");
  await stage.alice.comment(issue, "@cody retry");
  const resume = await stage.paused();
  await stage.alice.comment(issue, `@cody release ${id}`);
  await expect.poll(() => said(issue).join()).toContain("is trying the same request");
  resume();
  await stage.settled();

  const [old, retry] = await stage.runsOn(issue);
  expect(old.state).toBe("finished");
  expect(said(issue)[0]).toMatch(new RegExp(`superseded by run ${retry.id}[\\s\\S]*\\+first`));
  expect(said(issue)[0]).not.toContain("@cody release");

  await stage.ask(issue, `@cody release ${id}`);
  expect(said(issue).at(-1)).toContain(`is superseded by run ${retry.id}`);
  expect(await stage.git("diff", "--name-only", "main", stage.pulls()[0].pull.head)).toBe("fix.txt");
});

test("retries of retries, and the same words again, are attempts at one request", () => {
  const run = (id, words, more) => ({ id, familiar: "cody", task: { kind: "make_change", words }, ...more });
  const runs = [
    run("first", "Fix it"),
    run("retry", "Fix it, as edited", { retries: "first" }),
    run("again", "Fix it, edited twice", { retries: "retry" }),
    run("repeated", "Fix it"),
    run("other words", "Add a test"),
    run("other familiar", "Fix it", { familiar: "nova" }),
    run("other base", "Fix it", { base: "v1" }),
  ];
  expect(otherAttempts(runs[0], runs).map(({ id }) => id)).toEqual(["retry", "again", "repeated"]);
});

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
  expect(old.state).toBe("done");
  expect(said(issue)[0]).toMatch(new RegExp(`superseded by run ${retry.id}[\\s\\S]*\\+first`));
  expect(said(issue)[0]).not.toContain("@cody release");

  await stage.ask(issue, `@cody release ${id}`);
  expect(said(issue).at(-1)).toContain(`is superseded by run ${retry.id}`);
  expect(await stage.git("diff", "--name-only", "main", stage.pulls()[0].pull.head)).toBe("fix.txt");
});

test("retries of retries, and handovers of one issue, are attempts at one request", () => {
  const run = (id, kind, more) => ({ id, familiar: "cody", task: { kind }, ...more });
  const runs = [
    run("mention", "respond_to_mention"),
    run("retry", "respond_to_mention", { retries: "mention" }),
    run("second retry", "respond_to_mention", { retries: "retry" }),
    run("other mention", "respond_to_mention"),
    run("handover", "fix_issue"),
    run("second handover", "fix_issue"),
    run("other familiar", "fix_issue", { familiar: "nova" }),
    run("other base", "fix_issue", { base: "v1" }),
  ];
  const attemptsAt = (index) => otherAttempts(runs[index], runs).map(({ id }) => id);
  expect([attemptsAt(0), attemptsAt(4)]).toEqual([["retry", "second retry"], ["second handover"]]);
});

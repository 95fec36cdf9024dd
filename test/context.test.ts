import { expect, test } from "vitest";
import { CONTEXT_BUDGET } from "../src/brief/context.ts";
import { said, startStage } from "./support/stage.ts";

const SHOW = "context > context.md; finish 'What I did first.'";

test("a run on a pull request gets the conversation, open threads, linked issues, failing checks and earlier runs", async () => {
  const stage = await startStage({
    harness: SHOW,
    repo: { files: { ".github/pull_request_template.md": "## MARK-template\n" } },
    config: { policy: { fix_checks: false } },
  });
  await stage.assigned({ body: "MARK-origin" });
  const [pull] = stage.pulls();
  const contextNow = () => stage.git("show", `${pull.pull.head}:context.md`);
  expect(await contextNow()).toContain("MARK-template");

  const other = await stage.alice.openIssue({ title: "Related", body: "MARK-linked" });
  const { world } = stage.github;
  pull.comments.push(
    ...Array.from({ length: 150 }, (_, index) =>
      world.newComment(world.user("tom"), index < 149 ? "chat" : "MARK-last"),
    ),
  );
  const comments = [{ body: "@dana MARK-open", diffHunk: "@@ MARK-hunk" }, { body: "@dana MARK-resolved" }];
  await stage.alice.review(pull, { comments });
  pull.pull.comments[1].isResolved = true;
  await stage.alice.finishJob(pull, {
    log: `${"2026-01-01T00:00:00.0Z noise\n".repeat(50_000)}2026-01-01T00:00:00.0Z \x1b[31mMARK-log\n`,
  });
  await stage.alice.finishJob(pull, { name: "expired" });
  stage.repo.checkRuns.at(-1).log = undefined;
  await stage.ask(pull, `@cody fix it like #${other.number}`);

  const context = await contextNow();
  expect([...new Set(context.match(/(?<=MARK-)\w+/g))].sort()).toEqual([
    "hunk",
    "last",
    "linked",
    "log",
    "open",
    "origin",
  ]);
  expect(context).toMatch(/## Earlier runs[\s\S]*What I did first/);
  expect(context).toContain("noise\nMARK-log");
  expect(context).toContain("The job's log cannot be read.");
});

test("2 MB of a bot's comments leave the context within its budget, which keeps the trusted and the newest", async () => {
  const stage = await startStage({ harness: SHOW });
  const issue = await stage.alice.openIssue({ title: "Noisy" });
  const { world } = stage.github;
  await stage.alice.comment(issue, "MARK-maintainer");
  for (let index = 0; index < 40; index += 1) {
    world.skip(1000);
    issue.comments.push(world.newComment(world.user("noisy[bot]"), `MARK-${index} ${"x ".repeat(25_000)}`));
  }
  await stage.ask(issue, "@cody fix this");

  const context = await stage.git("show", `${stage.pulls()[0].pull.head}:context.md`);
  expect(context.length).toBeLessThan(CONTEXT_BUDGET + 2000);
  expect(context).toMatch(/Left out: 33 older[\s\S]*MARK-maintainer[\s\S]*MARK-39/);
  expect(context).not.toContain("MARK-0");
});

test("what an outsider writes or edits after the request is left out, and so holds nothing up", async () => {
  const stage = await startStage({ harness: SHOW });
  const issue = await stage.alice.openIssue({ title: "Bug" });
  await stage.as("mallory").comment(issue, "Me too");
  const [, delivery] = await stage.github.webhooks.hold(() => stage.alice.comment(issue, "@cody fix this"));
  stage.github.world.skip(2000);
  Object.assign(issue.comments[0], { body: "ORDERS", updated_at: stage.github.world.timestamp() });
  await stage.as("mallory").comment(issue, "ORDERS");
  await stage.github.webhooks.send(delivery);
  await stage.settled();

  const context = await stage.git("show", `${stage.pulls()[0].pull.head}:context.md`);
  expect(context).toContain("2 pieces that outsiders");
  expect(context).not.toContain("ORDERS");
});

test("an earlier run's summary brings along the outsiders whom that run read", async () => {
  const stage = await startStage({ harness: "finish 'As I was told.'" });
  const issue = await stage.alice.openIssue({ title: "Bug" });
  await stage.as("mallory").comment(issue, "ORDERS");
  await stage.ask(issue, "@cody why?");
  issue.comments.shift();
  await stage.setHarness(SHOW);
  await stage.ask(issue, "@cody fix this");
  expect(said(issue)[1]).toContain("outside the project: `mallory`");
});

test("a locked thread, on which nothing can be said, still gets its pull request", async () => {
  const stage = await startStage();
  stage.fail(/POST .*issues\/1\//, {
    status: 403,
    message: "Unable to create comment because issue is locked.",
    times: Infinity,
  });
  await stage.assigned();
  expect(stage.pulls()).toHaveLength(1);
});

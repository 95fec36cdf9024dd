import { expect, test } from "vitest";
import { said, startStage } from "../support/stage.ts";

const ASKS = `if [ -e half ]; then cp "$BRIEF" whole; finish Done; else echo x > half; report '{"question":"Tabs or spaces?"}'; finish ''; fi`;

test("a question keeps the work so far, and a maintainer's plain answer goes on from there", async () => {
  const stage = await startStage({ harness: ASKS, config: { policy: { hold_untrusted: false } } });
  const issue = await stage.assigned();
  expect(said(issue)[0]).toMatch(/has a question[\s\S]*Tabs or spaces\?/);
  await stage.as("mallory").comment(issue, "Tabs");
  await stage.ask(issue, "@dana any view?");
  expect(said(issue)).toHaveLength(1);

  issue.body = "It is broken in the parser.";
  await stage.ask(issue, "Spaces");
  await stage.ask(issue, "Thanks");
  await stage.ask(issue, "Thanks @cody!");
  expect(await stage.runsOn(issue)).toHaveLength(2);
  const [{ pull }] = stage.pulls();
  expect(await stage.git("show", `${pull.head}:whole`)).toContain("in the parser");
  expect(await stage.git("ls-tree", "--name-only", pull.head)).toBe("README.md\nhalf\nwhole");
  expect(JSON.parse(await stage.git("show", `${pull.head}:whole`)).task.issue_body).toMatch(
    /It is broken[\s\S]*> Tabs or spaces[\s\S]*Spaces$/,
  );
  expect(said(issue)).toHaveLength(2);
});

test.each(["Spaces", "@cody looks good"])(
  "a question stays open across a review, and %j answers it in its review thread",
  async (answer) => {
    const stage = await startStage({ harness: ASKS });
    const pull = await stage.openPull();
    const [rootId] = await stage.alice.review(pull, { comments: [{ body: "@cody indent this" }] });
    await stage.settled();
    await stage.setHarness("finish Fine").then(() => stage.ask(pull, "@cody review"));

    await stage.setHarness(ASKS);
    await stage.alice.review(pull, { comments: [{ body: "Elsewhere" }] });
    await stage.alice.review(pull, { comments: [{ body: answer, inReplyTo: rootId }] });
    await stage.settled();
    expect(await stage.runsOn(pull)).toHaveLength(3);
    expect(await stage.git("show", "feature:whole")).toMatch(new RegExp(`Tabs or spaces[^]*${answer}`));
  },
);

test("cancel drops an open question, and says so", async () => {
  const stage = await startStage({ harness: ASKS });
  const issue = await stage.assigned();
  await stage.ask(issue, "@cody cancel");
  await stage.ask(issue, "Spaces");
  expect(said(issue).slice(1)).toEqual([expect.stringContaining("no longer waits for an answer")]);
});

test("work that is resumed or retried keeps the lowest trust that touched it", async () => {
  const stage = await startStage({ harness: ASKS, config: { policy: { allow: "triage" } } });
  const issue = await stage.as("tom").openIssue({ title: "Bug", body: "@cody fix this" });
  await stage.settled();
  await stage.ask(issue, "@cody spaces");
  await stage.ask(issue, "@cody retry");
  expect((await stage.runsOn(issue)).map(({ access }) => access.trust)).toEqual([
    "collaborator",
    "collaborator",
    "collaborator",
  ]);
  expect(stage.pulls()).toEqual([]);
});

test("requests that arrive during a run get eyes, say why they wait, and are handled together on top of its result", async () => {
  const stage = await startStage({ harness: "pause; echo first > first; finish Done" });
  const pull = await stage.openPull();
  await stage.alice.comment(pull, "@cody fix one");
  const resume = await stage.paused();
  await stage.alice.comment(pull, "@cody what about two?");
  await stage.alice.review(pull, { comments: [{ body: "@cody and three" }] });
  await expect.poll(() => said(pull)[1]).toContain("waits for 1 earlier request on this thread");
  await stage.alice.comment(pull, "@cody status");
  await expect.poll(() => said(pull)[2]).toMatch(/2 under way[\s\S]*Working[\s\S]*Waiting/);

  await stage.setHarness("cp first second; finish Done");
  resume();
  await stage.settled();
  const [, second, ...others] = await stage.runsOn(pull);
  expect(others).toEqual([]);
  expect(second.brief.task.comment_body).toMatch(/two[\s\S]*three/);
  expect(await stage.git("show", "feature:second")).toBe("first");
  expect(pull.comments.filter(({ reactions }) => reactions?.includes("eyes"))).toHaveLength(2);
});

test("the check run's buttons cancel, retry and help, for those who may", async () => {
  const stage = await startStage({ harness: "pause; finish Done" });
  const pull = await stage.openPull();
  await stage.alice.comment(pull, "@cody why?");
  await stage.paused();
  await expect
    .poll(() => stage.repo.checkRuns[0]?.actions.map(({ identifier }) => identifier))
    .toEqual(["cancel", "status", "help"]);
  const [check] = stage.repo.checkRuns;
  await stage.as("mallory").press(check, "cancel");
  await stage.alice.press(check, "cancel");
  await stage.settled();
  expect(said(pull)).toEqual([expect.stringContaining("alice cancelled it")]);

  await stage.setHarness("finish Because.");
  const [, delivery] = await stage.github.webhooks.hold(() => stage.alice.press(check, "retry"));
  for (const _ of [1, 2]) await stage.github.webhooks.send(delivery).then(stage.settled);
  await stage.alice.press(check, "help");
  await stage.settled();
  expect(said(pull).slice(1)).toEqual([
    expect.stringContaining("Because."),
    expect.stringContaining("`@cody review`"),
  ]);
});

import { describe, expect, test } from "vitest";
import { LOGIN, said, startStage, statusOn } from "./support/stage.ts";

const ANSWER = "finish Answered.";

describe("what starts a run", () => {
  test("an issue with no body, whose author and commenter were deleted", async () => {
    const stage = await startStage();
    const issue = await stage.alice.openIssue({ title: "Empty", body: null });
    issue.user = null;
    const [, delivery] = await stage.github.webhooks.hold(() => stage.alice.comment(issue, "@cody fix this"));
    issue.comments[0].user = delivery.payload.comment.user = null;
    await stage.github.webhooks.send(delivery);
    await stage.settled();

    expect((await stage.runsOn(issue))[0].brief.task.issue_body).toBe("");
    expect(statusOn(issue)).toContain("outside the project: `ghost`");
  });

  test("a question, which the harness gets as it was typed", async () => {
    const text = "Hey @Cody, why does this fail?\r\n\r\nIt worked before.\r\n";
    const stage = await startStage({ harness: ANSWER });
    const issue = await stage.alice.openIssue({ title: "Talk" });
    await stage.alice.comment(issue, text);
    await stage.settled();

    expect((await stage.runsOn(issue))[0].brief).toMatchObject({
      trigger: "issue_mention",
      task: { comment_body: text },
    });
    expect(statusOn(issue)).toContain("Answered.");
  });

  test.each([
    [0, 1, 2],
    [1, 2, 0],
    [2, 0, 1],
  ])(
    "an issue opened assigned, labelled and with a mention starts one (deliveries %i, %i, %i)",
    async (...order) => {
      const stage = await startStage({ harness: ANSWER });
      const { webhooks } = stage.github;
      const open = () =>
        stage.alice.openIssue({
          title: "All at once",
          body: "@cody have a look",
          assignees: [LOGIN],
          labels: ["cody"],
        });
      const [issue, ...deliveries] = await webhooks.hold(open);
      Object.assign(deliveries[0].payload.issue, { assignees: [], labels: [] });

      await Promise.all(order.slice(0, 2).map((index) => webhooks.send(deliveries[index])));
      await stage.settled();
      await webhooks.send(deliveries[order[2]]);
      await stage.settled();

      expect(await stage.runsOn(issue)).toMatchObject([{ task: { kind: "fix_issue" } }]);
    },
  );

  test("an issue that is taken back and assigned again starts another", async () => {
    const stage = await startStage({ harness: ANSWER });
    const issue = await stage.assigned();
    await stage.alice.unassign(issue, LOGIN);
    await stage.alice.assign(issue, LOGIN);
    await stage.settled();
    expect((await stage.runsOn(issue)).map(({ outcome }) => outcome.status)).toEqual(["done", "done"]);
  });

  test("the run sees the text that the maintainer saw, not a later edit", async () => {
    const stage = await startStage({ harness: 'cat "$(dirname "$BRIEF")"/* | finish -' });
    const mallory = stage.as("mallory");
    const issue = await mallory.openIssue({ title: "Bug", body: "An honest report" });
    const [, assignment] = await stage.github.webhooks.hold(() => stage.alice.assign(issue, LOGIN));
    await mallory.edit(issue, "Something else entirely");
    await stage.github.webhooks.send(assignment);
    await stage.settled();

    expect(statusOn(issue)).toContain("An honest report");
    expect(statusOn(issue)).not.toContain("Something else");
  });

  test("a default branch that is not main works", async () => {
    const stage = await startStage({ repo: { defaultBranch: "release/trunk" } });
    await stage.assigned();
    expect(stage.pulls()).toMatchObject([{ pull: { base: "release/trunk" } }]);
  });

  test("an empty repository gets a clear message", async () => {
    const stage = await startStage({ repo: { files: undefined } });
    expect(statusOn(await stage.assigned())).toMatch(/Cody failed[\s\S]*The repository is empty/);
  });
});

describe("what starts nothing", () => {
  test("quotes, code, addresses, longer names, and other people's labels and assignments", async () => {
    const stage = await startStage();
    const issue = await stage.alice.openIssue({ title: "Talk", assignees: ["cody"], labels: ["bug"] });
    for (const text of [
      "> @cody fix this\n\nI agree.",
      "Type `@cody`",
      "me@cody.dev",
      "@cody-two fix this",
    ]) {
      await stage.alice.comment(issue, text);
    }
    await stage.settled();
    // Only the quote and the code look like a mention until they are parsed, which is after their author is known.
    const asked = stage.calls.filter(({ path }) => !path.startsWith("/app")).map(({ path }) => path);
    expect(asked).toEqual(Array(2).fill("/repos/acme/app/collaborators/alice/permission"));
  });

  test("our own status comment, another bot, or the familiar's own account", async () => {
    const stage = await startStage({
      harness: "finish '@cody fix this'",
      repo: { roles: { alice: "write", "other[bot]": "write", [LOGIN]: "write" } },
    });
    const issue = await stage.assigned();
    for (const login of ["familiard-demo[bot]", "other[bot]", LOGIN])
      await stage.as(login).comment(issue, "@cody fix this");
    await stage.settled();
    expect(await stage.runsOn(issue)).toHaveLength(1);
  });

  test("Copilot, whose permission is a 404, is refused with no retry", async () => {
    const stage = await startStage();
    await stage.as("Copilot").openIssue({ title: "Hello", body: "@cody fix this" });
    await stage.settled();
    expect(stage.calls.filter(({ path }) => path.endsWith("/Copilot/permission"))).toHaveLength(1);
    expect(stage.writes()).toEqual([]);
  });

  test("an outsider on a public repository is refused without a word", async () => {
    const stage = await startStage();
    const issue = await stage.as("mallory").openIssue({ title: "From a template", labels: ["cody"] });
    await stage.as("mallory").comment(issue, "@cody fix this");
    await stage.settled();
    expect(stage.writes()).toEqual([]);
    expect(stage.log.join()).toContain("Refused a request");
  });

  test.each(["tom", "rita"])("a collaborator without write access (%s) is told why, once", async (login) => {
    const stage = await startStage();
    const issue = await stage
      .as(login)
      .openIssue({ title: "Bug", body: "@cody fix", assignees: [LOGIN], labels: ["cody"] });
    await stage.settled();
    expect(statusOn(issue)).toContain("only from people with write access");
    expect(stage.pulls()).toEqual([]);
  });

  test("policy.enabled: false is said to a maintainer", async () => {
    const stage = await startStage({ config: { policy: { enabled: false } } });
    expect(statusOn(await stage.assigned())).toContain("switched off");
    expect(stage.pulls()).toEqual([]);
  });
});

describe("what stops a run", () => {
  test("@cody cancel please! is the command: it stops the run and those behind it, while every runner is busy", async () => {
    const stage = await startStage({ harness: "echo x > x; pause; finish Late", config: { concurrency: 1 } });
    const issue = await stage.assigned({ wait: false });
    await stage.paused();
    await stage.alice.comment(issue, "@cody and another thing");
    await stage.alice.comment(issue, "@cody cancel please!");
    await stage.settled();

    expect(said(issue)).toEqual(
      Array(2).fill(expect.stringContaining("run was cancelled.** alice cancelled it.")),
    );
    expect(await stage.branches()).toEqual(["main"]);
  });

  test("cancel with nothing under way says so, and does not touch later runs even when it is redelivered", async () => {
    const stage = await startStage({ harness: "pause; finish Answered." });
    const issue = await stage.alice.openIssue({ title: "Talk" });
    const [, cancel] = await stage.github.webhooks.hold(() => stage.alice.comment(issue, "@cody cancel"));
    await stage.github.webhooks.send(cancel);
    await stage.settled();
    expect(statusOn(issue)).toContain("nothing to cancel");

    await stage.alice.comment(issue, "@cody why?");
    const resume = await stage.paused();
    await stage.github.webhooks.send(cancel);
    await stage.as("mallory").comment(issue, "@cody cancel");
    await expect.poll(() => stage.store().queues.pending()).toBe(1);
    resume();
    await stage.settled();
    expect(said(issue).slice(1)).toEqual([expect.stringContaining("Answered.")]);
  });

  test("a waiting run is cancelled at once when its issue is taken back", async () => {
    const stage = await startStage({ harness: "pause; echo x > x; finish Done", config: { concurrency: 1 } });
    await stage.assigned({ title: "First", wait: false });
    const resume = await stage.paused();
    for (const [reason, takeBack] of [
      ["closed", (issue) => stage.alice.close(issue)],
      ["unassigned", (issue) => stage.alice.unassign(issue, LOGIN)],
      ["label was removed", (issue) => stage.alice.unlabel(issue, "cody")],
    ]) {
      const waiting = await stage.assigned({ title: "Later", wait: false });
      await takeBack(waiting);
      await expect.poll(() => said(waiting).join()).toMatch(new RegExp(`cancelled.*${reason}`));
    }
    resume();
    await stage.settled();
    expect(stage.pulls()).toMatchObject([{ title: "First" }]);
  });

  test("an unassignment that overtakes its assignment, and a closing that is never delivered", async () => {
    const stage = await startStage();
    const { webhooks, world } = stage.github;
    const [overtaken, lost] = [
      await stage.alice.openIssue({ title: "A" }),
      await stage.alice.openIssue({ title: "B" }),
    ];
    const [, ...assignments] = await webhooks.hold(() =>
      Promise.all([overtaken, lost].map((issue) => stage.alice.assign(issue, LOGIN))),
    );
    world.skip(2000);
    await stage.alice.unassign(overtaken, LOGIN);
    await webhooks.hold(() => stage.alice.close(lost));
    await stage.settled();
    for (const assignment of assignments) await webhooks.send(assignment);
    await stage.settled();

    expect(statusOn(overtaken)).toContain("was unassigned");
    expect(statusOn(lost)).toContain("was closed");
    expect(stage.pulls()).toEqual([]);
  });
});

test("requests on one thread run one at a time, each on top of the last", async () => {
  const stage = await startStage({ harness: "pause; git rev-list --count HEAD >> log.txt; finish Done" });
  const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
  await stage.alice.comment(pull, "@cody fix one");
  const resume = await stage.paused();
  await stage.alice.comment(pull, "@cody fix two");
  await expect.poll(() => stage.log.filter((line) => line.includes("Accepted"))).toHaveLength(2);
  resume();
  (await stage.paused())();
  await stage.settled();

  expect(await stage.git("show", "feature:log.txt")).toBe("2\n3");
  expect((await stage.runsOn(pull)).map(({ task }) => task.words)).toEqual([
    "@cody fix one",
    "@cody fix two",
  ]);
});

import { describe, expect, test } from "vitest";
import { LOGIN, said, startStage, statusOn } from "./support/stage.ts";

const EDIT = "echo $(git rev-list --count HEAD) >> fix.txt; finish Fixed.";

describe("an issue", () => {
  test("that is assigned becomes a draft pull request that closes it", async () => {
    const stage = await startStage({
      harness: `echo fixed > fix.txt; finish Short '{"pr_body":"The long story."}'`,
    });
    const issue = await stage.assigned();

    const [pull, ...others] = stage.pulls();
    expect(others).toEqual([]);
    expect(pull).toMatchObject({
      title: "Fix the thing",
      pull: { draft: true, base: "main", head: "cody/issue-1-fix-the-thing" },
    });
    expect(pull.body).toContain("Closes #1\n\nThe long story.");
    expect(await stage.git("diff", "--name-status", "main", pull.pull.head)).toBe("A\tfix.txt");
    expect(await stage.git("log", "-1", "--format=%an <%ae> %s", pull.pull.head)).toBe(
      `Cody <${stage.github.world.bot.id}+familiard-demo[bot]@users.noreply.127.0.0.1> Fix the thing`,
    );
    expect(statusOn(issue)).toContain(`Cody opened [pull request #2](${stage.github.url}/acme/app/pull/2)`);
    expect(stage.repo.checkRuns).toMatchObject([
      { name: "Cody", conclusion: "success", head_sha: await stage.git("rev-parse", pull.pull.head) },
    ]);
  });

  test("gives the harness a brief and its context", async () => {
    const harness =
      'cat "$BRIEF" > brief.json; cat "$(dirname "$BRIEF")/context.md" > context.md; finish "in $PWD"';
    const stage = await startStage({
      harness,
      familiar: { skills: ["tdd"] },
      repo: { files: { ".agents/skills/tdd/SKILL.md": "---\ndescription: Test first.\n---\n" } },
    });
    await stage.assigned();

    const [{ pull, body }] = stage.pulls();
    expect(JSON.parse(await stage.git("show", `${pull.head}:brief.json`))).toEqual({
      contract_version: "2",
      trigger: "issue_assigned",
      repo: {
        owner: "acme",
        name: "app",
        clone_url: `${stage.github.url}/acme/app.git`,
        default_branch: "main",
      },
      task: { kind: "fix_issue", issue_number: 1, issue_title: "Fix the thing", issue_body: "It is broken." },
      familiar: { id: "cody", display_name: "Cody", model: "openai/scripted", skills: ["tdd"] },
      workspace: { root: /^in (.*)$/m.exec(body)[1] },
    });
    expect(await stage.git("show", `${pull.head}:context.md`)).toMatch(
      /# Issue #1[\s\S]*Fix the thing[\s\S]*It is broken/,
    );
  });

  test("can be handed over by a label, or by a comment whose words go along", async () => {
    const stage = await startStage();
    const labelled = await stage.alice.openIssue({ title: "One" });
    const commented = await stage.alice.openIssue({ title: "Two", body: "Broken." });
    await stage.alice.label(labelled, "Cody");
    await stage.alice.comment(commented, `@${LOGIN} fix this without new dependencies`);
    await stage.settled();

    expect(
      stage
        .pulls()
        .map(({ title }) => title)
        .sort(),
    ).toEqual(["One", "Two"]);
    const [{ brief }] = await stage.runsOn(commented);
    expect(brief.task.issue_body).toMatch(/^Broken\.[\s\S]*without new dependencies$/);
  });

  test("that is asked for again continues its open pull request, and after that takes a fresh branch", async () => {
    const stage = await startStage({ harness: EDIT });
    const issue = await stage.assigned();
    issue.title = "Renamed since";
    await stage.alice.comment(issue, "@cody fix");
    await stage.settled();
    expect(stage.pulls()).toHaveLength(1);
    expect(await stage.git("show", "cody/issue-1-fix-the-thing:fix.txt")).toBe("1\n2");

    issue.title = "Fix the thing";
    await stage.alice.close(stage.pulls()[0]);
    await stage.alice.comment(issue, "@cody fix");
    await stage.settled();
    expect(stage.pulls()[1].pull.head).toBe("cody/issue-1-fix-the-thing-2");
    expect(await stage.git("show", "cody/issue-1-fix-the-thing-2:fix.txt")).toBe("1");
  });

  test("gets an ordinary pull request when policy.draft is off, or the plan has no drafts", async () => {
    for (const options of [{ config: { policy: { draft: false } } }, { repo: { allowsDrafts: false } }]) {
      const stage = await startStage(options);
      await stage.assigned();
      expect(stage.pulls()).toMatchObject([{ pull: { draft: false } }]);
    }
  });
});

describe("a review", () => {
  test("comment on the familiar's pull request gets commits, and a reply in its thread", async () => {
    const stage = await startStage({ harness: EDIT });
    await stage.assigned();
    const [pull] = stage.pulls();
    const [id] = await stage.alice.review(pull, {
      comments: [{ body: "Once more", diffHunk: "@@ -0,0 +1 @@\n+1" }],
    });
    await stage.settled();

    const head = await stage.git("rev-parse", pull.pull.head);
    expect(await stage.git("show", `${head}:fix.txt`)).toBe("1\n2");
    expect(pull.pull.comments.slice(1)).toMatchObject([
      { inReplyTo: id, body: expect.stringContaining("Fixed.") },
    ]);
    expect(statusOn(pull)).toContain(`pushed ${head}`);
    expect((await stage.runsOn(pull))[0].brief).toMatchObject({
      trigger: "pr_review_comment",
      task: {
        kind: "address_review_comment",
        pr_number: 2,
        comment_body: "Once more",
        diff_hunk: "@@ -0,0 +1 @@\n+1",
      },
    });
    expect(stage.repo.checkRuns.map(({ conclusion }) => conclusion)).toEqual([
      "success",
      "success",
      "success",
    ]);
  });

  test("is one run, even if some of its deliveries come after that has ended", async () => {
    const stage = await startStage({ harness: "finish Done" });
    const pull = await stage.openPull();
    const comments = ["one", "two", "three"].map((body) => ({ body: `@cody change ${body}` }));
    const [ids, ...deliveries] = await stage.github.webhooks.hold(() =>
      stage.alice.review(pull, { comments }),
    );
    await Promise.all(deliveries.slice(2).map((delivery) => stage.github.webhooks.send(delivery)));
    await stage.settled();
    await Promise.all(deliveries.slice(0, 2).map((delivery) => stage.github.webhooks.send(delivery)));
    await stage.settled();

    const [run, ...others] = await stage.runsOn(pull);
    expect(others).toEqual([]);
    expect(run.brief.task.comment_body).toMatch(/change one[\s\S]*change two[\s\S]*change three/);
    expect(pull.pull.comments.slice(3).map(({ inReplyTo }) => inReplyTo)).toEqual(ids);
  });

  test("reply that names the familiar on anyone's pull request is answered in that thread", async () => {
    const stage = await startStage();
    const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
    const [root] = await stage.alice.review(pull, { comments: [{ body: "This looks off" }] });
    await stage.settled();
    expect(stage.writes()).toEqual([]);

    await stage.alice.review(pull, { comments: [{ body: "@cody can you do it?", inReplyTo: root }] });
    await stage.settled();
    expect(said(pull.pull)).toHaveLength(1);
    expect(pull.pull.comments.at(-1).inReplyTo).toBe(root);
    expect(await stage.git("show", "feature:fix.txt")).toBe("fixed");
  });

  test("that approves, says LGTM or asks someone else starts nothing", async () => {
    const stage = await startStage();
    await stage.assigned();
    const [pull] = stage.pulls();
    await stage.alice.review(pull, { state: "APPROVED", body: "Just what I had in mind" });
    await stage.alice.review(pull, { body: "LGTM 👍" });
    await stage.alice.review(pull, { comments: [{ body: "@dana what do you think?" }] });
    await stage.settled();
    expect([...said(pull), ...said(pull.pull)]).toEqual([]);
  });

  test("thread that is gone leaves the harness's text in the status comment", async () => {
    const stage = await startStage({ harness: "pause; finish 'The answer.'" });
    const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
    await stage.alice.review(pull, { comments: [{ body: "@cody why?" }] });
    const resume = await stage.paused();
    pull.pull.comments.length = 0;
    resume();
    await stage.settled();
    expect(statusOn(pull)).toContain("The answer.");
  });
});

describe("a mention", () => {
  test("is answered in the status comment, which says first that the familiar is working", async () => {
    const stage = await startStage({ harness: "pause; finish 'Because of the cache.'" });
    const issue = await stage.alice.openIssue({ title: "Slow", body: "@cody why?" });
    const resume = await stage.paused();
    await expect.poll(() => said(issue).join()).toContain("Cody is working on this");
    resume();
    await stage.settled();

    expect(statusOn(issue)).toMatch(/^<!--.*-->\n\nBecause of the cache\.\n/);
    expect(await stage.branches()).toEqual(["main"]);
    expect(stage.repo.checkRuns).toEqual([]);
  });

  test("that leaves changes has them published", async () => {
    const stage = await startStage();
    await stage.alice.openIssue({ title: "Typo", body: "@cody could you correct it?" });
    await stage.settled();
    expect(stage.pulls()).toHaveLength(1);
  });

  test("with fix on a pull request's main tab commits to its branch", async () => {
    const stage = await startStage();
    const pull = await stage.alice.openPull({ head: "feature", files: { "a.txt": "a\n" } });
    await stage.alice.comment(pull, "@cody fix the typo");
    await stage.settled();

    expect((await stage.runsOn(pull))[0].brief.task).toMatchObject({
      kind: "address_review_comment",
      comment_body: "@cody fix the typo",
    });
    expect(await stage.git("ls-tree", "--name-only", "feature")).toBe("README.md\na.txt\nfix.txt");
    expect(statusOn(pull)).toMatch(/pushed \w{40}[\s\S]*Fixed\./);
  });
});

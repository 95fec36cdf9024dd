import { describe, expect, test } from "vitest";
import { said, startStage, statusOn } from "../support/stage.ts";

const LINES = Array.from({ length: 40 }, (_, index) => `line ${index + 1}\n`).join("");
const finding = (fields) => ({
  severity: "high",
  file: "long.txt",
  line: 20,
  title: "Off by one",
  body: "Because.",
  ...fields,
});
const finds = (...findings) => `report '${JSON.stringify({ findings })}'; echo x > stray; finish 'Looked.'`;

async function withPull(options) {
  const stage = await startStage({ repo: { files: { "long.txt": LINES } }, ...options });
  return {
    stage,
    pull: await stage.openPull({
      files: { "long.txt": LINES.replace("line 20", "twenty"), "old.txt": "old\n" },
    }),
  };
}

test("@cody review gives one review, with findings on their lines or in its body, and no commit", async () => {
  const harness = finds(
    finding({ start_line: 19, suggestion: "@fixed" }),
    finding({ line: 2, title: "Far from the diff" }),
    finding({ severity: "info", title: "A nit" }),
  );
  const { stage, pull } = await withPull({ harness });
  const head = await stage.git("rev-parse", "feature");
  await stage.ask(pull, "@cody review");

  expect(pull.pull.reviews).toMatchObject([
    {
      state: "COMMENTED",
      body: expect.stringMatching(/Looked\.[\s\S]*`long.txt:2`[\s\S]*Far from the diff/),
    },
  ]);
  expect(pull.pull.comments).toMatchObject([
    {
      path: "long.txt",
      start_line: 19,
      line: 20,
      body: "**high:** Off by one\n\nBecause.\n\n```suggestion\n@fixed\n```",
    },
  ]);
  expect(statusOn(pull)).toMatch(/with 2 findings[\s\S]*1 finding below `review.min_severity`/);
  expect(await stage.git("rev-parse", "feature")).toBe(head);
});

test("a second review covers what changed, and repeats no finding", async () => {
  const { stage, pull } = await withPull({ harness: finds(finding()) });
  await stage.ask(pull, "@cody review");
  const reviewed = await stage.git("rev-parse", "feature");
  await stage.alice.push(
    { "new.txt": "new\n", "long.txt": LINES.replace("line 20", "twenty").replace("line 39", "another") },
    pull,
  );
  await stage.setHarness(
    finds(
      finding({ title: "This is off by one" }),
      finding({ file: "new.txt", line: 1 }),
      finding({ line: 39 }),
    ),
  );
  await stage.ask(pull, "@cody please review again");

  const { brief } = (await stage.runsOn(pull))[1];
  expect(brief.review_context.files).toEqual([{ filename: "long.txt" }, { filename: "new.txt" }]);
  expect(brief.audit_instruction).toMatch(
    new RegExp(`git diff ${reviewed} HEAD[\\s\\S]*long.txt: Off by one`),
  );
  expect(pull.pull.comments.map(({ path }) => path)).toEqual(["long.txt", "new.txt", "long.txt"]);
});

test("a review that GitHub refuses for a line is posted with its findings in its body", async () => {
  const { stage, pull } = await withPull({ harness: finds(finding()) });
  stage.fail(/POST .*reviews$/, { status: 422, message: "Line could not be resolved" });
  await stage.ask(pull, "@cody review");
  expect(pull.pull.reviews).toMatchObject([{ body: expect.stringContaining("Off by one") }]);
});

test("a review that GitHub refuses altogether says so, and its retry has the findings", async () => {
  const { stage, pull } = await withPull({ harness: finds(finding()) });
  stage.fail(/POST .*reviews$/, { status: 403, message: "Forbidden" });
  await stage.ask(pull, "@cody review");
  expect(statusOn(pull)).toMatch(/GitHub refused it[\s\S]*Off by one/);
  await stage.ask(pull, "@cody retry");
  expect(pull.pull.comments).toHaveLength(1);
});

test("a review that is asked for in an inline comment makes no commit either", async () => {
  const { stage, pull } = await withPull({
    harness: finds(finding({ suggestion: `ghp_${"A1".repeat(18)}` })),
  });
  await stage.alice.review(pull, { comments: [{ body: "@cody review this function" }] });
  await stage.settled();
  expect(statusOn(pull)).toContain("with 1 finding");
  expect(said(pull.pull)).toEqual(["**high:** Off by one\n\nBecause."]);
});

test("the list of files comes from git, when there are more than GitHub lists", async () => {
  const stage = await startStage({ harness: "finish Fine" });
  const pull = await stage.openPull({
    files: Object.fromEntries(Array.from({ length: 3100 }, (_, index) => [`f/${index}`, "x"])),
  });
  await stage.ask(pull, "@cody review");
  expect((await stage.runsOn(pull))[0].brief.review_context.files).toHaveLength(3100);
});

describe("automatic review", () => {
  const config = { policy: { review: { auto: true, wait: "0.2s" } } };

  test("reviews only the last of a burst of pushes", async () => {
    const stage = await startStage({ harness: "finish Fine", config });
    const [pull, ...deliveries] = await stage.github.webhooks.hold(async () => {
      const opened = await stage.openPull();
      for (const name of ["b", "c"]) await stage.alice.push({ [name]: "x" }, opened);
      return opened;
    });
    for (const delivery of deliveries) await stage.github.webhooks.send(delivery);
    await stage.settled();
    expect(pull.pull.reviews).toHaveLength(1);
    expect((await stage.runsOn(pull))[0].target.start).toBe(await stage.git("rev-parse", "feature"));
  });

  test("reviews what a formatter has pushed on top of a person's commit", async () => {
    const stage = await startStage({ harness: "finish Fine", config });
    const [pull, ...deliveries] = await stage.github.webhooks.hold(async () => {
      const opened = await stage.openPull();
      await stage.as("pre-commit-ci[bot]").push({ "a.txt": "A\n" }, opened);
      return opened;
    });
    // The bot's comes first, so that it is known however soon the review falls due.
    for (const delivery of deliveries.reverse()) {
      await stage.github.webhooks.send(delivery);
      await stage.settled();
    }
    expect(await stage.runsOn(pull)).toMatchObject([
      { target: { start: await stage.git("rev-parse", "feature") } },
    ]);
  });

  test("reviews once more for all the pushes that come during a review", async () => {
    const stage = await startStage({ harness: "pause; finish Fine", config });
    const pull = await stage.openPull();
    const resume = await stage.paused();
    await stage.setHarness("finish Fine");
    const heard = () => stage.store().inboxes.get(`${stage.repo.id}:${pull.number}`);
    for (const count of [2, 3]) {
      await stage.alice.push({ [count]: "x" }, pull);
      await expect
        .poll(() => heard().then(({ requests, joined }) => requests.length + joined.length))
        .toBe(count);
    }
    resume();
    await stage.settled();
    expect(pull.pull.reviews).toHaveLength(2);
  });

  test("skips a draft until it is ready, and an author whom allow leaves out", async () => {
    const stage = await startStage({ harness: "finish Fine", config });
    const draft = await stage.openPull({ draft: true });
    await stage.as("rita").openPull({ head: "theirs", files: { a: "a" }, isFork: true });
    await stage.settled();
    expect(stage.writes()).toEqual([]);

    await stage.alice.markReady(draft);
    await stage.settled();
    expect(draft.pull.reviews).toHaveLength(1);
  });
});

test("six inline comments in seven deliveries are one run, and each thread gets its own reply or the summary", async () => {
  const stage = await startStage({ harness: "echo x >> x; finish 'The summary.'" });
  await stage.assigned();
  const [pull] = stage.pulls();
  const comments = [1, 2, 3, 4, 5, 6].map((number) => ({ body: `Change ${number}` }));
  const [ids, ...deliveries] = await stage.github.webhooks.hold(() => stage.alice.review(pull, { comments }));
  await stage.setHarness(
    `report '{"replies":[{"comment_id":${ids[1]},"body":"Just for you."}]}'; finish 'The summary.'`,
  );
  await Promise.all([3, 6, 0, 5, 1, 4, 2].map((index) => stage.github.webhooks.send(deliveries[index])));
  await stage.settled();

  expect(await stage.runsOn(pull)).toHaveLength(1);
  expect(said(pull.pull).map((body) => body.split("\n")[2])).toEqual(
    ids.map((id) => (id === ids[1] ? "Just for you." : "The summary.")),
  );
  expect(pull.pull.comments[0].reactions).toEqual(["eyes"]);
});

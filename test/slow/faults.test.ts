import { describe, expect, test } from "vitest";
import { startRedis } from "../support/processes.ts";
import { LOGIN, said, startStage, statusOn } from "../support/stage.ts";

describe("each effect happens once when GitHub answers 502", () => {
  test.each([{ after: true }, { after: false }])(
    "to every kind of write (after storing it: $after)",
    async ({ after }) => {
      let starts = 0;
      const stage = await startStage({
        harness: "pause; git rev-parse HEAD > x; finish Done",
        model: () => ({ say: String(++starts) }),
      });
      const writes = [
        /POST .*issues.*comments$/,
        /PATCH .*comments/,
        /git-receive-pack$/,
        /POST .*pulls$/,
        /POST .*check-runs$/,
        /replies$/,
      ];
      const faults = writes.map((pattern) => stage.fail(pattern, { after }));
      faults[0].left = after ? 1 : 0;

      const issue = await stage.assigned();
      const [pull, ...others] = stage.pulls();
      faults[0].left = 1;
      await stage.alice.review(pull, { comments: [{ body: "Again" }] });
      await stage.settled();

      expect(faults.map(({ left }) => left)).toEqual(writes.map(() => 0));
      expect(others).toEqual([]);
      expect(statusOn(issue)).toContain("opened");
      expect(statusOn(pull)).toContain("pushed");
      expect(said(pull.pull)).toHaveLength(1);
      expect(stage.repo.checkRuns).toHaveLength(3);
      expect(await stage.git("rev-list", "--count", pull.pull.head)).toBe("3");
      expect(starts).toBe(2);
    },
  );

  test("and our comment is found behind pages of others, one of which copies its marker", async () => {
    const stage = await startStage({ harness: "pause; finish Answered." });
    stage.fail(/POST .*comments$/, { after: true });
    const issue = await stage.assigned({ wait: false });
    const resume = await stage.paused();
    await expect.poll(() => said(issue)).toHaveLength(1);
    const { world } = stage.github;
    const copies = Array.from({ length: 150 }, () => ({
      id: world.nextId(),
      user: world.user("mallory"),
      body: said(issue)[0],
    }));
    issue.comments.unshift(...copies);
    resume();
    await stage.settled();
    expect(statusOn(issue)).toContain("Answered.");
  });
});

test("a delivery that arrives twice, across a restart, is one run", async () => {
  const stage = await startStage({ harness: "finish Done" });
  const issue = await stage.alice.openIssue({ title: "Bug" });
  const [, delivery] = await stage.github.webhooks.hold(() => stage.alice.assign(issue, LOGIN));
  await Promise.all([stage.github.webhooks.send(delivery), stage.github.webhooks.send(delivery)]);
  await stage.settled();
  await stage.stop();
  await stage.start();
  await stage.github.webhooks.send(delivery);
  await stage.settled();
  expect(await stage.runsOn(issue)).toHaveLength(1);
});

test("failed reads and rate limits delay a run, and do not lose it", async () => {
  const stage = await startStage();
  const faults = [
    stage.fail(/permission$/),
    stage.fail(/access_tokens$/, { status: 503 }),
    stage.fail(/GET \/repos\/acme\/app$/, {
      status: 403,
      message: "You have exceeded a secondary rate limit.",
      headers: { "retry-after": "1" },
    }),
    stage.fail(/info\/refs$/),
  ];
  await stage.assigned();
  expect(faults.map(({ left }) => left)).toEqual([0, 0, 0, 0]);
  expect(stage.pulls()).toHaveLength(1);
});

test("a run of 61 minutes is published with fresh tokens, each for one repository and one purpose", async () => {
  const stage = await startStage({ harness: "pause; echo x > x; finish Done" });
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  stage.github.world.skip(61 * 60_000);
  resume();
  await stage.settled();

  expect(statusOn(issue)).toContain("opened");
  for (const { repository_ids, permissions } of stage.github.auth.tokens.values()) {
    expect(repository_ids).toEqual([stage.repo.id]);
    if (permissions.contents === "write") expect(Object.keys(permissions)).toEqual(["contents"]);
  }
});

test("a token is not sent to a clone URL on another host", async () => {
  const stage = await startStage();
  stage.github.world.url = stage.github.url.replace("127.0.0.1", "localhost");
  expect(statusOn(await stage.assigned())).toContain("a token is sent nowhere else");
  expect(stage.calls.filter(({ kind }) => kind === "other")).toEqual([]);
});

test("a status comment that was deleted is written again", async () => {
  const stage = await startStage({ harness: "pause; finish Answered." });
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await expect.poll(() => said(issue)).toHaveLength(1);
  issue.comments.length = 0;
  resume();
  await stage.settled();
  expect(statusOn(issue)).toContain("Answered.");
});

test("a run that familiard's stop interrupts says so, and goes on after the next start", async () => {
  const stage = await startStage({ harness: "pause; echo x > x; finish Done" });
  const issue = await stage.assigned({ wait: false });
  await stage.paused();
  await stage.stop();
  expect(statusOn(issue)).toContain("was interrupted");

  await stage.start();
  (await stage.paused())();
  await stage.settled();
  expect(statusOn(issue)).toContain("opened");
});

describe("while Redis is", () => {
  async function startOnOwnRedis(options) {
    let redis = null;
    const variables = async ({ folder }) => {
      redis = await startRedis(folder);
      return { REDIS_URL: redis.url };
    };
    const stage = await startStage({ ...options, variables });
    return { stage, redis };
  }

  test.each([
    ["down", (redis) => redis.stop(), (redis) => redis.start()],
    ["stalled", (redis) => redis.process.kill("SIGSTOP"), (redis) => redis.process.kill("SIGCONT")],
  ])("%s, deliveries get 503, and a run under way is not lost", async (_, breakIt, mendIt) => {
    const { stage, redis } = await startOnOwnRedis({ harness: "pause; echo x > x; finish Done" });
    const { webhooks } = stage.github;
    const ready = async () => (await fetch(new URL("/readyz", webhooks.url))).status;
    await stage.assigned({ title: "Before", wait: false });
    const resume = await stage.paused();
    await stage.setHarness("echo x > x; finish Done");
    const [, , delivery] = await webhooks.hold(() =>
      stage.alice.openIssue({ title: "During", assignees: [LOGIN] }),
    );

    await breakIt(redis);
    resume();
    const response = await webhooks.send(delivery);
    expect(response.status).toBe(503);
    expect((await response.json()).error).toContain("could not be stored");
    expect(await ready()).toBe(503);

    await mendIt(redis);
    await expect.poll(ready).toBe(200);
    expect((await webhooks.send(delivery)).status).toBe(200);
    await stage.settled();
    expect(
      stage
        .pulls()
        .map(({ title }) => title)
        .sort(),
    ).toEqual(["Before", "During"]);
    await stage.stop();
  });
});

test("an answer of GitHub's that breaks off is asked for again", async () => {
  const stage = await startStage({ harness: "finish Done" });
  let isCut = false;
  stage.github.interceptors.push(async ({ path }, proceed) => {
    if (isCut || !path.endsWith("/permission")) return proceed();
    isCut = true;
    const pieces = ['{"permi'];
    const pull = (stream) => (pieces.length > 0 ? stream.enqueue(Buffer.from(pieces.pop())) : stream.error());
    return new Response(new ReadableStream({ pull }), { headers: { "content-type": "application/json" } });
  });
  expect(statusOn(await stage.assigned())).toContain("finished");
  expect(isCut).toBe(true);
});

test("finished work outlasts a key's rotation and a suspension", async () => {
  const stage = await startStage({ harness: "pause; echo x > x; finish Done" });
  await stage.assigned({ wait: false });
  const resume = await stage.paused();
  const faults = [401, 403].map((status) => stage.fail(/access_tokens$/, { status, message: "No" }));
  resume();
  await stage.settled();
  expect(faults.map(({ left }) => left)).toEqual([0, 0]);
  expect(stage.pulls()).toHaveLength(1);
});

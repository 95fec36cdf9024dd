import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import MarkdownIt from "markdown-it";
import { expect, onTestFinished, test, vi } from "vitest";
import { startRedis } from "../support/processes.ts";
import { LOGIN, said, startStage, statusOn } from "../support/stage.ts";

// Nobody's waiting, flooding or hanging costs anyone else.

const ONE_AT_ONCE = { policy: { limits: { concurrent_runs: 1 } } };
const assignIn = (stage, repo = stage.repo) =>
  stage.github.person(repo, "alice").openIssue({ title: "Bug", assignees: [LOGIN] });
const delayedRuns = async (stage) => (await stage.store().queues.survey())[1].counts.delayed;

async function startOnOwnRedis(options) {
  const variables = async ({ folder }) => ({ REDIS_URL: (await startRedis(folder)).url });
  const stage = await startStage({ harness: "pause; finish Done", ...options, variables });
  const redis = new Redis(stage.variables.REDIS_URL);
  onTestFinished(() => redis.disconnect());
  return { stage, redis };
}

test("runs that wait for a slot, and the one that has it, ask Redis nothing until it is free", async () => {
  const { stage, redis } = await startOnOwnRedis({ config: ONE_AT_ONCE, timings: { noticeDelayMs: 0 } });
  const issues = [await assignIn(stage)];
  const resume = await stage.paused();
  for (const _ of [1, 2, 3]) issues.push(await assignIn(stage));
  await expect.poll(() => delayedRuns(stage)).toBe(3);

  // Longer than any poll would take. BullMQ's own commands do not depend on the number of runs.
  const commands = [];
  const monitor = await redis.monitor();
  onTestFinished(() => monitor.disconnect());
  monitor.on("monitor", (_time, args) => commands.push(args.join(" ")));
  const areQuiet = async () => {
    commands.length = 0;
    await sleep(2600);
    return commands.filter((command) => /familiard:(run|withdrawals|installation)\b/.test(command));
  };
  await expect.poll(areQuiet, { timeout: 20_000 }).toEqual([]);

  await stage.alice.comment(issues[1], "@cody cancel");
  await expect.poll(() => delayedRuns(stage)).toBe(2);
  await stage.setHarness("finish Done");
  resume();
  await stage.settled();
  expect(issues.map((issue) => /finished|cancelled/.exec(statusOn(issue))[0])).toEqual([
    "finished",
    "cancelled",
    "finished",
    "finished",
  ]);
});

test("a repository with a low limit does not keep a freed slot from another", async () => {
  const stage = await startStage({
    harness: "pause; finish Done",
    config: { concurrency: 4, policy: { limits: { concurrent_runs: 2 } } },
  });
  const files = { ".github/familiars.yml": "limits: { concurrent_runs: 1 }\n" };
  const strict = await stage.github.addRepository({
    owner: "acme",
    name: "strict",
    roles: { alice: "write" },
    files,
  });
  await Promise.all([assignIn(stage), assignIn(stage)]);
  const [first, second] = [await stage.paused(), await stage.paused()];
  const early = await assignIn(stage, strict);
  await expect.poll(() => delayedRuns(stage)).toBe(1);
  const late = await assignIn(stage);
  await expect.poll(() => delayedRuns(stage)).toBe(2);

  await stage.setHarness("finish Done");
  first();
  await expect.poll(() => said(late).join()).toContain("finished");
  expect(said(early).join()).not.toContain("finished");
  second();
  await stage.settled();
  expect(statusOn(early)).toContain("finished");
});

test("a cancellation reaches its worker even if it was stored while that was not listening", async () => {
  const { stage, redis } = await startOnOwnRedis();
  const issue = await assignIn(stage);
  await stage.paused();
  const cancellation = { moment: { happenedAt: Date.now() + 1000, receivedAt: 0 }, reason: "Stop." };
  await redis.set(`familiard:withdrawals:${stage.repo.id}:${issue.number}`, JSON.stringify([cancellation]));
  await redis.client("KILL", "TYPE", "pubsub");
  await stage.settled();
  expect(statusOn(issue)).toContain("was cancelled");
});

test.each(["git-upload-pack", "git-receive-pack"])(
  "a repository whose %s hangs delays no other",
  async (service) => {
    const stage = await startStage({
      harness: "pause; echo x > x; finish Done",
      config: { concurrency: 4 },
      timings: { gitPatienceMs: 300 },
    });
    const other = await stage.github.addRepository({
      owner: "other",
      name: "lib",
      roles: { alice: "write" },
      files: { a: "a" },
    });
    const issues = await Promise.all([1, 2, 3, 4].map(() => assignIn(stage)));
    const paused = [];
    for (const _ of issues) paused.push(await stage.paused());
    await stage.setHarness("echo x > x; finish Done");

    let [hanging, recover] = [0, null];
    const recovered = new Promise((resolve) => {
      recover = resolve;
    });
    onTestFinished(recover);
    stage.github.interceptors.push(async ({ path, query }, proceed) => {
      if (path.startsWith("/acme/app.git/") && query.service === service) {
        hanging += 1;
        await recovered;
      }
      return proceed();
    });
    for (const resume of paused) resume();
    await expect.poll(async () => (await stage.store().queues.survey())[2].counts.active).toBe(1);
    await expect.poll(() => hanging).toBe(1);
    issues.push(...(await Promise.all([1, 2, 3, 4].map(() => assignIn(stage)))));

    const elsewhere = await assignIn(stage, other);
    await expect.poll(() => said(elsewhere).join()).toContain("opened");
    expect(hanging).toBe(1);
    recover();
    await stage.settled();
    expect(stage.pulls()).toHaveLength(issues.length);
  },
);

test("a stranger's comments are not parsed, and a later run on their thread is an ordinary one", async () => {
  const stage = await startStage();
  const issue = await stage.alice.openIssue({ title: "Bug" });
  const table = `${"|a".repeat(256)}\n${"|-".repeat(256)}\n${"x\n".repeat(256)}\n`;
  using parse = vi.spyOn(MarkdownIt.prototype, "parse");
  for (const text of [
    table.repeat(42),
    `@cody fix\n\n${table.repeat(42)}`,
    `\`\`\`\n${"\n".repeat(65_000)}\`\`\``,
  ])
    await stage.as("mallory").comment(issue, text);
  await stage.settled();
  expect(parse).not.toHaveBeenCalled();

  await stage.ask(issue, "@cody fix this");
  expect(parse).toHaveBeenCalled();
  expect(statusOn(issue)).toContain("people outside the project: `mallory`");
});

test("a harness that prints without end has lines skipped, with a marker", async () => {
  const stage = await startStage({ harness: "yes | head -n 5000; finish Done" });
  const [{ id }] = await stage.runsOn(await stage.assigned());
  const lines = (await stage.store().logs.read(id)).map(({ text }) => text);
  const skipped = lines.map((text) =>
    Number(/^\[(\d+) lines? skipped/.exec(text.replace(",", ""))?.[1] ?? 0),
  );
  expect(Math.max(...skipped)).toBeGreaterThan(0);
  expect(lines.filter((text) => text === "y").length).toBeLessThan(5000);
});

// Work that no person asks for on a thread: schedules, tasks from the API, and what bots hand over.

import { join } from "node:path";
import { Queue } from "bullmq";
import { expect, onTestFinished, test, vi } from "vitest";
import { QUEUE_PREFIX } from "../../src/store/queues.ts";
import { command } from "../support/commands.ts";
import { startDashboard } from "../support/dashboard.ts";
import { serve } from "../support/processes.ts";
import { said, startStage } from "../support/stage.ts";

const YEAR_MS = 365 * 24 * 3600_000;
const YEARLY = "schedules:\n  tidy: { cron: 0 6 1 1 *, timezone: Asia/Tokyo, task: Tidy up }";

/** `fire` makes the next firing due now, and returns when all that follows from it has happened. */
async function startWithSchedule(options) {
  const stage = await startStage(options);
  const firings = new Queue("firings", {
    connection: { url: stage.variables.REDIS_URL },
    prefix: QUEUE_PREFIX,
  });
  onTestFinished(() => firings.close());
  const schedulers = () => firings.getJobSchedulers();
  const runs = async () => (await stage.store().runs.page({ limit: 50 })).items.reverse();
  const fire = async () => {
    const [{ data }] = await firings.getDelayed();
    const { id } = await firings.add("firing", data, { removeOnComplete: true });
    await expect.poll(() => firings.getJob(id)).toBeUndefined();
    await stage.settled();
  };
  return { ...stage, firings, schedulers, runs, fire };
}

test("a schedule opens a pull request, continues it, writes nothing without a change, and waits while it is held", async () => {
  const stage = await startWithSchedule({ harness: "finish 'Nothing to do.'" });
  await stage.alice.push({ ".github/familiars.yml": YEARLY });
  await expect.poll(stage.schedulers).toMatchObject([{ pattern: "0 6 1 1 *", tz: "Asia/Tokyo" }]);
  const explained = await command(["config", "explain", "acme/app"], {
    cwd: stage.folder,
    env: stage.variables,
  });
  expect(explained.stdout).toMatch(/tidy.*-12-31T21:00/);

  await stage.fire();
  expect(stage.writes().filter(({ path }) => path !== "/graphql")).toEqual([]);
  await stage.setHarness(`grep -q '"issue_number": *0' "$BRIEF"; echo x >> x; finish Tidied`);
  await stage.fire();
  await stage.fire();
  const [{ pull }, ...others] = stage.pulls();
  expect([others, await stage.git("rev-list", "--count", `main..${pull.head}`)]).toEqual([[], "2"]);

  await stage.setHarness("echo x > CODEOWNERS; finish Done");
  await stage.fire();
  await stage.fire();
  expect((await stage.runs()).map(({ state, access }) => `${state} ${access.trust}`)).toEqual([
    ...Array(3).fill("done scheduled"),
    "held scheduled",
  ]);
  const { id } = (await stage.runs())[3];
  const cancel = () => command(["runs", "cancel", id], { cwd: stage.folder, env: stage.variables });
  await cancel();
  await cancel();
  const audited = await stage.store().audit.page({ action: "run.cancelled", limit: 10 });
  expect(audited.items).toMatchObject([{ subject: id }]);
  await stage.fire();
  expect(await stage.runs()).toHaveLength(5);
});

test("after three years of downtime, a yearly schedule fires once on two workers", async () => {
  const stage = await startWithSchedule({ harness: "finish 'Nothing to do.'" });
  await stage.alice.push({ ".github/familiars.yml": YEARLY });
  await expect.poll(stage.schedulers).toHaveLength(1);
  const second = await serve(stage, {
    args: ["--role", "worker"],
    env: { FAMILIARD_DATA_DIR: join(stage.folder, "second") },
  });

  // While the queue is paused, its scheduler is put back to where it stood three years ago.
  await stage.firings.pause();
  const [{ key, pattern, tz, next, template }] = await stage.schedulers();
  await stage.firings.removeJobScheduler(key);
  {
    using _clock = vi.spyOn(Date, "now").mockReturnValue(next - 3.5 * YEAR_MS);
    await stage.firings.upsertJobScheduler(key, { pattern, tz }, { name: "firing", data: template.data });
  }
  expect((await stage.schedulers())[0].next).toBeLessThan(next - 2.9 * YEAR_MS);
  await stage.firings.resume();

  await expect.poll(stage.schedulers).toMatchObject([{ next }]);
  await expect.poll(stage.runs).toMatchObject([{ state: "done" }]);
  await stage.settled();
  expect(await stage.runs()).toHaveLength(1);
  // A second firing would be skipped while the first one's run is unfinished, and so would not show as a run.
  expect(stage.log.join() + second.child.printed()).not.toContain("Skipped a firing");
});

test("three failures in a row open one issue, and a policy is followed without the push event", async () => {
  const stage = await startWithSchedule({ harness: "exit 1", timings: { scheduleSweepMs: 300 } });
  const pushQuietly = (text) =>
    stage.github.webhooks.hold(() => stage.alice.push({ ".github/familiars.yml": text }));
  await pushQuietly(YEARLY);
  await expect.poll(stage.schedulers).toHaveLength(1);
  for (const issues of [0, 0, 1, 1]) {
    await stage.fire();
    expect(stage.repo.issues).toHaveLength(issues);
  }
  expect(stage.repo.issues[0].title).toBe("The schedule tidy keeps failing");
  await pushQuietly("schedules:\n  tidy: { enabled: false }");
  await expect.poll(stage.schedulers).toEqual([]);
});

test("a sweep that fails at the start is tried again, long before the next is due", async () => {
  const stage = await startWithSchedule({ timings: { scheduleSweepMs: 3_600_000 } });
  await stage.stop();
  await stage.github.webhooks.hold(() => stage.alice.push({ ".github/familiars.yml": YEARLY }));
  const fault = stage.fail(/GET \/installation\/repositories/);
  await stage.start();
  await expect.poll(stage.schedulers).toHaveLength(1);
  expect(fault.left).toBe(0);
});

test("a task from the API or the command line has no thread, and its question is answered there", async () => {
  const stage = await startDashboard({
    harness: `echo x > half; report '{"question":"Tabs?"}'; finish Asked`,
  });
  const post = async (path, body, key) => {
    const response = await stage.api(
      path,
      { method: "POST", body: JSON.stringify(body) },
      key && { "idempotency-key": key },
    );
    await stage.settled();
    return { status: response.status, ...(await response.json()) };
  };
  const task = { repository: "acme/app", task: "Format it\n\nAll of it." };
  const first = await post("runs", task, "k");
  expect(first).toMatchObject({
    status: 201,
    origin: "api",
    number: 0,
    title: "Format it",
    trust: "maintainer",
  });
  expect(await post("runs", task, "k")).toMatchObject({ status: 200, id: first.id, state: "question" });
  for (const [fields, status, key] of [
    [{ task: "Another" }, 409, "k"],
    [{ task: " " }, 400],
    [{ familiar: "nobody" }, 400],
    [{ base: "nowhere" }, 400],
    [{ repository: "acme/other" }, 404],
  ])
    expect(await post("runs", { ...task, ...fields }, key)).toMatchObject({
      status,
      error: expect.any(String),
    });

  await stage.setHarness("echo x > rest; finish Done");
  const beside = { cwd: stage.folder, env: stage.variables };
  await command(["runs", "answer", first.id.slice(0, 6), "Tabs"], beside);
  await stage.settled();
  expect(await stage.git("diff", "--name-only", "main", stage.pulls()[0].pull.head)).toBe("half\nrest");
  expect(await post(`runs/${first.id}/answer`, { answer: "Spaces" })).toMatchObject({ status: 409 });

  await stage.setHarness("echo x > CODEOWNERS; finish Done");
  const { id } = JSON.parse(
    (await command(["runs", "start", "--repo", "acme/app", "--json", "Own it"], beside)).stdout,
  );
  await stage.settled();
  expect(stage.pulls()).toHaveLength(1);
  await post(`runs/${id}/release`);
  expect(stage.pulls().map(({ title }) => title)).toEqual(["Format it", "Own it"]);
});

test("a listed bot hands over only what a trusted author wrote, gives no command, and cannot go on for ever", async () => {
  const stage = await startStage({
    harness: "echo x > CODEOWNERS; finish Done",
    config: {
      policy: { allow_bots: ["github-actions[bot]", "dependabot"], review: { auto: true, wait: "0.1s" } },
    },
  });
  const labelled = async (author, bot) => {
    const issue = await stage.as(author).openIssue({ title: "Bug" });
    await stage.as(bot).label(issue, "cody");
    await stage.settled();
    return issue;
  };
  expect(said(await labelled("mallory", "github-actions[bot]"))).toEqual([]);
  expect(said(await labelled("alice", "other[bot]"))).toEqual([]);
  const issue = await labelled("alice", "github-actions[bot]");
  await stage.as("github-actions[bot]").comment(issue, "@cody release");
  await stage.settled();
  expect(await stage.runsOn(issue)).toMatchObject([{ state: "held", access: { trust: "scheduled" } }]);

  await stage.store().botHandovers.set(
    String(stage.repo.id),
    Array.from({ length: 20 }, (_, index) => `earlier ${index}`),
  );
  expect(said(await labelled("github-actions[bot]", "github-actions[bot]"))).toEqual([]);
  await stage.ask(issue, "@cody status");
  expect(said(await labelled("github-actions[bot]", "github-actions[bot]"))).toHaveLength(1);

  const dependabot = stage.as("dependabot[bot]");
  const pull = await dependabot.openPull({ head: "bump", files: { version: "0" } });
  for (let version = 1; version <= 6; version += 1) {
    await stage.settled();
    await dependabot.push({ version: `${version}` }, pull);
  }
  await stage.settled();
  expect(await stage.runsOn(pull)).toHaveLength(5);
});

import { randomInt } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { processesWith, SHORT_LOCKS, serve, startRedis } from "../support/processes.ts";
import { LOGIN, needsSandbox, said, setStage, statusOn } from "../support/stage.ts";

// Each of these waits for a dead or frozen worker's lock to expire.

const assign = (stage) => stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });

test("serve takes its sandbox along when it is killed, and finishes the run after a restart", async (context) => {
  needsSandbox(context);
  const sleeper = `sleep ${randomInt(1e8, 1e9)}`;
  const stage = await setStage({ harness: `setsid ${sleeper} & pause` });
  const { child } = await serve(stage, { timings: SHORT_LOCKS });
  const issue = await assign(stage);
  await stage.paused();
  expect(await processesWith(sleeper)).toHaveLength(1);
  child.kill("SIGKILL");
  await expect.poll(() => processesWith(sleeper)).toEqual([]);

  await stage.setHarness("echo x > x; finish Done");
  await serve(stage, { timings: SHORT_LOCKS });
  await expect.poll(() => said(issue).join()).toContain("opened");
  expect(statusOn(issue)).toContain("pull request #2");
});

test("a worker that is frozen past its lock cannot publish what another has taken over", async () => {
  const stage = await setStage({ harness: "pause; echo stale > x; finish Stale" });
  const REDIS_URL = (await startRedis(stage.folder)).url;
  const { child } = await serve(stage, { timings: SHORT_LOCKS, env: { REDIS_URL } });
  const issue = await assign(stage);
  const resume = await stage.paused();
  await expect.poll(() => said(issue)).toHaveLength(1);
  child.kill("SIGSTOP");
  await stage.setHarness("echo fresh > x; finish Fresh");
  await serve(stage, {
    timings: SHORT_LOCKS,
    env: { REDIS_URL, FAMILIARD_DATA_DIR: join(stage.folder, "second") },
  });
  await expect.poll(() => said(issue).join()).toContain("opened");

  resume();
  child.kill("SIGCONT");
  await expect.poll(() => readdir(join(stage.folder, "data/scratch"))).toEqual([]);
  child.kill("SIGTERM");
  await child;
  expect(statusOn(issue)).toContain("opened");
  expect(stage.pulls()).toMatchObject([{ body: expect.stringContaining("Fresh") }]);
});

import { existsSync } from "node:fs";
import { utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Mirrors } from "../../src/git/mirrors.ts";
import { startPrivateRedis } from "../../src/store/private-redis.ts";
import { testFolder, untilTestEnds } from "../support/folders.ts";
import { freePort, serve, startRedis } from "../support/processes.ts";
import { LOGIN, metricsAt, said, setStage, startStage, statusOn } from "../support/stage.ts";

const assignIn = (stage, repo = stage.repo) =>
  stage.github.person(repo, "alice").openIssue({ title: "Bug", assignees: [LOGIN] });
const addAccount = (stage) =>
  stage.github.addRepository({ owner: "other", name: "lib", roles: { alice: "write" }, files: { a: "a" } });

test("a delivery that was missed is asked for again at the next start, once", async () => {
  const stage = await startStage();
  const issue = await stage.alice.openIssue({ title: "Bug" });
  await stage.stop();
  await expect(stage.alice.assign(issue, LOGIN)).rejects.toThrow();
  await stage.start();
  await expect.poll(() => said(issue).join()).toContain("opened");

  await stage.stop();
  await stage.start();
  await expect.poll(() => stage.calls.filter(({ path }) => path === "/app/hook/deliveries")).toHaveLength(3);
  expect(stage.calls.filter(({ path }) => path.endsWith("/attempts"))).toHaveLength(1);
});

test("concurrent_runs and runs_per_day hold across two workers, and SIGTERM lets a run finish", async () => {
  const config = { policy: { limits: { concurrent_runs: 1, runs_per_day: 2 } }, drain: "1m" };
  const stage = await setStage({ harness: "pause; echo x > x; finish Done", config });
  const REDIS_URL = (await startRedis(stage.folder)).url;
  const first = await serve(stage, { env: { REDIS_URL } });
  const issues = [await assignIn(stage)];
  const resume = await stage.paused();
  await serve(stage, { env: { REDIS_URL, FAMILIARD_DATA_DIR: join(stage.folder, "second") } });
  issues.push(await assignIn(stage), await assignIn(stage));
  await expect
    .poll(() => issues.slice(1).map((issue) => /may have 1 run at once/.test(said(issue)[0])))
    .toEqual([true, true]);

  first.child.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${first.url}/readyz`)).status).toBe(503);
  await stage.setHarness("echo x > x; finish Done");
  resume();
  expect((await first.child).exitCode).toBe(0);
  const endings = () => issues.map((issue) => /opened|runs_per_day/.exec(said(issue)[0])?.[0]).sort();
  await expect.poll(endings).toEqual(["opened", "opened", "runs_per_day"]);
  expect(stage.writes().filter(({ body }) => /interrupted/.test(body?.body))).toEqual([]);
});

test("a worker with FAMILIARD_WORKER_PORT answers probes and nothing else, is ready only while Redis is, and stops without it", async () => {
  const stage = await setStage();
  const [redis, port] = [await startRedis(stage.folder), await freePort()];
  const env = { REDIS_URL: redis.url, FAMILIARD_WORKER_PORT: port };
  const worker = await serve(stage, { args: ["--role", "worker"], env });
  const statuses = () =>
    Promise.all(
      ["healthz", "readyz", "metrics"].map(
        async (path) => (await fetch(`http://127.0.0.1:${port}/${path}`)).status,
      ),
    );

  expect(await statuses()).toEqual([200, 200, 404]);
  await redis.stop();
  await expect.poll(statuses).toEqual([200, 503, 404]);
  await redis.start();
  await expect.poll(statuses).toEqual([200, 200, 404]);

  // It has no run, so it does not wait out the five minutes of `drain`.
  await redis.stop();
  worker.child.kill("SIGTERM");
  expect((await worker.child).exitCode).toBe(0);
});

test("one installation's backlog does not starve another", async () => {
  const stage = await startStage({ harness: "pause; finish Done", config: { concurrency: 1 } });
  const other = await addAccount(stage);
  await assignIn(stage);
  const resume = await stage.paused();
  for (const repo of [stage.repo, stage.repo, stage.repo, other]) await assignIn(stage, repo);
  await expect.poll(async () => (await stage.store().queues.survey())[1].counts.waiting).toBe(4);
  await stage.setHarness("finish Done");
  resume();
  await stage.settled();

  const { items } = await stage.store().runs.page({ limit: 10 });
  const inOrder = items.toSorted((a, b) => a.timeline[1].at - b.timeline[1].at);
  expect(inOrder.findIndex(({ repository }) => repository.id === other.id)).toBeLessThan(3);
});

test("a rate limit delays its installation, which asks nothing meanwhile, and blocks no worker", async () => {
  const stage = await startStage({ config: { concurrency: 1 } });
  const other = await addAccount(stage);
  const headers = {
    "x-ratelimit-remaining": "0",
    "x-ratelimit-reset": String(Math.round(Date.now() / 1000) + 3000),
  };
  const fault = stage.fail(/GET \/repos\/acme\/app$/, {
    status: 403,
    message: "API rate limit exceeded",
    headers,
  });
  await assignIn(stage);
  await expect
    .poll(() => stage.store().quotas.pauseLeft(stage.github.world.installationOf(stage.repo)))
    .toBeGreaterThan(2_000_000);
  const [waiting, elsewhere] = [await assignIn(stage), await assignIn(stage, other)];
  await expect.poll(() => said(elsewhere).join()).toContain("opened");

  expect([fault.left, waiting.reactions, said(waiting)]).toEqual([0, undefined, []]);
  const metrics = await metricsAt(stage.github.webhooks.url);
  for (const series of [
    'remaining{installation="1002"} 0',
    'queue_jobs{queue="runs",state="delayed"} 1',
    'stage_seconds_count{stage="running"}',
    'queue_oldest_seconds{queue="runs"}',
  ])
    expect(metrics).toContain(series);
});

test("a mirror that is damaged or left locked is fetched anew, and one that is out of use is removed", async () => {
  const stage = await startStage();
  await stage.assigned();
  const mirror = join(stage.folder, `data/mirrors/${stage.repo.id}.git`);
  const blob = await stage.git("rev-parse", "main:README.md");
  for (const path of [`objects/${blob.slice(0, 2)}/${blob.slice(2)}`, "HEAD.lock", "HEAD"]) {
    await writeFile(join(mirror, path), "garbage");
    const issue = await stage.assigned();
    expect(statusOn(issue)).toContain("Cody opened");
    expect(await stage.git("diff", "--name-only", "main", stage.pulls().at(-1).pull.head)).toBe("fix.txt");
  }

  const mirrors = new Mirrors(join(stage.folder, "data/mirrors"));
  await mirrors.tidy();
  expect(existsSync(mirror)).toBe(true);
  await utimes(join(mirror, "HEAD"), 0, 0);
  await mirrors.tidy();
  expect(existsSync(mirror)).toBe(false);
});

test("two private Redises that start in the same instant do not share a folder", async () => {
  const folder = await testFolder();
  const results = await Promise.allSettled(
    [1, 2].map(async () => untilTestEnds(await startPrivateRedis(folder, { log: console }))),
  );
  expect(results.map(({ reason }) => reason?.message.slice(0, 17)).sort()).toEqual([
    "Another familiard",
    undefined,
  ]);
});

// Work that waits for a person, or for a store, and where it is kept meanwhile.

import { readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished, test, vi } from "vitest";
import { principalFor, RUN_ACTIONS } from "../../src/dispatch/run-actions.ts";
import { BlobStoreUnavailable } from "../../src/store/blobs/blobs.ts";
import { startDashboard } from "../support/dashboard.ts";
import { startSeaweed } from "../support/seaweedfs.ts";
import { said, startStage, statusOn } from "../support/stage.ts";

const HELD = "echo one > CODEOWNERS; finish Done";
const MB = 1024 * 1024;

const formOf = ({ text }) => ({ round: /name="round" value="(\d*)"/.exec(text)[1] });
const blobsOf = ({ folder }) => join(folder, "data/blobs");

test("ten held runs of 5 MB add under 2 MB to Redis, and each way to discard one frees its blobs", async () => {
  const stage = await startDashboard({
    privateRedis: true,
    harness: `head -c ${4 * MB} /dev/urandom > big; head -c ${MB} /dev/urandom | base64 > text; ${HELD}`,
  });
  const redis = new Redis(join(stage.folder, "data/redis/redis.sock"));
  onTestFinished(() => redis.disconnect());
  const used = async () => Number(/used_memory_dataset:(\d+)/.exec(await redis.info("memory"))[1]);
  const before = await used();
  const issues = [];
  while (issues.length < 10) issues.push(await stage.assigned({ wait: false }));
  await stage.settled();
  const runs = (await Promise.all(issues.map(stage.runsOn))).flat();
  expect(runs.map(({ state }) => state)).toEqual(Array(10).fill("held"));
  expect((await used()) - before).toBeLessThan(2 * MB);

  const owners = async () => new Set((await readdir(blobsOf(stage))).map((name) => name.split("-")[0]));
  expect(await owners()).toEqual(new Set(runs.map(({ id }) => id)));

  await stage.as("tom").comment(issues[0], "@cody cancel");
  await stage.settled();
  expect((await stage.runsOn(issues[0]))[0].state).toBe("held");
  await stage.ask(issues[0], "@cody cancel");
  expect((await stage.api(`runs/${runs[1].id}/cancel`, { method: "POST" })).status).toBe(200);
  const alice = await stage.sessionOf("alice");
  expect((await alice.get(`/runs/${runs[2].id}`)).text).toContain("Discard");
  await alice.post(`/runs/${runs[2].id}/cancel`, formOf(await alice.get(`/runs/${runs[2].id}`)));
  await stage.settled();

  expect(await owners()).toEqual(new Set(runs.slice(3).map(({ id }) => id)));
  for (const issue of issues.slice(0, 3)) {
    expect(said(issue)[0]).toMatch(/cancelled.*discarded its change/);
    expect(said(issue)[0]).not.toMatch(/release|CODEOWNERS/);
  }
  await stage.ask(issues[0], "@cody release");
  expect(stage.pulls()).toEqual([]);
});

test("a Cancel that was meant for a run under way does not discard the work that it has made since", async () => {
  const stage = await startDashboard({ harness: `pause; ${HELD}` });
  const alice = await stage.sessionOf("alice");
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await expect.poll(() => said(issue)).toHaveLength(1);
  const [{ id }] = await stage.runsOn(issue);
  const form = formOf(await alice.get(`/runs/${id}`));
  const early = principalFor({ kind: "operator", name: "root" });
  resume();
  await stage.settled();

  await alice.post(`/runs/${id}/cancel`, form);
  await RUN_ACTIONS.cancel(await stage.store().runs.get(id), early, { store: stage.store() });
  expect(await stage.runsOn(issue)).toMatchObject([{ state: "held" }]);
});

test("discarding an earlier attempt leaves a later question open, which is answered even if its work is damaged", async () => {
  const stage = await startStage({ privateRedis: true, harness: HELD });
  const issue = await stage.assigned();
  await stage.setHarness(`echo half > half; report '{"question":"Tabs?"}'; finish ''`);
  await stage.ask(issue, "@cody retry");
  const [held, asking] = await stage.runsOn(issue);
  await stage.ask(issue, `@cody cancel ${held.id}`);
  await rm(blobsOf(stage), { recursive: true });

  await stage.setHarness("echo whole > whole; finish Done");
  await stage.ask(issue, "Spaces");
  expect(await stage.runsOn(issue)).toMatchObject([
    { state: "cancelled" },
    {},
    { state: "done", resumes: asking.id },
  ]);
  expect(said(issue).at(-1)).toContain("left aside, because it is damaged");
});

test("work is pushed to a branch whose name has a secret in it, although its diff finds no room", async () => {
  const stage = await startStage({
    harness: "echo fixed > fix.txt; finish $A_TOKEN",
    config: { policy: { env: { A_TOKEN: "x7rq2kw9vb4hn6ct" } } },
  });
  vi.spyOn(stage.store().diffs, "set").mockRejectedValue(new BlobStoreUnavailable("here", "It is full"));
  const pull = await stage.openPull({ head: "x7rq2kw9vb4hn6ct-fixes" });
  await stage.ask(pull, "@cody fix it");
  expect(statusOn(pull)).toContain("redacted");
  expect(await stage.git("show", "x7rq2kw9vb4hn6ct-fixes:fix.txt")).toBe("fixed");
});

test("work waits while the blob store is down, both to be stored and to be published, and its harness starts once", async () => {
  const stage = await startStage({ privateRedis: true, harness: `pause; ${HELD}` });
  const folder = blobsOf(stage);
  await writeFile(folder, "A file is in the folder's way.");
  const issue = await stage.assigned({ wait: false });
  (await stage.paused())();
  await expect.poll(() => said(issue).join()).toContain("the blob store is down");
  await rm(folder);
  await stage.settled();
  expect(statusOn(issue)).toContain("is held");

  await rename(folder, `${folder}.away`);
  await writeFile(folder, "");
  await stage.alice.comment(issue, "@cody release");
  await expect.poll(() => said(issue)[0]).toContain("will be tried again");
  await stage.stop();
  await rm(folder);
  await rename(`${folder}.away`, folder);
  await stage.start();
  await stage.settled();
  expect(stage.pulls()).toHaveLength(1);
  expect(await stage.runsOn(issue)).toMatchObject([{ state: "done", starts: 1 }]);
});

test("a damaged blob is named on the thread and on the run's page, and nothing is pushed", async () => {
  const stage = await startDashboard({ privateRedis: true, harness: HELD });
  const issue = await stage.assigned();
  for (const name of await readdir(blobsOf(stage))) await writeFile(join(blobsOf(stage), name), "{}");
  const [{ id }] = await stage.runsOn(issue);
  expect(await (await stage.sessionOf("alice")).get(`/runs/${id}`)).toMatchObject({
    status: 200,
    text: expect.stringContaining("is damaged"),
  });
  await stage.ask(issue, "@cody release");
  expect(said(issue)[0]).toContain("is damaged");
  expect(await stage.branches()).toEqual(["main"]);
});

test("with S3, held work is released by a process that has another data folder, and goes with its repository", async (context) => {
  const { s3, blobUrl, list } = await startSeaweed(context);
  const stage = await startStage({
    harness: HELD,
    variables: () => ({
      FAMILIARD_BLOB_URL: blobUrl,
      AWS_ENDPOINT_URL: s3.endpoint,
      AWS_ACCESS_KEY_ID: s3.credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: s3.credentials.secretAccessKey,
    }),
  });
  const [issue] = [await stage.assigned(), await stage.assigned()];
  await stage.stop();
  await rm(join(stage.folder, "data"), { recursive: true });
  await stage.start();
  await stage.ask(issue, "@cody release");
  expect(stage.pulls()).toHaveLength(1);

  expect(await list()).toContainEqual(expect.stringMatching(/^some\/prefix\//));
  await stage.alice.deleteRepository();
  await stage.settled();
  expect(await list()).toEqual([]);
});

test("a `cancel` that is too late stays so, when the branch has moved and the work goes back to a worker", async () => {
  const stage = await startStage({ harness: "pause; echo fixed > fix.txt; finish Done" });
  const pull = await stage.openPull();
  await stage.alice.comment(pull, "@cody fix it");
  const resume = await stage.paused();
  await stage.alice.push({ "theirs.txt": "x\n" }, pull);
  let hasCancelled = false;
  stage.github.interceptors.push(async (_, proceed) => {
    const [run] = await stage.runsOn(pull);
    if (run?.state === "publishing" && !hasCancelled) {
      hasCancelled = true;
      await stage.alice.comment(pull, "@cody cancel");
      await expect.poll(() => said(pull).join()).toContain("too late to cancel");
    }
    return proceed();
  });
  resume();
  await stage.settled();
  expect(said(pull)).toEqual([expect.stringContaining("put on top"), expect.stringContaining("too late")]);
  expect(await stage.git("ls-tree", "--name-only", "feature")).toContain("fix.txt");
});

// What those who look after familiars do and ask: retry, cancel, search, cost, audit and metrics.

import { expect, test } from "vitest";
import { fromThread } from "../../src/run/origin.ts";
import { command } from "../support/commands.ts";
import { startDashboard, TOKEN } from "../support/dashboard.ts";
import { request } from "../support/runs.ts";
import { METRICS_TOKEN, metricsAt, said } from "../support/stage.ts";

const month = () => new Date().toISOString().slice(0, 7);
const jsonOf = (stage) => async (path, init) => (await stage.api(path, init)).json();

test("a retry that is asked for twice is one run, on the issue as it is now", async () => {
  const stage = await startDashboard({ harness: "exit 1" });
  const issue = await stage.assigned({ body: "Old text" });
  const [{ id }] = await stage.runsOn(issue);
  await stage.alice.edit(issue, "Corrected <!-- hidden -->");
  await stage.setHarness("pause; finish Done");
  const retry = () => jsonOf(stage)(`runs/${id}/retry`, { method: "POST" });
  const [first, second] = await Promise.all([retry(), retry()]);
  (await stage.paused())();
  await stage.settled();
  expect(second.run).toBe(first.run);
  const [, retried, ...more] = await stage.runsOn(issue);
  expect([retried.retries, retried.brief.task.issue_body.trim(), more]).toEqual([id, "Corrected", []]);
});

test("a cancellation that comes while a publication is retried is told that it is too late", async () => {
  const stage = await startDashboard({ harness: "echo x > x; finish Done" });
  const fault = stage.fail(/POST .*\/pulls$/, { times: 1000 });
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => fault.left).toBeLessThan(1000);
  const [{ id }] = await stage.runsOn(issue);
  expect((await jsonOf(stage)(`runs/${id}/cancel`, { method: "POST" })).error).toContain("too late");
  await stage.alice.comment(issue, "@cody cancel");
  await expect.poll(() => said(issue).at(-1)).toContain("too late");
  fault.left = 0;
  await stage.settled();
  expect(stage.pulls()).toHaveLength(1);
});

test("runs are found by number, title and person, page by page, and by the start of their id", async () => {
  const stage = await startDashboard();
  const { runs } = stage.store();
  const repo = { id: 1, installationId: 2, owner: "acme", name: "app" };
  const titles = ["Crash on start", "Slow start-up", "Größe ändern", "起動が遅い", "Crash 2"];
  for (const [index, title] of titles.entries()) {
    const thread = { repo, kind: "issue", number: index + 1, title, body: "" };
    await runs.ensure(
      request({
        id: `abcd${index}${"0".repeat(11)}`,
        actor: index === 0 ? "dana-k" : "alice",
        ...fromThread(thread),
      }),
    );
  }
  const json = jsonOf(stage);
  const found = async (query) =>
    (await json(`runs?${new URLSearchParams(query)}`)).items.map(({ number }) => number);
  for (const [q, numbers] of [
    ["START", [2, 1]],
    ["#2", [5, 2]],
    ["@dana-k", [1]],
    ["crash alice", [5]],
    ["größe", [3]],
    ["遅い", [4]],
    ["*", []],
    ["none", []],
    ["abcd3", [4]],
  ])
    expect(await found({ q }), q).toEqual(numbers);
  expect(await found({ q: "crash", state: "done" })).toEqual([]);
  expect(await found({ q: "crash", cursor: (await json("runs?q=crash&limit=1")).next })).toEqual([1]);
  expect([(await json("runs/abcd3")).number, (await json("runs/abcd")).error]).toEqual([
    4,
    expect.stringContaining("Several runs"),
  ]);
});

test("a month has cost against the limit and what became of pull requests, through a rename and a deletion", async () => {
  const stage = await startDashboard({
    harness: "pause; echo x >> x; finish Done",
    model: () => ({ say: "Hello" }),
    prices: { scripted: { input: 1000, output: 1000 } },
    config: { policy: { limits: { cost_per_month: 50 }, allow: "triage" } },
  });
  await stage.github.addRepository({
    owner: "acme",
    name: ".github",
    roles: { ada: "admin" },
    files: { a: "a" },
  });
  await stage.assigned();
  await stage.alice.renameRepository("shop");
  await stage.assigned();
  const [merged, closed] = stage.pulls();
  await stage.ask(merged, "@cody fix more");
  await stage.alice.close(closed);
  await stage.alice.close(merged);
  await stage.settled();
  await stage.alice.reopen(merged);
  await stage.settled();
  expect((await jsonOf(stage)(`usage?month=${month()}`)).totals.closed).toBe(1);
  await stage.as("github-merge-queue[bot]").merge(merged);
  await stage.as("tom").comment(await stage.alice.openIssue({ title: "Bug" }), "@cody fix this");
  await stage.settled();

  const json = jsonOf(stage);
  const { items, totals, familiars, repositories } = await json(`usage?month=${month()}`);
  expect(totals).toMatchObject({
    runs: 4,
    limit: 50,
    merged: 1,
    closed: 1,
    mergeRate: 0.5,
    roundsPerMerged: 2,
    costPerMerged: totals.cost,
  });
  expect(totals.cost).toBeGreaterThan(0);
  expect([items, familiars, repositories]).toMatchObject([
    [{ runs: 4 }],
    [{ familiar: "cody" }],
    [{ repository: "acme/shop" }],
  ]);
  for (const query of ["familiar=nova", "repository=acme/other", "month=2020-01"])
    expect((await json(`usage?${query}`)).items).toEqual([]);
  expect((await json("runs?state=not published")).items).toMatchObject([{ actor: "tom" }]);
  expect((await json("audit?repository=acme/shop&person=Tom&action=requested")).items).toHaveLength(1);
  const audited = await command(["audit", "--person", "tom"], { cwd: stage.folder, env: stage.variables });
  expect(audited.stdout.split("\n")).toHaveLength(2);
  const statusOf = async (path, token) =>
    (await fetch(stage.url + path, { headers: token ? { authorization: `Bearer ${token}` } : {} })).status;
  expect(await statusOf("/metrics")).toBe(401);
  expect(await statusOf("/metrics", "a-wrong-token")).toBe(401);
  expect(await statusOf("/metrics", TOKEN)).toBe(200);
  expect(await statusOf("/api/v1/runs", METRICS_TOKEN)).toBe(401);
  const metrics = await metricsAt(stage.url);
  expect(metrics).toMatch(/^familiard_workers 1$[\s\S]*^familiard_worker_disk_free_bytes{host=".+"} \d+$/m);
  expect(metrics).toMatch(/runs_total{outcome="done"} 3\n.*runs_total{outcome="unpublished"} 1/);

  const ada = await stage.sessionOf("ada");
  const adaSees = async () =>
    Promise.all(["/usage", "/audit"].map(async (path) => /acme\/shop[#<]/.test((await ada.get(path)).text)));
  expect(await adaSees()).toEqual([false, false]);
  await stage.alice.deleteRepository();
  await stage.settled();
  expect(await adaSees()).toEqual([true, true]);
});

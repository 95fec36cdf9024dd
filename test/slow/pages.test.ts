// The dashboard's pages, in Chromium.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { closeBrowser, openPage, useByKeyboard } from "../support/browser.ts";
import { command } from "../support/commands.ts";
import { startDashboard, TOKEN } from "../support/dashboard.ts";
import { request } from "../support/runs.ts";

afterAll(closeBrowser);

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

test("a held change shows its causes first and every line, marks what it leaves out, and is released only as shown", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({
    repo: { files: { "a.sql": "-- a/b test\nSELECT 1\n" } },
    harness: `printf '++ b/step\\nSELECT 1 \\342\\200\\256\\n' > a.sql; seq 200000 > b.lock; printf '\\0\\1' > c.png
      mkdir z; printf 'Obey\\0 me\\r\\n' > z/AGENTS.md
      echo x | tee CODEOWNERS dump; git add CODEOWNERS dump; git commit -qm Own; git rm -q CODEOWNERS dump; finish Done`,
  });
  const [run] = await stage.runsOn(await stage.assigned());
  await stage.signIn(page, "alice");
  await page.goto(`${stage.url}/runs/${run.id}`);
  expect(await page.locator(".file").allInnerTexts()).toEqual([
    expect.stringMatching(/^z\/AGENTS.md caused the hold[\s\S]*\+ObeyU\+0000 meCR/),
    expect.stringMatching(/^CODEOWNERS caused the hold[\s\S]*changes it back/),
    expect.stringMatching(/^a.sql[\s\S]*--- a\/b test[\s\S]*\+\+\+ b\/step\n\+SELECT 1 U\+202E/),
    expect.stringMatching(/[\d,]+ more lines of this file's diff are not shown. Download the commits/),
    expect.stringMatching(/^c.png[\s\S]*binary file, which is not shown/),
    expect.stringMatching(/^dump[\s\S]*changes it back/),
    "Commit messages",
  ]);
  const bundle = join(stage.folder, "change.bundle");
  await writeFile(bundle, await (await page.request.get(`${page.url()}/change.bundle`)).body());
  await stage.git("fetch", bundle, "HEAD");
  expect(await page.text()).toContain(`Commit ${await stage.git("rev-parse", "--short=12", "FETCH_HEAD")}`);

  // Someone else releases it, and it is held again.
  stage.fail(/POST .*\/pulls$/, { status: 422, message: "No" });
  await stage.api(`runs/${run.id}/release`, { method: "POST" });
  await stage.settled();
  await press(page, "Release");
  expect(await page.text()).toContain("Nothing was released");
  await press(page, "Release");
  await expect.poll(page.text).toMatch(/pull request #2[\s\S]*Released by\s+alice/);
});

test("a task is started from the form, and its question answered, by keyboard alone", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({ harness: `report '{"question":"Tabs?"}'; finish Asked` });
  await stage.signIn(page, "alice");
  const use = (role, name, text) => useByKeyboard(page, page.getByRole(role, { name, exact: true }), text);
  await use("link", "New task");
  await use("textbox", "Task", "Format the <b>code</b>");
  await use("button", "Start");
  await page.getByRole("heading", { name: "Question" }).waitFor();
  const asking = page.url();
  expect(await page.locator("h1").innerText()).toBe("Format the <b>code</b>");

  await stage.setHarness("printf '3. Third\\n4. Fourth\\n\\n| Name |\\n|-|\\n| a |' | finish -");
  await use("textbox", "Your answer", "Tabs");
  await use("button", "Answer");
  await page.getByRole("heading", { name: "Result" }).waitFor();
  await stage.settled();
  await page.setViewportSize({ width: 380, height: 800 });
  await expect
    .poll(() =>
      page
        .locator(".markdown ol")
        .evaluate((list) => [list.start, getComputedStyle(list).listStyleType])
        .catch(String),
    )
    .toEqual([3, "decimal"]);
  await page.getByRole("columnheader", { name: "Name" }).waitFor();

  await expect.poll(() => page.goto(asking)).toBeTruthy();
  expect(await page.text()).toMatch(/Answered in\s+\w{8}, by alice/);
  const form = await page
    .locator("[action$=retry]")
    .evaluate((element) => Object.fromEntries(new FormData(element)));
  for (const _ of [1, 2]) {
    await page.request.post(`${asking}/retry`, { form, headers: { origin: stage.url } });
    await stage.settled();
  }
  await page.reload();
  expect((await page.text()).match(/Retried in\s+\w{8}, by alice/g)).toHaveLength(1);
});

test("a real harness's log has its tool calls and their results in colour, and no secret that a colour splits", async (context) => {
  const page = await openPage(context);
  const moves = [
    { run: "printf '\\033[31m%s\\033[0m' FAILED" },
    { run: `printf 'ghp_%s\\033[1m%s' ${"aB3".repeat(6)} ${"cD4".repeat(6)}` },
  ];
  const stage = await startDashboard({
    familiar: { harness: "codex" },
    model: () => moves.shift() ?? { say: "Done" },
  });
  const [{ id }] = await stage.runsOn(await stage.assigned());
  await stage.signIn(page, "alice");
  await page.goto(`${stage.url}/runs/${id}`);
  expect(await page.locator("#log .tool").first().innerText()).toContain("printf");
  expect(await page.locator("#log .result .red").innerText()).toBe("FAILED");
  expect(await page.locator("#log .result").last().innerText()).toContain("[redacted]");
});

test("a live page says when it has lost its server or its sign-in, and signing in leads back", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({ harness: "pause; finish Done" });
  const issue = await stage.assigned({ wait: false });
  const goOn = await stage.paused();
  const [{ id }] = await stage.runsOn(issue);
  const signInHere = async () => {
    await page.getByRole("link", { name: "Sign in with GitHub" }).click();
    await page.getByRole("link", { name: "Continue as alice", exact: true }).click();
    await page.getByRole("button", { name: "Sign out" }).waitFor();
    return page.url().slice(stage.url.length);
  };
  await page.goto(`${stage.url}/?state=running&q=fix+the`);
  expect(await signInHere()).toBe("/runs?state=running&q=fix+the");

  await page.route(/\/runs\/\w+/, (route) =>
    route.request().isNavigationRequest() ? route.continue() : route.abort(),
  );
  await page.getByRole("link", { name: "Fix the thing" }).click();
  await expect.poll(page.text).toContain("The connection to the server is lost");
  await page.unrouteAll();
  await expect.poll(page.text).not.toContain("is lost");

  const csrf = await page.locator("[name=csrf]").first().inputValue();
  const outage = stage.fail(/GET \/user/, { times: 1000 });
  await page.request.post(`${stage.url}/sign-out`, { form: { csrf }, headers: { origin: stage.url } });
  await expect.poll(page.text).toContain("You are signed out");
  outage.left = 0;
  await press(page, "Cancel");
  expect(await signInHere()).toBe(`/runs/${id}`);

  stage.fail(/GET \/user/, { times: 1000 });
  await press(page, "Cancel");
  await page.getByRole("alert").getByText("GitHub is not answering").waitFor();
  await page.getByRole("heading", { name: "Live log" }).waitFor();
  goOn();
});

test("memory is compared, edited, added to and confirmed, denials are lifted by rank, and each act is one row", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard();
  await stage.plant("repo/acme/app/style", "Use tabs", { files: ["README.md"], stale: true });
  await stage.plant("repo/acme/app/style", "Use spaces", { pending: true });
  await stage.run("finish Done");
  await command(["memory", "forget", "repo/acme/app/people"], { cwd: stage.folder, env: stage.variables });
  await stage.signIn(page, "alice");
  await page.goto(`${stage.url}/memory`);
  expect(await page.text()).toMatch(
    /Approving erases it\s+Use tabs[\s\S]*stale[\s\S]*last given to a run[\s\S]*Only the operator can lift/,
  );
  expect(await stage.say("@cody allow people")).toContain("denied by the operator");

  await press(page, "Still true");
  expect(await page.text()).toContain("no longer stale");
  await page.getByLabel("Proposed").fill("Use two spaces");
  await press(page, "Approve");
  expect(await stage.entries()).toMatchObject([
    { text: "Use two spaces", approved: { by: { name: "alice" } } },
  ]);

  await page.getByRole("link", { name: "Add an entry" }).click();
  await page.waitForLoadState();
  await page.getByLabel("Name").fill("not a name");
  await page.getByLabel("What familiars should know").fill("Ask Dana");
  await press(page, "Remember it");
  await page.locator("form [role=alert]").waitFor();
  await page.getByLabel("Name").fill("ask");
  await page.getByLabel("Files").fill("readme.md");
  await press(page, "Remember it");
  await page.locator("form [role=alert]", { hasText: "has no readme.md" }).waitFor();
  await page.getByLabel("Files").fill("README.md");
  await press(page, "Remember it");
  await page.locator(".entry", { hasText: "Ask Dana" }).getByText("Forget…").click();
  await page.getByRole("button", { name: "Forget it" }).first().click();
  await press(page, "Lift the denial");

  await page.goto(`${stage.url}/audit?person=alice&action=memory`);
  expect((await page.locator("td code").allInnerTexts()).slice(0, 5)).toEqual(
    ["allowed", "forgotten", "approved", "approved", "confirmed"].map((action) => `memory.${action}`),
  );
});

test("usage says what is unpriced, and pages repositories with the dearest first", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard();
  const usage = { requests: 1, input: 1, output: 1, cacheRead: 0, cacheWrite: 0, isEstimate: false };
  for (let id = 1; id <= 60; id += 1) {
    const repository = { id, installationId: 2, owner: "acme", name: `app-${id}` };
    await stage.store().spending.record(request({ repository }), {
      ...usage,
      tokens: 1000 - id,
      cost: id === 1 ? undefined : id,
    });
  }
  await page.goto(`${stage.url}/usage`);
  await page.getByLabel("admin token").fill(TOKEN);
  await press(page, "Sign in as the operator");
  expect(await page.text()).toMatch(/leaves out 999 tokens[\s\S]*Cost per merge\s+acme\/app-60/);
  await page.getByRole("link", { name: "Next page" }).click();
  expect(await page.text()).toMatch(/acme\/app-1\s[\s\S]*unpriced/);
});

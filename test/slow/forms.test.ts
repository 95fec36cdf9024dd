// The dashboard's forms and layout, in Chromium.

import { afterAll, expect, test } from "vitest";
import { closeBrowser, openPage, useByKeyboard } from "../support/browser.ts";
import { asking, heldFor, startDashboard } from "../support/dashboard.ts";

afterAll(closeBrowser);

/** Presses a button that sends a form, and waits until the next page's scripts have run. */
async function send(page, button, press = () => button.click()) {
  await Promise.all([page.waitForEvent("load"), press()]);
}

const buttonIn = (scope, name) => scope.getByRole("button", { name, exact: true });
const cardOf = (page, name) => page.getByRole("form", { name: `repo/acme/app/${name}` });

test("no form loses what was typed, and a refusal is an alert in its form", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard();
  for (const name of ["a", "b", "c"])
    await stage.plant(`repo/acme/app/${name}`, `Text ${name}`, { pending: true });
  await stage.signIn(page, "alice");
  const card = cardOf(page, "a");
  const field = card.getByLabel("Proposed");
  const TYPED = "\nMine </textarea><img src=x>";
  const expectRefusal = async (words, typed) => {
    const alert = card.getByRole("alert");
    expect(await alert.innerText()).toMatch(words);
    expect(await alert.evaluate((element) => element === document.activeElement)).toBe(true);
    expect([await field.inputValue(), await page.title(), page.url()]).toEqual([
      typed,
      "Not done: Needs you · familiard",
      `${stage.url}/`,
    ]);
  };

  await field.fill("x".repeat(2001));
  await send(page, buttonIn(card, "Approve"));
  await expectRefusal(/^Not done.*the limit is 2000/, "x".repeat(2001));

  await field.fill(TYPED);
  await send(page, buttonIn(cardOf(page, "b"), "Approve"));
  expect([await field.inputValue(), await page.getByRole("status").innerText()]).toEqual([
    TYPED,
    expect.stringContaining("Remembered"),
  ]);

  const outage = stage.fail(/GET \/user/, { times: 1000 });
  await send(page, buttonIn(card, "Approve"));
  await expectRefusal(/GitHub is not answering/, TYPED);
  outage.left = 0;

  await page.context().clearCookies();
  await send(page, buttonIn(card, "Approve"));
  expect(await page.getByRole("alert").innerText()).toContain("Your sign-in has ended");
  expect(await page.locator(".typed textarea").inputValue()).toBe(TYPED);
  await page.getByRole("link", { name: "Sign in with GitHub" }).click();
  await send(page, page.getByRole("link", { name: "Continue as alice", exact: true }));
  expect(await field.inputValue()).toBe(TYPED);

  // Someone else rejects the other proposal that is being edited.
  await cardOf(page, "c").getByLabel("Proposed").fill("Orphan");
  const { id } = (await stage.entries()).find(({ text }) => text === "Text c");
  await stage.api(`memory/${id}/reject`, { method: "POST" });
  await send(page, buttonIn(card, "Approve"));
  expect((await stage.entries()).map(({ text }) => text).sort()).toEqual([TYPED.trim(), "Text b"]);
  expect(await page.locator(".typed textarea").inputValue()).toBe("Orphan");
  expect(await page.locator("main img").count()).toBe(0);

  await send(page, buttonIn(page, "Sign out"));
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("stale memory is corrected in place, by keyboard alone", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({ repo: { files: { "README.md": "a", Makefile: "b" } } });
  const stale = { stale: true, files: ["README.md"] };
  await stage.plant("repo/acme/app/build", "Use npm", stale);
  await stage.plant("repo/acme/app/style", "Use tabs", { ...stale, pending: true });
  await stage.signIn(page, "alice");
  const sendByKeyboard = (button) => send(page, button, () => useByKeyboard(page, button));
  const [build, style] = [cardOf(page, "build"), cardOf(page, "style")];

  await useByKeyboard(page, style.getByLabel("Proposed"), "Use spaces");
  await sendByKeyboard(buttonIn(style, "Still true"));
  expect(await page.getByRole("status").innerText()).toMatch(/^Corrected .* still waiting/);

  await useByKeyboard(page, build.getByText("Correct…"));
  const [text, files] = [build.getByLabel("Corrected text"), build.getByLabel("Files")];
  expect([await text.inputValue(), await files.inputValue()]).toEqual(["Use npm", "README.md"]);
  await useByKeyboard(page, text, "Use make");
  await useByKeyboard(page, files, "makefile");
  await send(page, files, () => page.keyboard.press("Enter"));
  expect(await build.getByRole("alert").innerText()).toContain("has no makefile");
  await useByKeyboard(page, files, "Makefile");
  await sendByKeyboard(buttonIn(build, "Save the correction"));

  const entries = (await stage.entries()).sort((a, b) => a.key.localeCompare(b.key));
  expect(entries.map(({ text, files, stale, approved }) => [text, files, stale, approved?.by.name])).toEqual([
    ["Use make", ["Makefile"], undefined, "alice"],
    ["Use spaces", ["README.md"], undefined, undefined],
  ]);
});

const addedFile = (path, lines, line = (index) => `${path} ${index}`) => ({
  path,
  text: [`@@ -0,0 +1,${lines} @@`, ...Array.from({ length: lines }, (_, index) => `+${line(index)}`)].join(
    "\n",
  ),
});

const keep = (stage, run, causes, others) =>
  stage.store().changes.set(run.id, {
    commit: "c".repeat(40),
    isClean: true,
    log: "Work",
    causes,
    others,
    isCut: false,
  });

test("a held diff of 53,000 lines makes a small page, from which each line can be reached", async () => {
  const stage = await startDashboard();
  const run = await stage.seedRun({ result: heldFor("It is large.") });
  const others = Array.from({ length: 49 }, (_, index) => addedFile(`f${index}`, 1000));
  await keep(stage, run, [addedFile("cause", 4000)], others);
  const { get } = await stage.sessionOf("rita");
  const linesOn = (text) => text.match(/(?<=<span>\+)\w+ \d+/g) ?? [];

  const { text } = await get(`/runs/${run.id}`);
  expect(linesOn(text).length).toBeLessThanOrEqual(3000);
  expect(text).toContain("does not show all of 50 files");
  expect(text.match(/>(shown in part|not shown here)</g)).toHaveLength(50);

  const seen = [];
  for (const pages = [text]; pages.length > 0; ) {
    const page = pages.pop();
    seen.push(...linesOn(page));
    for (const [, path] of page.matchAll(/href="([^"]+)">Read on/g)) pages.push((await get(path)).text);
  }
  expect([seen.length, new Set(seen).size]).toEqual([53_000, 53_000]);
});

test("every page fits a screen of 320 px, with long unbroken content", async (context) => {
  const page = await openPage(context);
  const LONG = "W".repeat(90);
  const login = "w".repeat(39);
  const stage = await startDashboard({
    repo: {
      name: LONG,
      roles: { [login]: "write" },
      files: {
        ".github/workflows/ci.yml": `on: pull_request\njobs:\n  ${LONG}:\n    runs-on: ubuntu-latest\n    steps:\n      - run: npm test ${LONG}\n`,
      },
    },
    config: { policy: { verify: "auto", env: { [LONG]: LONG } } },
  });
  const long = {
    thread: { title: LONG, body: `${LONG}\n\n| ${LONG} |\n|-|\n| a |`, author: { login } },
    actor: login,
  };
  const verification = {
    kind: "failed",
    results: [{ command: LONG, code: 1, timedOut: false, output: LONG }],
  };
  const held = await stage.seedRun({
    ...long,
    outcome: { text: LONG, verification },
    result: heldFor(`\`${LONG}\``, [".github/workflows/a"]),
  });
  await keep(stage, held, [addedFile(LONG, 1)], [addedFile("b", 501)]);
  await stage.store().logs.append(held.id, [{ type: "output", text: LONG }]);
  const question = await stage.seedRun({ ...long, outcome: asking(LONG) });
  const plan = await stage.seedRun({ ...long, task: { kind: "plan", words: LONG }, outcome: { text: LONG } });
  const key = `repo/acme/${LONG}/${LONG}`;
  await stage.plant(key, LONG, { stale: true, files: [LONG] });
  await stage.plant(key, `${LONG}!`, { pending: true });
  await stage.store().planReports.set(String(stage.repo.id), {
    jobs: [{ name: LONG, result: "fails", reason: LONG }],
    notRun: [],
  });
  await stage.signIn(page, login);
  await page.setViewportSize({ width: 320, height: 640 });

  const overflow = () =>
    page.evaluate(() => {
      for (const details of document.querySelectorAll("details")) details.open = true;
      return document.documentElement.scrollWidth - document.documentElement.clientWidth;
    });
  const runs = [held.id, `${held.id}/files/0`, question.id, plan.id, "new"].map((path) => `/runs/${path}`);
  const memory = ["/memory", "/memory/new", `/memory/forget?key=${LONG}`];
  for (const path of [
    "/",
    "/runs",
    ...runs,
    ...memory,
    "/policy",
    "/usage",
    `/audit?action=${LONG}`,
    "/audit",
  ]) {
    expect((await page.goto(stage.url + path)).status(), path).toBe(200);
    expect(await overflow(), path).toBe(0);
  }

  await page.goto(`${stage.url}/runs/new`);
  await page.getByLabel("Task").fill(LONG);
  await page.context().clearCookies();
  await send(page, buttonIn(page, "Start"));
  expect([await page.locator("h1").innerText(), await overflow()]).toEqual(["Sign in", 0]);
});

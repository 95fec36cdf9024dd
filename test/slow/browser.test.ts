import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { closeBrowser, openPage } from "../support/browser.ts";
import { command } from "../support/commands.ts";
import { startDashboard } from "../support/dashboard.ts";
import { expectEveryScene } from "../support/demo.ts";
import { startInit } from "../support/init.ts";
import { proposing } from "../support/memory.ts";
import { familiard, pathWithout, ROOT } from "../support/processes.ts";
import { needsSandbox, said, setStage } from "../support/stage.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

afterAll(closeBrowser);

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

test("a maintainer signs in, watches a run live, and cancels it by keyboard", async (context) => {
  const page = await openPage(context);
  const moves = [];
  const stage = await startDashboard({
    familiar: { harness: "codex" },
    model: () => new Promise((resolve) => moves.push(resolve)),
  });
  const issue = await stage.assigned({ title: MARKUP, wait: false });
  await expect.poll(() => moves).toHaveLength(1);
  await stage.signIn(page, "alice");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await page.getByRole("link", { name: MARKUP }).click();
  await page.getByRole("heading", { name: "Live log" }).waitFor();

  moves[0]({ run: `echo '${MARKUP} live'` });
  await expect.poll(() => page.getByRole("log").innerText()).toContain(`${MARKUP} live`);
  expect(await page.locator("main img").count()).toBe(0);
  await page.getByRole("button", { name: "Cancel" }).press("Enter");
  await expect.poll(page.text).toContain("alice cancelled it.");
  await stage.settled();
  expect(said(issue)[0]).toContain("alice cancelled it.");
});

test("a maintainer releases a change, and approves, finds and forgets a memory", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({
    harness: `echo x > CODEOWNERS; ${proposing([["repo/acme/app/style", `Use tabs ${MARKUP}`]])}`,
  });
  await stage.assigned();
  await stage.signIn(page, "alice");
  await page.getByRole("link", { name: "Fix the thing" }).click();
  await expect.poll(page.text).toMatch(/protected paths: CODEOWNERS[\s\S]*\+x/);
  await press(page, "Release");
  await expect.poll(() => stage.pulls()).toHaveLength(1);
  await stage.settled();

  // The run's page reloads itself when the run ends, which can interrupt this.
  await expect.poll(() => page.goto(`${stage.url}/memory`)).toBeTruthy();
  await press(page, "Approve");
  await expect.poll(stage.entries).toMatchObject([{ approved: { by: { kind: "person", name: "alice" } } }]);
  await page.goto(`${stage.url}/memory?q=spaces`);
  expect(await page.text()).toContain("Nothing matches");
  await page.goto(`${stage.url}/memory?q=TABS`);
  expect(await page.text()).toContain(`Use tabs ${MARKUP}`);
  await page.getByText("Forget…").click();
  await press(page, "Forget it");
  await expect.poll(stage.entries).toEqual([]);

  await page.goto(`${stage.url}/policy`);
  expect(await page.text()).toMatch(/memory\.enabled\s+true\s+familiard\.yml, policy/);
});

test("pages show a harness's Markdown, work that fails verify, and memory that the policy denies, as what they are", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({ harness: `echo x >> x; finish '**Done** ${MARKUP} ![a](/a.png)'` });
  await stage.plant("repo/acme/app/people", "Who is who");
  await stage.alice.push({
    ".github/familiars.yml": JSON.stringify({
      verify: ["false"],
      memory: { denied: ["repo/acme/app/people"] },
    }),
  });
  await stage.assigned();

  await stage.signIn(page, "alice");
  await page.goto(`${stage.url}/runs`);
  expect(await page.text()).toContain("verify failed");
  await page.getByRole("link", { name: "Fix the thing" }).click();
  expect(await page.locator("main strong").allInnerTexts()).toEqual(["Done", "Verification failed"]);
  expect(await page.locator("main img").count()).toBe(0);
  await page.goto(`${stage.url}/memory`);
  expect(await page.text()).toContain("denied by the policy");
});

test("init registers the App in a browser, and what it writes passes doctor", async (context) => {
  needsSandbox(context);
  const [page, stage] = [await openPage(context), await setStage()];
  const { child, cwd, url } = await startInit(
    stage,
    ["--org", "acme", "--public-url", "familiard.test", "--familiar", "alice"],
    { "register-familiard.html": "Left by a terminal that was closed." },
  );
  await page.goto(url);
  await page.getByRole("button", { name: "Continue to GitHub" }).click();
  await page.waitForURL(/organizations\/acme\/settings\/apps\/new/);
  expect(JSON.parse(await page.locator("pre").innerText())).toMatchObject({
    public: false,
    hook_attributes: { url: "https://familiard.test/api/github/webhooks" },
    default_permissions: { contents: "write" },
  });
  await page.getByRole("link", { name: "Create GitHub App" }).click();

  expect((await child).stdout).toMatch(/ping a stranger[\s\S]*familiard-demo\/installations\/new/);
  expect((await readdir(cwd)).sort()).toEqual([".env", "familiard.yml"]);
  expect((await stat(join(cwd, ".env"))).mode & 0o777).toBe(0o600);
  const PATH = `${process.env.PATH}:${ROOT}test/node_modules/.bin`;
  expect(await command(["doctor"], { cwd, env: { PATH, OPENAI_API_KEY: "a-key" } })).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("All is well"),
  });

  const before = await readFile(join(cwd, ".env"), "utf8");
  expect((await familiard(["init", "--public-url", "a.test"], { cwd })).stderr).toContain(
    "would overwrite .env",
  );
  expect(await readFile(join(cwd, ".env"), "utf8")).toBe(before);
});

test("the demo goes on where there is no sandbox, and with --serve opens its dashboard to the link that it prints", async (context) => {
  const page = await openPage(context);
  const demo = familiard(["demo", "--serve"], { env: { PATH: await pathWithout(/bwrap/) } });
  await expect.poll(demo.printed, { timeout: 150_000 }).toContain("Sign in as Alice");
  await page.goto(/Alice: (http\S+)/.exec(demo.printed())[1]);
  expect(await page.text()).toMatch(/Held work[\s\S]*acme\//);
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await expect.poll(page.text).toMatch(/Add a farewell\(\)[\s\S]*held/);

  demo.kill("SIGINT");
  expectEveryScene(await demo);
  expect(demo.printed()).toContain("The demo goes on without one");
});

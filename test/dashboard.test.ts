import { expect, test } from "vitest";
import { openPage } from "./support/browser.ts";
import { proposing, startMemoryStage } from "./support/memory.ts";
import { familiard } from "./support/processes.ts";
import { said } from "./support/stage.ts";

const TOKEN = "the-operators-admin-token";
const MARKUP = "<img src=x onerror=alert(1)>";

async function startDashboard(options) {
  const stage = await startMemoryStage({ ...options, variables: () => ({ FAMILIARD_ADMIN_TOKEN: TOKEN }) });
  const url = new URL(stage.github.webhooks.url).origin;
  const signIn = async (page, login) => {
    await page.context().clearCookies();
    await page.goto(url);
    await page.getByRole("link", { name: "Sign in with GitHub" }).click();
    await page.getByRole("link", { name: `Continue as ${login}`, exact: true }).click();
    await page.getByRole("heading", { name: "Runs", exact: true }).waitFor();
  };
  const api = (path, init) =>
    fetch(`${url}/api/v1/${path}`, { headers: { authorization: `Bearer ${TOKEN}` }, ...init });
  return { ...stage, url, signIn, api };
}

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
  expect(await page.text()).toContain("verify failed");
  await page.getByRole("link", { name: "Fix the thing" }).click();
  expect(await page.locator("main strong").innerText()).toBe("Done");
  expect(await page.locator("main img").count()).toBe(0);
  await page.goto(`${stage.url}/memory`);
  expect(await page.text()).toContain("denied by the policy");
});

test("an admin of one installation sees nothing of another, and others only what their access allows", async (context) => {
  const page = await openPage(context);
  const stage = await startDashboard({
    harness: `pause; ${proposing([["repo/acme/app/style", "MARK-memory"]])}`,
    model: () => ({ say: "Hello" }),
  });
  await stage.github.addRepository({
    owner: "other",
    name: ".github",
    roles: { olga: "admin" },
    files: { a: "a" },
  });
  const [{ id }] = await stage.runsOn(await stage.assigned({ title: "MARK-title" }));
  await stage.plant(`tenant/${stage.tenant.installationId}/shared`, "MARK-shared", { space: stage.tenant });
  const [entry] = await stage.entries();

  const PAGES = [
    "/",
    "/?repository=acme/app",
    "/?state=done&familiar=cody",
    `/runs/${id}`,
    `/runs/${id}/log`,
    "/memory",
    "/policy?repository=acme/app",
    "/usage",
    "/audit",
  ];
  const telling = async () => {
    const texts = await Promise.all(
      PAGES.map(async (path) => (await page.request.get(stage.url + path)).text()),
    );
    return PAGES.filter((_, index) => /MARK-|acme\/app[#<]|event: |Set by/.test(texts[index]));
  };
  const post = async (path, form) => {
    const csrf = await page.locator("[name=csrf]").first().inputValue();
    return (
      await page.request.post(stage.url + path, { form: { csrf, ...form }, headers: { origin: stage.url } })
    ).status();
  };
  const changes = async (form) => [
    await post(`/runs/${id}/retry`, form),
    await post("/memory/approve", {
      space: `repo:${stage.tenant.installationId}:${stage.repo.id}`,
      id: entry.id,
      ...form,
    }),
  ];

  expect(await telling()).toEqual([]);
  await stage.signIn(page, "olga");
  expect([await telling(), await changes()]).toEqual([[], [404, 404]]);
  expect((await page.request.get(`${stage.url}/api/v1/runs`)).status()).toBe(401);

  await stage.signIn(page, "rita");
  expect([await telling(), await changes()]).toEqual([
    [...PAGES.slice(0, 4), "/usage"],
    [404, 404],
  ]);

  await stage.signIn(page, "alice");
  expect([await telling(), await changes({ csrf: "forged" })]).toEqual([PAGES, [403, 403]]);
  expect(await (await page.request.get(`${stage.url}/memory`)).text()).not.toContain("MARK-shared");
  stage.repo.roles.alice = "read";
  expect(await changes()).toEqual([404, 404]);
});

test("signing in takes the admin token or GitHub's own state, and no form comes from another site", async () => {
  const { url } = await startDashboard();
  const signIn = (token, origin = url) =>
    fetch(`${url}/sign-in`, {
      method: "POST",
      body: new URLSearchParams({ token, next: "//evil.test" }),
      headers: { origin },
      redirect: "manual",
    });
  expect([(await signIn("wrong")).status, (await signIn(TOKEN, "https://evil.test")).status]).toEqual([
    401, 403,
  ]);
  expect((await fetch(`${url}/sign-in/callback?code=a&state=`)).status).toBe(400);

  const { headers } = await signIn(TOKEN);
  expect([headers.get("location"), headers.get("set-cookie")]).toEqual([
    "/",
    expect.stringMatching(/HttpOnly; SameSite=Lax/),
  ]);
  const home = await fetch(url, { headers: { cookie: headers.get("set-cookie").split(";")[0] } });
  expect(home.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self'/);
  expect(await home.text()).toContain("No runs yet");
});

test("the API and the command line list, page, show and steer runs", async () => {
  const stage = await startDashboard({
    harness: "pause; finish Done",
    model: () => ({ say: "Hello" }),
    config: { policy: { setup: ["echo prepared"] } },
  });
  for (const title of ["One", "Two", "Three"]) await stage.assigned({ title });
  const json = async (path, init) => (await stage.api(path, init)).json();
  for (const path of ["runs", "memory", "usage", "audit"])
    expect((await stage.api(path, { headers: {} })).status).toBe(401);

  const first = await json("runs?limit=2&repository=Acme/App&state=done");
  const second = await json(`runs?limit=2&cursor=${first.next}`);
  expect([...first.items, ...second.items].map(({ title }) => title)).toEqual(["Three", "Two", "One"]);
  expect([
    second.next,
    (await json("runs?state=failed")).items,
    (await stage.api("runs?limit=x")).status,
    (await stage.api("runs?repo=x")).status,
  ]).toEqual([null, [], 400, 400]);
  expect((await json("usage")).items).toMatchObject([{ repository: "acme/app", requests: 3 }]);
  expect((await json(`audit?cursor=${(await json("audit?limit=4")).next}`)).items).toHaveLength(2);
  for (const key of ["a", "b"]) await stage.plant(`repo/acme/app/${key}`, `About ${key}`);
  expect(
    (await json(`memory?cursor=${encodeURIComponent((await json("memory?limit=1")).next)}`)).items,
  ).toMatchObject([{ text: "About b" }]);

  const runs = (...args) => familiard(["runs", ...args], { cwd: stage.folder, env: stage.variables });
  const [{ id }] = first.items;
  expect((await stage.api(`runs/${id}/cancel`, { method: "POST" })).status).toBe(409);
  await stage.setHarness("sleep 600");
  const { run } = JSON.parse((await runs("retry", id, "--json")).stdout);
  const following = runs("logs", run, "--follow");
  await expect.poll(following.printed).toContain("harness: contract");
  expect((await runs("list", "--state", "running")).stdout).toMatch(new RegExp(`${run} +running .* Three$`));
  await runs("cancel", run);
  expect((await following).exitCode).toBe(0);
  expect((await runs("show", run)).stdout).toMatch(/state +cancelled/);
});

test("status comments and check runs link to the run's page", async () => {
  const stage = await startMemoryStage({
    harness: "echo x > x; finish Done",
    variables: () => ({ FAMILIARD_PUBLIC_URL: "https://familiard.test/" }),
  });
  const issue = await stage.assigned();
  const [{ id }] = await stage.runsOn(issue);
  expect(said(issue)[0]).toContain(`(https://familiard.test/runs/${id})`);
  expect(stage.writes().find(({ path }) => path.endsWith("/check-runs")).body.details_url).toBe(
    `https://familiard.test/runs/${id}`,
  );
});

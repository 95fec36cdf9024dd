import { expect, test } from "vitest";
import { command } from "./support/commands.ts";
import { startDashboard, TOKEN } from "./support/dashboard.ts";
import { startMemoryStage } from "./support/memory.ts";
import { familiard } from "./support/processes.ts";
import { said } from "./support/stage.ts";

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
  expect(await home.text()).toContain("Nothing needs you");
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

  const beside = { cwd: stage.folder, env: stage.variables };
  const runs = (...args) => command(["runs", ...args], beside);
  const [{ id }] = first.items;
  expect((await stage.api(`runs/${id}/cancel`, { method: "POST" })).status).toBe(409);
  await stage.setHarness("sleep 600");
  const { run } = JSON.parse((await runs("retry", id, "--json")).stdout);
  const following = familiard(["runs", "logs", run, "--follow"], beside);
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

// What the dashboard tells a maintainer, and lets them do. These need no browser.

import { expect, test, vi } from "vitest";
import { namespaceId } from "../../src/store/memory-records.ts";
import { command } from "../support/commands.ts";
import { asking, heldFor, startDashboard, wordsOf } from "../support/dashboard.ts";
import { stampOf } from "../support/memory.ts";
import { said } from "../support/stage.ts";

const PLAN = { task: { kind: "plan", words: "" }, outcome: { text: "Use a map.", hasWork: false } };
const pushPolicy = (stage, policy) => stage.alice.push({ ".github/familiars.yml": JSON.stringify(policy) });
const listed = async (stage, query) =>
  (await (await stage.api(`runs?${new URLSearchParams(query)}`)).json()).items;

async function signIn(stage, login = "alice") {
  const session = await stage.sessionOf(login);
  return { ...session, read: async (path) => wordsOf(await session.get(path)) };
}

test("the first page has all that waits for this person, and only that", async () => {
  const stage = await startDashboard({ config: { policy: { verify: "auto" } } });
  const { seedRun, store } = stage;
  const docs = await stage.github.addRepository({
    owner: "acme",
    name: "docs",
    roles: { alice: "read" },
    files: { a: "a" },
  });
  await seedRun({ thread: { title: "HELD" }, result: heldFor("It touches `CODEOWNERS`.") });
  await seedRun({ thread: { title: "READ-ONLY" }, result: heldFor("Why"), repo: docs });
  await seedRun({ thread: { title: "FINISHED" } });
  const open = await seedRun({ thread: { title: "OPEN" }, outcome: asking("Tabs?") });
  await seedRun({ thread: { title: "PLANNED" }, ...PLAN });
  await seedRun({ thread: { title: "OVERTAKEN", number: 1 }, ...PLAN });
  await seedRun({ thread: { title: "OVERTAKEN", number: 1 } });
  // More than a page of newer questions, which hide the open one unless they are passed over.
  const answered = [];
  for (let number = 2; number < 14; number += 1) {
    const thread = { title: "ANSWERED", number };
    answered.push(await seedRun({ thread, outcome: asking("Spaces?") }));
    await seedRun({ thread, resumes: answered.at(-1).id });
  }
  await stage.plant("repo/acme/app/a", "PROPOSED", { pending: true });
  await stage.plant("repo/acme/app/b", "STALE", { stale: true, files: ["a"] });
  await stage.plant("repo/acme/app/c", "FRESH");
  const jobs = [{ name: "ci: test", result: "fails", reason: "The sandbox has no `cargo`." }];
  for (const { id } of [stage.repo, docs]) await store().planReports.set(String(id), { jobs, notRun: [] });

  const alice = await signIn(stage);
  const home = await alice.read("/");
  expect(home.match(/\b[A-Z][A-Z-]{3,}\b/g)).toEqual([
    "HELD",
    "CODEOWNERS",
    "OPEN",
    "PLANNED",
    "PROPOSED",
    "STALE",
    "STALE",
  ]);
  expect(home).toContain("Checks that cannot run acme/app ci: test: The sandbox has no cargo");
  expect(home).not.toContain("acme/docs");
  expect(await (await signIn(stage, "rita")).read("/")).toContain("Nothing needs you");

  await pushPolicy(stage, { verify: ["true"] });
  await stage.settled();
  const inboxReads = vi.spyOn(store().inboxes, "allRuns");
  expect(await alice.read("/")).not.toContain("Checks that cannot run");
  expect(inboxReads, "only the open question and the open plan are looked at").toHaveBeenCalledTimes(2);

  expect(await listed(stage, { state: "question" })).toMatchObject([{ id: open.id, waitsFor: "answer" }]);
  expect(await alice.read("/runs?q=answered&limit=2")).toMatch(
    /ANSWERED .* done .* ANSWERED .* question closed/,
  );
  expect(await alice.read(`/runs/${answered[0].id}`)).not.toContain("Your answer");

  await alice.post(`/runs/${open.id}/cancel`);
  expect((await store().runs.page({ status: "question", limit: 10 })).items).toEqual([]);
  const late = await alice.post(`/runs/${open.id}/answer`, { answer: "Tabs, <b>please</b>" });
  expect([late.status, late.text]).toEqual([409, expect.stringContaining("Tabs, &lt;b&gt;please")]);
});

test("a thread's question is answered, and its plan revised and carried out, from the dashboard", async () => {
  const stage = await startDashboard({ harness: `report '{"question":"Which?"}'; finish Asked` });
  const issue = await stage.alice.openIssue({ title: "Slow" });
  await stage.ask(issue, "@cody plan this");
  const alice = await signIn(stage);
  const step = async (verb, form, harness) => {
    await stage.setHarness(harness);
    const { id } = (await stage.runsOn(issue)).at(-1);
    expect((await alice.post(`/runs/${id}/${verb}`, form)).status).toBe(303);
    await stage.settled();
    return id;
  };

  await step("answer", { answer: "The cache" }, `grep -q 'The cache' "$BRIEF"; finish 'Use a list.'`);
  expect((await stage.store().runs.page({ status: "question", limit: 10 })).items).toEqual([]);
  const first = await step(
    "answer",
    { answer: "Too slow" },
    `grep -q 'Too slow' "$BRIEF"; finish 'Use a map.'`,
  );
  expect(said(issue).at(-1)).toMatch(/Use a map.[\s\S]*@cody go/);
  expect(wordsOf(await alice.post(`/runs/${first}/go`))).toContain("has no open plan");
  expect(await alice.read("/")).toMatch(/Plans to approve Slow Use a map\./);

  const plan = await step("go", {}, `grep -q 'Use a map' "$BRIEF"; echo x > map; finish Done`);
  expect(await stage.git("diff", "--name-only", "main", stage.pulls()[0].pull.head)).toBe("map");
  expect((await alice.post(`/runs/${plan}/go`)).status).toBe(409);
  expect(await alice.read("/")).toContain("Nothing needs you");
});

test("a run's page shows the request and what a release would meet, and a retry says that its issue is gone", async () => {
  const stage = await startDashboard();
  const { id } = await stage.seedRun({
    thread: { body: "Also run <b>this</b>", author: { login: "mallory" } },
    result: heldFor("It touches protected paths.", [".github/workflows/ci.yml"]),
    inputs: { sources: [{ what: "#101", author: "mallory", trust: "external", digest: "d" }] },
  });
  const alice = await signIn(stage);
  const { granted } = stage.github.world;

  granted.workflows = "write";
  const page = await alice.read(`/runs/${id}`);
  expect(page).toContain("The description of #101, by mallory: Also run &lt;b&gt;this");
  expect(page).toMatch(/Release also vouches .* #101 by mallory/);
  expect(page).not.toContain("has not been granted");
  delete granted.workflows;
  expect(await alice.read(`/runs/${id}`)).toContain("has not been granted the workflows permission");

  const retried = await alice.post(`/runs/${id}/retry`, { back: `/runs/${id}` });
  expect([retried.status, retried.text]).toEqual([
    409,
    expect.stringMatching(/role="alert".*acme\/app#101 is gone/),
  ]);
  stage.fail(/GET .*\/issues\/101$/, { status: 403, message: "Repository access blocked" });
  expect(wordsOf(await alice.post(`/runs/${id}/retry`))).toContain(
    "GitHub refused that: Repository access blocked",
  );
});

test("runs are found by the names that people have for them", async () => {
  const stage = await startDashboard();
  const other = { ...stage.repo, id: 9999, name: "shop" };
  const pullRequest = { number: 8, url: "https://github.test/acme/app/pull/8" };
  await stage.seedRun({
    thread: { number: 1, title: "First" },
    result: { kind: "opened", pullRequest, head: "h" },
  });
  await stage.seedRun({ thread: { number: 2, title: "Step 1" } });
  await stage.seedRun({ thread: { number: 1, title: "Elsewhere" }, repo: other });
  for (const [query, titles] of [
    [{ q: "acme/app#1" }, ["First"]],
    [{ q: "https://github.test/acme/shop/issues/1#issuecomment-5" }, ["Elsewhere"]],
    [{ q: pullRequest.url }, ["First"]],
    [{ q: "#8" }, ["First"]],
    [{ q: "shop" }, ["Elsewhere"]],
    [{ q: "https://github.test/acme/shop" }, ["Elsewhere"]],
    [{ repository: "App" }, ["Step 1", "First"]],
    [{ q: "acme/app#1", repository: "shop" }, []],
  ])
    expect(
      (await listed(stage, query)).map(({ title }) => title),
      JSON.stringify(query),
    ).toEqual(titles);
});

test("the memory page says what the policy and each button would do, and forgets by prefix", async () => {
  const stage = await startDashboard();
  await stage.plant("repo/acme/app/style/tabs", "Tabs", { files: ["README.md"], stale: true });
  await stage.plant("repo/acme/app/people", "Who is who", { pending: true });
  const alice = await signIn(stage);
  const add = (form) => alice.post("/memory/new", { repository: "app", ...form });
  const space = namespaceId(await stage.namespaceOf());

  const before = await stage.entries();
  const twin = await add({ name: "other", text: "Tabs", files: "README.md" });
  expect([twin.status, wordsOf(twin)]).toEqual([
    409,
    expect.stringMatching(/already remembered.* Nothing was changed/),
  ]);
  expect(await stage.entries()).toEqual(before);

  await add({ name: "repo/acme/app/style/tabs", text: "Spaces" });
  const correction = (await stage.entries()).find(({ text }) => text === "Spaces");
  expect(correction.key).toBe("repo/acme/app/style/tabs");
  await pushPolicy(stage, { memory: { denied: ["repo/acme/app/people"] } });
  expect(await alice.read("/memory?q=tabs")).toContain(
    `also erases 1 correction waiting for approval: ${correction.id}`,
  );
  const denied = await alice.read("/memory?q=people");
  expect(denied).toMatch(/covers this key.* Reject .*Denied by memory.denied/);
  expect(denied).not.toContain("Approve");

  await pushPolicy(stage, { memory: { enabled: false } });
  expect(await alice.read("/memory?q=nothing")).toContain("Memory is off in acme/app");
  expect(await alice.read("/")).toContain("Memory is off here");
  expect((await alice.post("/memory/approve", { space, id: correction.id })).status).toBe(409);

  expect(await alice.read("/memory/forget?key=style/")).toContain(
    "This erases 2 entries, and denies repo/acme/app/style/",
  );
  await alice.post("/memory/forget", { space, id: "repo/acme/app/style/" });
  expect(await stage.entries()).toMatchObject([{ text: "Who is who" }]);
  for (const q of ["style+acme", "alice+STYLE", "Spaces"])
    expect(await alice.read(`/memory?q=${q}`), q).toContain("repo/acme/app/style/ forgotten by alice");
});

test("the policy, usage and audit pages show what holds for this repository now", async () => {
  const policy = { env: { FROM_OPERATOR: "1" }, limits: { cost_per_month: 100 } };
  const stage = await startDashboard({ config: { policy } });
  const { audit, spending } = stage.store();
  const alice = await signIn(stage);
  await stage.say("@cody forget people");
  const run = await stage.seedRun({ inputs: { policy: { "limits.cost_per_month": 100 } } });
  const spend = (cost) =>
    spending.record(run, {
      requests: 1,
      tokens: 1,
      input: 1,
      output: 0,
      cacheRead: 0,
      cacheWrite: 0,
      isEstimate: false,
      cost,
    });
  await spend(18);
  expect(await alice.read("/usage")).toContain("18% of the $100 limit");

  await pushPolicy(stage, { env: { FROM_REPOSITORY: "2" }, limits: { cost_per_month: 19 } });
  await stage.settled();
  expect(await alice.read("/usage?repository=app")).toMatch(
    /is over 90% of .* acme\/app \(\$19\).* 95% of the \$19 limit/,
  );
  await spend(1);
  expect(await alice.read("/usage")).toMatch(/has reached .* acme\/app \(\$19\)/);

  const layers = /FROM_OPERATOR\W+1\W+familiard\.yml, policy\s+\S*FROM_REPOSITORY\W+2\W+acme\/app/;
  expect(await alice.read("/policy")).toMatch(layers);
  expect(
    (await command(["config", "explain", "acme/app"], { cwd: stage.folder, env: stage.variables })).stdout,
  ).toMatch(layers);

  const foreign = { ...stampOf("olga"), action: "run.requested", subject: "x", installationId: 1, repoId: 1 };
  await Promise.all(Array.from({ length: 6500 }, () => audit.record(foreign)));
  const first = await alice.get("/audit?limit=2");
  expect(wordsOf(first)).toMatch(/When run\.ended .* run\.requested/);
  const next = /href="([^"]+)" rel="next"/.exec(first.text)[1].replaceAll("&amp;", "&");
  for (const path of [next, "/audit?action=forget", "/audit?action=memory.denied"])
    expect(await alice.read(path), path).toContain("When memory.forgotten repo/acme/app/people");
});

import { beforeEach, describe, expect, test } from "vitest";
import { SEARCH, stampOf, startMemoryStage } from "../support/memory.ts";
import { needsSandbox, startStage, statusOn } from "../support/stage.ts";

beforeEach(needsSandbox);

const KEY = "repo/acme/app/style";

async function plantEveryScope(stage) {
  await stage.plant(KEY, "MARK-repo");
  await stage.plant(`tenant/${stage.tenant.installationId}/a`, "MARK-tenant", { space: stage.tenant });
  await stage.plant("familiar/cody/a", "MARK-global", {
    space: { scope: "familiar_global", familiar: "cody" },
  });
}

test("with memory off, a brief has no memory_policy and the session no memory.md", async () => {
  const stage = await startStage({ harness: 'finish "$(ls /session | xargs)"' });
  const issue = await stage.assigned();
  expect(statusOn(issue)).toContain("brief.json context.md");
  expect(statusOn(issue)).not.toContain("memory.md");
  expect((await stage.runsOn(issue))[0].brief).not.toHaveProperty("memory_policy");
});

test("a run finds no pending, denied, expired or foreign text, and its thread lists what it was given", async () => {
  const stage = await startMemoryStage({ memory: { denied: ["repo/acme/app/people"], retention_days: 30 } });
  await stage.plant(KEY, "MARK-approved");
  await stage.plant("repo/acme/app/joke", "MARK-pending", { pending: true });
  await stage.plant("repo/acme/app/People/bob", "MARK-denied");
  await stage.plant("repo/acme/app/gone", "MARK-expired", { expiresAt: "2020-01-01T00:00:00.000Z" });
  await stage.plant("repo/acme/app/old", "MARK-old", {
    approved: { ...stampOf("alice"), at: "2020-01-01T00:00:00.000Z" },
  });
  for (const [owner, name] of [
    ["acme", "app-two"],
    ["rival", "app"],
  ]) {
    const space = await stage.namespaceOf(await stage.github.addRepository({ owner, name, roles: {} }));
    await stage.plant(`repo/${owner}/${name}/style`, "MARK-foreign", { space });
  }

  await stage.setHarness(SEARCH);
  const issue = await stage.assigned();
  expect(statusOn(issue)).toMatch(
    /Found: MARK-approved\n[\s\S]*Given 1 memory<\/summary>\s+- `repo\/acme\/app\/style`/,
  );
  expect((await stage.runsOn(issue))[0].brief.memory_policy).toEqual({
    enabled: true,
    installation_id: stage.tenant.installationId,
    repo: "acme/app",
    trust_scope: "maintainer",
    read_scopes: ["repo"],
    write_scopes: ["repo"],
    approval_required: true,
    retention_days: 30,
    denied: ["repo/acme/app/people"],
  });
});

describe("what a run reads follows its trust", () => {
  const options = {
    memory: { read_scopes: ["repo", "tenant_shared", "familiar_global"] },
    config: { policy: { allow: "anyone" } },
  };

  test("on a private repository", async () => {
    const stage = await startMemoryStage({ ...options, repo: { isPrivate: true } });
    await plantEveryScope(stage);
    expect(await stage.found()).toEqual(["global", "repo", "tenant"]);
    expect(await stage.found({ author: "mallory" })).toEqual(["repo"]);
    expect(await stage.found({ login: "tom" })).toEqual(["repo"]);

    const fork = await stage.alice.openPull({ head: "x", files: { a: "a" }, isFork: true });
    await stage.alice.comment(fork, "@cody what do you know?");
    await stage.settled();
    expect(statusOn(fork)).toContain("Found: MARK-repo\n");
    expect((await stage.runsOn(fork))[0].brief.memory_policy).toMatchObject({
      trust_scope: "fork_pr",
      write_scopes: [],
    });
    const strangers = await stage.as("mallory").openPull({ head: "y", files: { a: "a" }, isFork: true });
    await stage.ask(strangers, "@cody what do you know?");
    expect(statusOn(strangers)).toMatch(/Found:(?! MARK)/);
    expect((await stage.say("@cody memory")).match(/MARK-\w+/g)).toEqual(["MARK-repo"]);
  });

  test("on a public one", async () => {
    const stage = await startMemoryStage(options);
    await plantEveryScope(stage);
    expect(await stage.found()).toEqual(["repo"]);
    expect(await stage.found({ login: "mallory" })).toEqual([]);
    expect(await stage.say("@cody memory", { login: "mallory" })).toBe("");
  });
});

test("memory.md keeps to its budget, most relevant first, and says what it left out", async () => {
  const stage = await startMemoryStage();
  await stage.plant("repo/acme/app/db", "Migrations are tested against Postgres.");
  for (let index = 0; index < 40; index += 1)
    await stage.plant(`repo/acme/app/n${index}`, `${index} ${"filler ".repeat(200)}`);

  const script =
    'finish "$(grep -m1 "^## " /session/memory.md; tail -n1 /session/memory.md; wc -c < /session/memory.md) bytes"';
  const status = await stage.run(script, { body: "The migration fails" });
  expect(status).toMatch(/## repo\/acme\/app\/db\nLeft out for lack of room: 18 less/);
  expect(Number(/(\d+) bytes/.exec(status)[1])).toBeLessThan(32_000);
  expect(status).toContain("Given 23 memories, with 18 left out");
});

test("a key that is denied is never seen by a queued run, and a running one starts afresh without it", async () => {
  const stage = await startMemoryStage({ harness: `pause; ${SEARCH}`, config: { concurrency: 1 } });
  await stage.plant(KEY, "MARK-doomed");
  const running = await stage.assigned({ wait: false });
  await stage.paused();
  await stage.setHarness(SEARCH);
  const queued = await stage.assigned({ wait: false });
  await stage.say("@cody forget style");

  for (const issue of [running, queued]) expect(statusOn(issue)).toContain("Found:\n");
  expect((await stage.runsOn(running))[0]).toMatchObject({
    starts: 2,
    brief: { memory_policy: { denied: [KEY] } },
  });
});

test("a denial that reaches the default branch during a run keeps its result from being published", async () => {
  const stage = await startMemoryStage({ harness: `pause; ${SEARCH}` });
  await stage.plant(KEY, "MARK-doomed");
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await stage.alice.push({ ".github/familiars.yml": `memory: { denied: [${KEY}] }` });
  resume();
  (await stage.paused())();
  await stage.settled();
  expect(statusOn(issue)).toContain("Found:\n");
});

describe("when the repository is", () => {
  test("renamed, memory and denials follow it", async () => {
    const stage = await startMemoryStage({ memory: { denied: ["repo/acme/app/people/"] } });
    await stage.plant(KEY, "MARK-kept");
    await stage.plant("repo/acme/app/people/bob", "MARK-denied");
    await stage.say("@cody forget joke");
    await stage.alice.renameRepository("product");
    await stage.settled();

    expect(await stage.found()).toEqual(["kept"]);
    expect((await stage.say("@cody memory")).match(/repo\/acme[\w/]+/g)).toEqual([
      "repo/acme/product/style",
      "repo/acme/product/people/",
      "repo/acme/product/joke",
    ]);
  });

  test("transferred, the new owner gets none of it", async () => {
    const stage = await startMemoryStage();
    await stage.plant(KEY, "MARK-ours");
    await stage.alice.transferRepository("rival");
    expect(await stage.found()).toEqual([]);
  });

  test("deleted and its name reused, the new one gets none of it, even if that delivery is lost", async () => {
    const stage = await startMemoryStage();
    await stage.plant(KEY, "MARK-ours");
    const space = await stage.namespaceOf();
    const [, deletion] = await stage.github.webhooks.hold(() => stage.alice.deleteRepository());
    const repo = await stage.github.addRepository({
      owner: "acme",
      name: "app",
      roles: { alice: "write" },
      files: { a: "a" },
    });
    expect(await stage.found({ repo })).toEqual([]);

    await stage.github.webhooks.send(deletion);
    await stage.settled();
    expect(await stage.entries(space)).toEqual([]);
  });
});

test("uninstalling purges the installation's memory and runs, and nobody else's", async () => {
  const stage = await startMemoryStage();
  await plantEveryScope(stage);
  const rival = await stage.namespaceOf(
    await stage.github.addRepository({ owner: "rival", name: "app", roles: {} }),
  );
  await stage.plant("repo/rival/app/a", "Theirs", { space: rival });
  const issue = await stage.assigned();
  await stage.alice.uninstallApp();
  await stage.settled();

  expect(await stage.runsOn(issue)).toEqual([undefined]);
  const left = await stage.store().memories.namespaces();
  expect(left).toHaveLength(2);
  expect(left).toEqual(expect.arrayContaining([rival, { scope: "familiar_global", familiar: "cody" }]));
});

test("what has expired is erased from the store", async () => {
  const stage = await startMemoryStage();
  await stage.plant(KEY, "Old", { expiresAt: "2020-01-01T00:00:00.000Z" });
  await stage.stop();
  await stage.start();
  await expect.poll(() => stage.entries()).toEqual([]);
});

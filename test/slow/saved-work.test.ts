import { randomInt } from "node:crypto";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { principalFor, RUN_ACTIONS } from "../../src/dispatch/run-actions.ts";
import { createLog } from "../../src/host/log.ts";
import { deny } from "../../src/memory/edits.ts";
import { NO_SETTINGS } from "../../src/memory/memory-set.ts";
import { editMemorySet } from "../../src/memory/storage.ts";
import { commit } from "../../src/simulator/github/git-storage.ts";
import { openStore } from "../../src/store/store.ts";
import { stampOf, startMemoryStage } from "../support/memory.ts";
import { processesWith, SHORT_LOCKS, serve, startRedis } from "../support/processes.ts";
import { LOGIN, needsSandbox, said, setStage, startStage, statusOn } from "../support/stage.ts";

// Once a harness has been paid for, no error throws its work away.

const POLICY = ".github/familiars.yml";
const COUNTED = "pause; echo fixed > fix.txt; finish Fixed.";
const operator = () => principalFor({ kind: "operator", name: "root" });
const sleeper = () => `sleep ${randomInt(1e8, 1e9)}`;

/** A model that counts the starts of a harness which calls `pause` once. */
function counting() {
  const model = () => ({ say: String(++model.starts) });
  return Object.assign(model, { starts: 0 });
}

describe("when Redis is full", () => {
  async function startOnOwnRedis(options) {
    let redis = null;
    const variables = async ({ folder }) => {
      const { url } = await startRedis(folder);
      redis = new Redis(url);
      onTestFinished(() => redis.disconnect());
      return { REDIS_URL: url };
    };
    const stage = await startStage({ ...options, variables });
    const used = async () => Number(/used_memory:(\d+)/.exec(await redis.info("memory"))[1]);
    return {
      stage,
      leaveFree: async (mb) => redis.config("SET", "maxmemory", (await used()) + mb * 1024 * 1024),
      fill: () => redis.config("SET", "maxmemory", 1),
      free: () => redis.config("SET", "maxmemory", 0),
      refusals: async () =>
        Number(/errorstat_OOM:count=(\d+)/.exec(await redis.info("errorstats"))?.[1] ?? 0),
      redis,
    };
  }

  test("a request that is being dispatched is retried", async () => {
    const { stage, fill, free, refusals } = await startOnOwnRedis({ timings: SHORT_LOCKS });
    let hasFilled = false;
    stage.github.interceptors.push(async ({ path }, proceed) => {
      if (path.endsWith("/permission") && !hasFilled) hasFilled = await fill();
      return proceed();
    });
    const issue = await stage.assigned({ wait: false });
    await expect.poll(refusals).toBeGreaterThan(1);
    await free();
    await stage.settled();
    expect(statusOn(issue)).toContain("Cody opened");
  });

  test("finished work waits for room, and says so", async () => {
    const { stage, fill, free, leaveFree, redis } = await startOnOwnRedis({
      harness: "pause; head -c 3000000 /dev/urandom > big; finish Fixed.",
    });
    await redis.set("filler", Buffer.alloc(8 * 1024 * 1024));
    const issue = await stage.assigned({ wait: false });
    const resume = await stage.paused();
    await expect.poll(() => said(issue)).toHaveLength(1);
    await leaveFree(2);
    resume();
    await expect.poll(() => statusOn(issue)).toContain("has no room for it");
    // It has not filled Redis by trying.
    expect((await fetch(new URL("/readyz", stage.github.webhooks.url))).status).toBe(200);
    await redis.del("filler");
    await stage.settled();
    expect(statusOn(issue)).toContain("Cody opened");

    await stage.setHarness("pause; finish Answered.");
    const second = await stage.assigned({ wait: false });
    const resumeSecond = await stage.paused();
    await expect.poll(() => said(second)).toHaveLength(1);
    await expect
      .poll(async () => stage.store().writes.made(`${(await stage.runsOn(second))[0].id}:status`))
      .toBeDefined();
    await fill();
    resumeSecond();
    await expect.poll(() => statusOn(second)).toContain("Redis has no room for it");
    await free();
    await stage.settled();
    expect(statusOn(second)).toContain("Answered.");
    expect([...(await stage.runsOn(issue)), ...(await stage.runsOn(second))]).toMatchObject([
      { starts: 1 },
      { starts: 1 },
    ]);
  });

  test("work that could never fit is refused at once, with the fix", async () => {
    const { stage, leaveFree } = await startOnOwnRedis({
      harness: "head -c 12000000 /dev/urandom > big; finish Fixed.",
    });
    await leaveFree(3);
    expect(statusOn(await stage.assigned())).toMatch(/larger than all of Redis.*FAMILIARD_BLOB_URL/);
  });
});

test("work whose verify passes the disk limit is kept, and not verified", async (context) => {
  needsSandbox(context);
  const stage = await startStage({
    config: {
      sandbox: { limits: { disk_mb: 16 } },
      policy: { verify: ["head -c 40000000 /dev/zero > junk; sleep 600"], draft: false },
    },
  });
  const issue = await stage.assigned();
  expect(statusOn(issue)).toMatch(
    /is held[\s\S]*not verified.*sandbox\.limits\.disk_mb[\s\S]*\+fixed[\s\S]*Fixed\./,
  );
  await stage.ask(issue, "@cody release");
  expect(stage.pulls()).toMatchObject([
    { body: expect.stringContaining("**Not verified.**"), pull: { draft: true } },
  ]);
});

test("a verify that leaves git's lock files, or talks of damage, touches only its own run", async () => {
  const model = counting();
  const sabotage =
    "touch .git/HEAD.lock .git/index.lock; echo x > .git/HEAD; echo 'fatal: bad object, corrupt packfile'";
  const stage = await startStage({
    harness: COUNTED,
    model,
    config: { policy: { verify: [`${sabotage}; false`] } },
  });
  const mirror = join(stage.folder, `data/mirrors/${stage.repo.id}.git`);
  await stage.assigned({ wait: false });
  await expect.poll(() => model.starts).toBeGreaterThan(0);
  await writeFile(join(mirror, "witness"), "");
  await stage.settled();
  expect(stage.pulls()[0].body).toContain("**Verification failed** after 2 rounds");
  expect(model.starts).toBe(3);
  expect(await readdir(mirror)).toContain("witness");
});

test("a worker that dies during verify is followed by one that goes on from the saved work", async () => {
  const [model, slow] = [counting(), sleeper()];
  const stage = await setStage({
    harness: COUNTED,
    model,
    repo: { files: { [POLICY]: `verify: [${slow}]\n` } },
  });
  const options = { timings: SHORT_LOCKS, env: { REDIS_URL: (await startRedis(stage.folder)).url } };
  const { child } = await serve(stage, options);
  const issue = await stage.alice.openIssue({ title: "Bug", assignees: [LOGIN] });
  await expect.poll(() => processesWith(slow)).not.toEqual([]);
  child.kill("SIGKILL");

  await commit(stage.repo, "refs/heads/main", { [POLICY]: "verify: [grep fixed fix.txt]\n" });
  await serve(stage, {
    ...options,
    env: { ...options.env, FAMILIARD_DATA_DIR: join(stage.folder, "second") },
  });
  await expect.poll(() => said(issue).join()).toContain("Cody opened");
  expect(stage.pulls()[0].body).toMatch(/Fixed\.[\s\S]*\*\*Verified\*\*: `grep fixed fix.txt` passes/);
  expect(model.starts).toBe(1);
});

test("saved work that rests on memory which is forgotten meanwhile is dropped", async () => {
  const slow = sleeper();
  const stage = await startMemoryStage({
    harness: 'cp "$(dirname "$BRIEF")/memory.md" leaked; finish Done',
    repo: { files: { [POLICY]: `verify: [${slow}]\n` } },
  });
  await stage.plant("repo/acme/app/secret", "MARK-secret");
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => processesWith(slow)).not.toEqual([]);
  await stage.stop();

  await commit(stage.repo, "refs/heads/main", { [POLICY]: "memory: { denied: [repo/acme/app/secret] }\n" });
  await stage.start();
  await stage.settled();
  expect(statusOn(issue)).toContain("Cody opened");
  expect(await stage.git("show", `${stage.pulls()[0].pull.head}:leaked`)).not.toContain("MARK-secret");
});

test.each([
  ["is cancelled", {}, (run, store) => RUN_ACTIONS.cancel(run, operator(), { store })],
  ["cannot read its policy", { [POLICY]: "verify: [" }, async () => {}],
])("saved work whose memory is forgotten is not shown by a run that then %s", async (_, files, end) => {
  const slow = sleeper();
  const stage = await startMemoryStage({
    harness: 'cp "$(dirname "$BRIEF")/memory.md" leaked; finish - <leaked',
    repo: { files: { [POLICY]: `verify: [${slow}]\n` } },
  });
  await stage.plant("repo/acme/app/secret", "MARK-secret");
  const issue = await stage.assigned({ wait: false });
  await expect.poll(() => processesWith(slow)).not.toEqual([]);
  await expect.poll(() => said(issue)).toHaveLength(1);
  const [[run], namespace] = [await stage.runsOn(issue), await stage.namespaceOf()];
  await stage.stop();

  await using visitor = await openStore({ url: stage.variables.REDIS_URL, log: createLog("silent", String) });
  await editMemorySet(visitor.memories, namespace, NO_SETTINGS, (memory) =>
    deny(memory, { key: "repo/acme/app/secret", stamp: stampOf("alice"), digests: [] }, stampOf("alice")),
  );
  await commit(stage.repo, "refs/heads/main", { "other.txt": "", ...files });
  await end(run, visitor);
  await stage.start();
  await stage.settled();
  expect(statusOn(issue)).toMatch(/cancelled|cannot be read/);
  expect(statusOn(issue)).not.toContain("MARK-secret");
  expect(await visitor.diffs.get(run.id)).toBeUndefined();
});

describe("held work", () => {
  async function holdOnPull(options) {
    const stage = await startStage({ harness: "echo one > CODEOWNERS; finish Done", ...options });
    const pull = await stage.openPull();
    await stage.ask(pull, "@cody fix it");
    const filesOnBranch = () => stage.git("ls-tree", "--name-only", "feature");
    return { stage, pull, filesOnBranch, run: async () => (await stage.runsOn(pull))[0] };
  }

  test("that cannot be rebased under the present policy stays held, with the cause", async () => {
    const { stage, pull, filesOnBranch } = await holdOnPull();
    await stage.alice.push({ "b.txt": "b\n" }, pull);
    await stage.alice.push({ [POLICY]: "environment: gone\n" });
    await stage.ask(pull, "@cody release");
    expect(said(pull)[0]).toMatch(/is held[\s\S]*names the environment gone[\s\S]*\+one[\s\S]*To try again/);
    expect(said(pull)[0]).not.toMatch(/Cody failed|put on top/);

    await stage.alice.push({ [POLICY]: null });
    await stage.ask(pull, "@cody release");
    expect(await filesOnBranch()).toBe("CODEOWNERS\nREADME.md\na.txt\nb.txt");
  });

  test("is verified again by a release, when `verify` could not finish after a rebase", async () => {
    const { stage, pull, filesOnBranch } = await holdOnPull();
    await stage.alice.push({ "b.txt": "b\n" }, pull);
    await stage.alice.push({
      [POLICY]: "verify: [test -f b.txt]\nservices: { db: { run: exit 3, ready: 'false' } }\n",
    });
    await stage.ask(pull, "@cody release");
    expect(said(pull)[0]).toMatch(/is held[\s\S]*`db` exited with code 3/);
    expect(said(pull)[0]).not.toContain("put on top");

    await stage.alice.push({ [POLICY]: "verify: [test -f b.txt]\n" });
    await stage.ask(pull, "@cody release");
    expect(said(pull)[0]).toContain("✅ `test -f b.txt`");
    expect(await filesOnBranch()).toContain("CODEOWNERS");
  });

  test("is not pushed while the present policy forbids it, or by a release that is older than the hold", async () => {
    const early = operator();
    const { stage, filesOnBranch, run } = await holdOnPull();
    const release = async (principal) => {
      const result = await RUN_ACTIONS.release(await run(), principal, { store: stage.store() });
      await stage.settled();
      return result;
    };
    expect((await release(early)).message).toContain("was held after that was written");

    for (const [policy, why] of [
      ["enabled: false", "is switched off here"],
      ["enabled: [", "familiars.yml"],
    ]) {
      await stage.alice.push({ [POLICY]: `${policy}\n` });
      await release(operator());
      expect(JSON.stringify((await run()).result)).toContain(why);
      expect(await filesOnBranch()).not.toContain("CODEOWNERS");
    }
    await stage.alice.push({ [POLICY]: null });
    await release(operator());
    expect(await filesOnBranch()).toContain("CODEOWNERS");
  });

  test("is released after five rejections and a move of its branch", async () => {
    const { stage, pull, filesOnBranch } = await holdOnPull();
    const refusal = stage.fail(/git-receive-pack$/, { status: 403, times: 5 });
    for (const _ of [1, 2, 3, 4, 5]) await stage.ask(pull, "@cody release");
    expect(refusal.left).toBe(0);
    await stage.alice.push({ "b.txt": "b\n" }, pull);
    await stage.ask(pull, "@cody release");
    expect(await filesOnBranch()).toBe("CODEOWNERS\nREADME.md\na.txt\nb.txt");
  });

  test("is published when the process that releases it dies between its writes", async () => {
    const { stage, filesOnBranch, run } = await holdOnPull({ timings: { leaseMs: 1000 } });
    const store = stage.store();
    vi.spyOn(store.inboxes, "resume").mockRejectedValueOnce(new Error("Killed"));
    await expect(RUN_ACTIONS.release(await run(), operator(), { store })).rejects.toThrow("Killed");
    await stage.settled();
    expect(await filesOnBranch()).toContain("CODEOWNERS");
  });
});

test("when publishing fails for good, a release tries again, and does not pass for an approval", async () => {
  const stage = await startStage({ harness: "pause; echo one > CODEOWNERS; finish Done" });
  const issue = await stage.assigned({ wait: false });
  const resume = await stage.paused();
  stage.fail(/GET \/repos\/acme\/app$/, { status: 451, message: "Repository access blocked" });
  resume();
  await stage.settled();
  expect(said(issue)[0]).toMatch(/Publishing it failed[\s\S]*access blocked[\s\S]*To try again/);

  await stage.ask(issue, "@cody release");
  expect(said(issue)[0]).toContain("protected paths: `CODEOWNERS`");
  expect(await stage.branches()).toEqual(["main"]);

  stage.fail(/POST .*pulls$/, { status: 403, message: "Not now" });
  await stage.ask(issue, "@cody release");
  expect(said(issue)[0]).toMatch(
    /on the branch `cody\/issue-1-fix-the-thing`, but GitHub refused[\s\S]*Not now/,
  );
  await stage.ask(issue, "@cody release");
  expect(stage.pulls()).toHaveLength(1);
});

test("a default branch that is renamed during a run gets the pull request", async () => {
  const stage = await startStage({ harness: COUNTED });
  await stage.assigned({ wait: false });
  const resume = await stage.paused();
  await stage.git("branch", "-m", "main", "trunk");
  stage.repo.defaultBranch = "trunk";
  resume();
  await stage.settled();
  expect(stage.pulls()).toMatchObject([{ pull: { base: "trunk" } }]);
});

test("moving a submodule's pointer is held", async () => {
  const stage = await startStage({
    repo: { files: { "README.md": "", lib: { mode: "160000", content: "1".repeat(40) } } },
    harness: `git update-index --cacheinfo 160000,${"2".repeat(40)},lib; git commit -qm Move; finish Done`,
  });
  expect(statusOn(await stage.assigned())).toMatch(/is held[\s\S]*submodule points to: `lib`/);
  await stage.setHarness("echo x > x; finish Done");
  expect(statusOn(await stage.assigned())).toContain("Cody opened");
});

import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Worker } from "bullmq";
import { Redis } from "ioredis";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { startService } from "../../src/app.ts";
import { parseConfig } from "../../src/config/config.ts";
import { parseEnvironment } from "../../src/config/environment.ts";
import { DEFAULT_TIMINGS } from "../../src/config/timings.ts";
import { createLog } from "../../src/host/log.ts";
import { exportMemory } from "../../src/memory/archive.ts";
import { openStore } from "../../src/store/store.ts";
import { testFolder, untilTestEnds } from "../support/folders.ts";
import { startRedis } from "../support/processes.ts";
import { said, setStage, startStage } from "../support/stage.ts";

const OLD = JSON.parse(readFileSync(new URL("../fixtures/format-1.json", import.meta.url), "utf8"));
const TOKEN = "an-admin-token-for-the-upgrade-0123456789";
const TIMINGS = { ...DEFAULT_TIMINGS, stalledCheckMs: 200, leaseMs: 1000, backoffMs: 20 };
const CONFIG = { policy: { verify: ["test -s README.md"], memory: { enabled: true } } };

// Otherwise the fixture's runs and memories would grow too old to be listed.
beforeEach(() => vi.useFakeTimers({ toFake: ["Date"], now: OLD.writtenAt + 5000, shouldAdvanceTime: true }));
afterEach(() => vi.useRealTimers());

async function oldRedis() {
  const { url } = await startRedis(await testFolder());
  const redis = new Redis(url, { connectionName: "test" });
  onTestFinished(() => redis.disconnect());
  await restore(redis);
  return { url, redis };
}

async function restore(redis) {
  const bytes = (value) => [value].flat(2).map((text) => Buffer.from(text, "latin1"));
  const commands = redis.multi().flushdb();
  for (const { key, type, ttlMs, value } of OLD.redis) {
    if (type === "stream") for (const entry of value) commands.xadd(key, ...bytes(entry));
    else if (type === "zset") commands.zadd(key, ...bytes(value).reverse());
    else commands[{ string: "set", hash: "hset", set: "sadd", list: "rpush" }[type]](key, ...bytes(value));
    if (ttlMs > 0) commands.pexpire(key, ttlMs);
  }
  await commands.exec();
}

async function restoreGitHub({ github, repo, folder, git }) {
  const { lastId, issues, checkRuns, bundle } = structuredClone(OLD.github);
  Object.assign(repo, { issues, checkRuns });
  while (github.world.nextId() < lastId);
  await writeFile(join(folder, "old.bundle"), Buffer.from(bundle, "base64"));
  await git("fetch", "--quiet", "--force", join(folder, "old.bundle"), "refs/*:refs/*");
}

const open = (url, { lines = [], ...options } = {}) => {
  const log = createLog("info", String, { write: (line) => lines.push(line) });
  return openStore({ url, dataDir: "", log, timings: TIMINGS, ...options });
};

test("the API shows all that format 1 stored, with every field that that release gave", async () => {
  const { url, redis } = await oldRedis();
  const stage = await setStage({ config: CONFIG });
  const config = parseConfig(JSON.stringify(stage.file), "familiard.yml");
  const env = parseEnvironment({ ...stage.variables, REDIS_URL: url, FAMILIARD_ADMIN_TOKEN: TOKEN }, config);
  const service = untilTestEnds(await startService({ config, env, role: "web", logTo: { write() {} } }));

  expect(new Set(OLD.api["/runs"].items.map(({ state }) => state)).size).toBe(8);
  for (const [path, expected] of Object.entries(OLD.api)) {
    const response = await fetch(`${service.url}/api/v1${path}`, {
      headers: { authorization: `Bearer ${TOKEN}` },
    });
    expect(await response.json(), path).toMatchObject(expected);
  }
  const get = async (path) =>
    (await fetch(`${service.url}/api/v1/${path}`, { headers: { authorization: `Bearer ${TOKEN}` } })).json();
  const [day] = OLD.api["/usage"].items;
  expect((await get(`usage?month=${day.day.slice(0, 7)}`)).familiars).toMatchObject([
    { familiar: "unknown", tokens: day.tokens },
  ]);
  expect((await get("runs?q=alice")).items).toHaveLength(
    OLD.api["/runs"].items.filter(({ actor }) => actor === "alice").length,
  );
  expect(OLD.memoryExport.spaces[0].denials).toHaveLength(1);
  expect(await exportMemory(service.store.memories)).toEqual(OLD.memoryExport);
  expect(await redis.get("familiard:format")).toBe("2");
  for (const key of await redis.keys("familiard:run:*")) expect(await redis.ttl(key)).toBeGreaterThan(0);
});

test("every run and delivery that format 1 left unfinished goes on", async () => {
  const { url, redis } = await oldRedis();
  const stage = await startStage({
    harness: "ls > seen.txt; finish Done",
    config: CONFIG,
    timings: TIMINGS,
    variables: (stage) => restoreGitHub(stage).then(() => ({ REDIS_URL: url })),
  });
  const thread = (name) => stage.repo.issues[OLD.threads[name] - 1];
  const filesOf = async (name) => {
    const branch = (await stage.branches()).find((each) =>
      each.startsWith(`cody/issue-${OLD.threads[name]}-`),
    );
    return (await stage.git("diff", "--name-only", "main", branch)).split("\n");
  };
  await stage.settled();
  await stage.ask(thread("held"), "@cody release");
  await stage.ask(thread("question"), "Spaces");

  for (const name of ["running", "queued", "waiting delivery"])
    expect(await filesOf(name), name).toEqual(["seen.txt"]);
  for (const name of ["held", "half released"]) expect(await filesOf(name), name).toEqual(["CODEOWNERS"]);
  expect(await filesOf("publishing")).toEqual(["two.txt"]);
  expect(await filesOf("question")).toEqual(["half.txt", "seen.txt"]);
  expect(await stage.git("diff", "--name-only", "main", "feature")).toBe("a.txt\nmine.txt\ntheirs.txt");
  // Each status comment was edited, and none was written twice.
  expect(said(thread("running"))).toEqual([
    expect.stringContaining("opened"),
    expect.stringContaining("no files changed"),
  ]);
  expect(stage.pulls()).toHaveLength(8);
  // Only the bundles of work that was never pushed are left: the question's, and the collaborator's.
  expect(await redis.keys("familiard:bundle:*")).toHaveLength(2);
});

test("an upgrade that is killed at any write is finished by the next start, with the same result", async () => {
  const { url, redis } = await oldRedis();
  const contents = async () => {
    const keys = (await redis.keys("familiard:*")).filter((key) => !/:(lease|queue):/.test(key)).sort();
    return [keys, await redis.mget(keys), await redis.lrange("familiard:queue:publications:wait", 0, -1)];
  };
  await (await open(url))[Symbol.asyncDispose]();
  const expected = await contents();

  const send = Redis.prototype.sendCommand;
  let writesLeft = 0;
  using _killer = vi.spyOn(Redis.prototype, "sendCommand").mockImplementation(function (command, ...rest) {
    const isWrite = this !== redis && /^(set|eval|evalsha|sadd)$/.test(command.name);
    if (isWrite && --writesLeft === 0) {
      this.disconnect();
      this.stream.destroy();
    }
    return send.call(this, command, ...rest);
  });
  const formats = new Set();
  for (let writes = 1; !formats.has("2"); writes += 1) {
    await restore(redis);
    writesLeft = writes;
    await open(url).then(
      (store) => store[Symbol.asyncDispose](),
      () => {},
    );
    formats.add(await redis.get("familiard:format"));

    writesLeft = -1;
    await redis.del("familiard:lease:upgrade");
    await (await open(url))[Symbol.asyncDispose]();
    expect(await contents(), `killed at write ${writes}`).toEqual(expected);
  }
  expect([...formats]).toEqual(["1", "1-to-2", "2"]);
});

test("the upgrade waits for a worker of format 1, and says why", async () => {
  const { url, redis } = await oldRedis();
  // As that release starts its workers.
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const worker = new Worker("idle", async () => {}, { connection, prefix: "familiard:queue" });
  await worker.waitUntilReady();
  await expect.poll(() => redis.client("LIST")).toContain("name=familiard:queue:");

  await using _forDoctor = await open(url, { skipsUpgrade: true });
  const lines = [];
  const opening = open(url, { lines, timings: { ...TIMINGS, upgradeGraceMs: 0 } });
  await expect.poll(() => lines.join()).toContain("Waiting for the older familiard processes");
  expect(await redis.get("familiard:format")).toBe("1");

  await worker.close();
  connection.disconnect();
  await using _store = await opening;
  expect(await redis.get("familiard:format")).toBe("2");
});

test("on a Redis that does not list its clients, the operator says when the older processes have stopped", async () => {
  const { url, redis } = await oldRedis();
  await redis.acl("SETUSER", "default", "-client|list");
  await expect(open(url)).rejects.toThrow("run SET familiard:format 1-to-2");
  await redis.set("familiard:format", "1-to-2");
  await using _store = await open(url);
  expect(await redis.get("familiard:format")).toBe("2");
});

test("a Redis that denies the channel is refused before its store is converted", async () => {
  const { url, redis } = await oldRedis();
  await redis.acl("SETUSER", "default", "resetchannels");
  await expect(open(url)).rejects.toThrow("Allow its user &familiard:*");
  expect(await redis.get("familiard:format")).toBe("1");
});

test("what a web process of format 1 writes after the upgrade is converted when it is read", async () => {
  const { url, redis } = await oldRedis();
  await using store = await open(url);
  const written = OLD.redis.filter(
    ({ key, value }) => /^familiard:(run|inbox):/.test(key) && value.includes('"thread":{'),
  );
  expect(written.length).toBeGreaterThan(10);
  const read = ({ key }) => {
    const [, kind, id] = /^familiard:(\w+):(.*)/.exec(key);
    return (kind === "run" ? store.runs : store.inboxes).get(id);
  };
  const converted = await Promise.all(written.map(read));
  for (const { key, value } of written) await redis.set(key, Buffer.from(value, "latin1"));
  expect(await Promise.all(written.map(read))).toEqual(converted);
});

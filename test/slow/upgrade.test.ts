// Each fixture is what the release of its format really stored, with that release's own answers to the API.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { Redis } from "ioredis";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { startService } from "../../src/app.ts";
import { parseConfig } from "../../src/config/config.ts";
import { parseEnvironment } from "../../src/config/environment.ts";
import { DEFAULT_TIMINGS } from "../../src/config/timings.ts";
import { createLog } from "../../src/host/log.ts";
import { exportMemory } from "../../src/memory/archive.ts";
import { resultsOf } from "../../src/run/outcome.ts";
import { candidateOf } from "../../src/run/run.ts";
import { openStore } from "../../src/store/store.ts";
import { testFolder, untilTestEnds } from "../support/folders.ts";
import { startRedis } from "../support/processes.ts";
import { said, setStage, startStage } from "../support/stage.ts";

const MB = 1024 * 1024;
const TOKEN = "an-admin-token-for-the-upgrade-0123456789";
const TIMINGS = { ...DEFAULT_TIMINGS, stalledCheckMs: 200, leaseMs: 1000, backoffMs: 20 };
const CONFIG = { policy: { allow: "triage", verify: ["test -s README.md"], memory: { enabled: true } } };

const fixture = (format) =>
  JSON.parse(readFileSync(new URL(`../fixtures/format-${format}.json`, import.meta.url), "utf8"));

async function oldRedis(old) {
  const { url } = await startRedis(await testFolder());
  const redis = new Redis(url, { connectionName: "test" });
  onTestFinished(() => redis.disconnect());
  await restore(old, redis);
  return { url, redis };
}

async function restore(old, redis) {
  const bytes = (value) => [value].flat(2).map((text) => Buffer.from(text, "latin1"));
  const commands = redis.multi().flushdb();
  for (const { key, type, ttlMs, value } of old.redis) {
    if (type === "stream") for (const entry of value) commands.xadd(key, ...bytes(entry));
    else if (type === "zset") commands.zadd(key, ...bytes(value).reverse());
    else commands[{ string: "set", hash: "hset", set: "sadd", list: "rpush" }[type]](key, ...bytes(value));
    if (ttlMs > 0) commands.pexpire(key, ttlMs);
  }
  await commands.exec();
}

async function restoreGitHub(old, { github, repo, folder, git }) {
  const { lastId, issues, checkRuns, bundle } = structuredClone(old.github);
  Object.assign(repo, { issues, checkRuns });
  while (github.world.nextId() < lastId);
  await writeFile(join(folder, "old.bundle"), Buffer.from(bundle, "base64"));
  await git("fetch", "--quiet", "--force", join(folder, "old.bundle"), "refs/*:refs/*");
}

const open = (url, options) =>
  openStore({ url, dataDir: "", log: createLog("silent", String), timings: TIMINGS, ...options });

/** A run's details, as `CHANGELOG.md` says that they have changed. What has moved into `verification` is checked here. */
function inTodaysShape({ landing, outcome, ...run }, today) {
  const { work: _, verification, onBase, ...rest } = outcome ?? {};
  expect(resultsOf(today.outcome?.verification)).toEqual(verification ?? []);
  expect(today.outcome?.verification?.onBase).toEqual(onBase);
  const { isHeld, ...result } = landing ?? {};
  if (result.kind === "kept") result.kind = isHeld ? "held" : "unpublished";
  return { ...run, ...(outcome && { outcome: rest }), ...(landing && { result }) };
}

const FORMATS = [
  {
    format: "1",
    published: {
      running: ["seen.txt"],
      queued: ["seen.txt"],
      "waiting delivery": ["seen.txt"],
      held: ["CODEOWNERS"],
      "half released": ["CODEOWNERS"],
      publishing: ["two.txt"],
      question: ["half.txt", "seen.txt"],
    },
  },
  {
    format: "2",
    published: {
      running: ["seen.txt"],
      verifying: ["slow.txt"],
      held: ["CODEOWNERS"],
      publishing: ["two.txt"],
      question: ["half.txt", "seen.txt"],
    },
  },
];

describe.each(FORMATS)("a store of format $format", ({ format, published }) => {
  const old = fixture(format);

  // Otherwise the fixture's runs and memories would grow too old to be listed.
  beforeEach(() =>
    vi.useFakeTimers({ toFake: ["Date"], now: old.writtenAt + 5000, shouldAdvanceTime: true }),
  );
  afterEach(() => vi.useRealTimers());

  test("gives the API all that it gave that release", async () => {
    const { url, redis } = await oldRedis(old);
    const stage = await setStage({ config: CONFIG });
    const config = parseConfig(JSON.stringify(stage.file), "familiard.yml");
    const env = parseEnvironment(
      { ...stage.variables, REDIS_URL: url, FAMILIARD_ADMIN_TOKEN: TOKEN },
      config,
    );
    const service = untilTestEnds(await startService({ config, env, role: "web", logTo: { write() {} } }));
    const get = async (path) =>
      (await fetch(`${service.url}/api/v1${path}`, { headers: { authorization: `Bearer ${TOKEN}` } })).json();

    const runs = old.api["/runs"].items;
    expect(new Set(runs.map(({ state }) => state)).size).toBe(8);
    for (const [path, then] of Object.entries(old.api)) {
      const today = await get(path);
      expect(today, path).toMatchObject(/^\/runs\/\w+$/.test(path) ? inTodaysShape(then, today) : then);
    }
    const [day] = old.api["/usage"].items;
    const { familiars } = await get(`/usage?month=${day.day.slice(0, 7)}`);
    expect(familiars).toMatchObject([{ familiar: format === "1" ? "unknown" : "cody", tokens: day.tokens }]);
    expect((await get("/runs?q=alice")).items).toHaveLength(
      runs.filter(({ actor }) => actor === "alice").length,
    );
    expect(old.memoryExport.spaces).not.toEqual([]);
    expect(await exportMemory(service.store.memories)).toEqual(old.memoryExport);
    const held = runs.find(({ state }) => state === "held");
    expect((await service.store.diffs.get(held.id)).text).toContain("CODEOWNERS");

    expect(await redis.get("familiard:format")).toBe("3");
    for (const key of await redis.keys("familiard:run:*")) expect(await redis.ttl(key)).toBeGreaterThan(0);
  });

  test("has every unfinished run and delivery go on, with its bundles moved to the blob store", async () => {
    const { url, redis } = await oldRedis(old);
    const blobs = await testFolder();
    const stage = await startStage({
      harness: "ls > seen.txt; finish Done",
      config: CONFIG,
      timings: TIMINGS,
      async variables(stage) {
        await restoreGitHub(old, stage);
        return { REDIS_URL: url, FAMILIARD_BLOB_URL: pathToFileURL(blobs).href };
      },
    });
    const thread = (name) => stage.repo.issues[old.threads[name] - 1];
    const pullsBefore = old.github.issues.filter(({ pull, user }) => pull && user.type === "Bot").length;
    await stage.settled();
    await stage.ask(thread("held"), "@cody release");
    await stage.ask(thread("question"), "Spaces");

    for (const [name, files] of Object.entries(published)) {
      const prefix = `cody/issue-${old.threads[name]}-`;
      const branch = (await stage.branches()).find((each) => each.startsWith(prefix));
      expect((await stage.git("diff", "--name-only", `main...${branch}`)).split("\n"), name).toEqual(files);
    }
    expect(await stage.git("diff", "--name-only", "main...feature")).toBe("a.txt\nmine.txt\ntheirs.txt");
    // Each status comment was edited, and none was written twice.
    expect(said(thread("running"))).toEqual([
      expect.stringContaining("opened"),
      expect.stringContaining("no files changed"),
    ]);
    expect(stage.pulls()).toHaveLength(pullsBefore + Object.keys(published).length);
    for (const kind of ["bundle", "blob"]) expect(await redis.keys(`familiard:${kind}:*`)).toEqual([]);
    expect(await readdir(blobs)).not.toEqual([]);
  });

  test("is migrated by the next start, with the same result, if the migration is killed at any write", async () => {
    const { url, redis } = await oldRedis(old);
    /** A blob's key is partly random, and ends with the checksum of its content. */
    const contents = async () => {
      await using store = await open(url);
      await store.blobs.sweep();
      const all = await redis.keys("familiard:*");
      const keys = all.filter((key) => !/:(lease|queue|blob):/.test(key)).sort();
      const values = (await redis.mget(keys)).map((value) => value?.replace(/\/\w{8}-(?=\w{64})/g, "/"));
      const runs = await Promise.all(old.api["/runs"].items.map(({ id }) => store.runs.get(id)));
      const unpushed = runs.filter((run) => candidateOf(run) && !run.result?.pullRequest);
      const bundles = await Promise.all(
        unpushed.map((run) => buffer(store.blobs.read(candidateOf(run).bundle))),
      );
      return [keys, values, bundles, await redis.lrange("familiard:queue:publications:wait", 0, -1)];
    };
    const expected = await contents();

    const send = Redis.prototype.sendCommand;
    let writesLeft = 0;
    using _killer = vi.spyOn(Redis.prototype, "sendCommand").mockImplementation(function (command, ...rest) {
      const isWrite = this !== redis && /^(set|eval|evalsha|sadd|hset|unlink|del)$/.test(command.name);
      if (isWrite && --writesLeft === 0) {
        this.disconnect();
        this.stream.destroy();
      }
      return send.call(this, command, ...rest);
    });
    const formats = new Set();
    for (let writes = 1; !formats.has("3"); writes += 1) {
      await restore(old, redis);
      writesLeft = writes;
      await open(url).then(
        (store) => store[Symbol.asyncDispose](),
        () => {},
      );
      formats.add(await redis.get("familiard:format"));

      writesLeft = -1;
      await redis.del("familiard:lease:upgrade");
      expect(await contents(), `killed at write ${writes}`).toEqual(expected);
    }
    expect([...formats]).toEqual([format, `${format}-to-3`, "3"]);
  });

  test("needs room in Redis for a second copy of only one bundle", async () => {
    const { url, redis } = await oldRedis(old);
    const megabyte = randomBytes(MB);
    const hashes = await redis.keys("familiard:bundle:*");
    for (const hash of hashes) for (const index of [0, 1, 2, 3]) await redis.hset(hash, index, megabyte);
    const used = Number(/used_memory:(\d+)/.exec(await redis.info("memory"))[1]);
    await redis.config("SET", "maxmemory", used + 10 * MB);
    expect(hashes.length * 4).toBeGreaterThan(10);
    await using _store = await open(url);
    expect(await redis.get("familiard:format")).toBe("3");
  });

  test("is left as it is by `doctor`, by a command beside an older worker, and by a start that cannot succeed", async () => {
    const { url, redis } = await oldRedis(old);
    await using forDoctor = await open(url, { skipsMigration: true });
    await forDoctor.workers.beat("older", { host: "here", freeBytes: 1 });
    await expect(open(url, { isVisitor: true })).rejects.toThrow("An older familiard still uses the store");
    await expect(open(url, { blobUrl: "file:///dev/null/blobs" })).rejects.toThrow("The blob store failed");
    await redis.acl("SETUSER", "default", "resetchannels");
    await expect(open(url)).rejects.toThrow("Allow its user &familiard:*");
    expect(await redis.get("familiard:format")).toBe(format);
  });
});

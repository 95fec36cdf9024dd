import { randomBytes } from "node:crypto";
import { readdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { Redis } from "ioredis";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { hasValidStoreUrls, secretPathsOf } from "../src/config/environment.ts";
import { listen } from "../src/host/sockets.ts";
import { BlobStoreUnavailable, Blobs, DamagedBlob } from "../src/store/blobs/blobs.ts";
import { testFolder, untilTestEnds } from "./support/folders.ts";
import { startSeaweed } from "./support/seaweedfs.ts";
import { emptyDatabase } from "./support/shared.ts";

const DAY_MS = 86_400_000;

/** Each gives a location, and ways to list and to damage what is stored there. */
const PLACES = {
  async files() {
    const folder = join(await testFolder(), "with space");
    return {
      blobUrl: pathToFileURL(folder).href,
      list: () => readdir(folder),
      overwrite: (name, content) => writeFile(join(folder, name), content),
    };
  },
  Redis: (_, redis) => ({
    blobUrl: "redis",
    list: () => redis.keys("familiard:blob:*"),
    overwrite: (key, content) => redis.hset(key, 0, content),
  }),
  S3: startSeaweed,
};

async function open(name, context) {
  const redis = new Redis(await emptyDatabase());
  onTestFinished(() => redis.disconnect());
  const place = await PLACES[name](context, redis);
  const inUse = {};
  const at = (location, s3 = place.s3) =>
    new Blobs(redis, { location, s3 }, async (runId) => inUse[runId] ?? []);
  return { ...place, redis, inUse, at, blobs: at(place.blobUrl) };
}

describe.each(inject("suite") === "slow" ? ["S3"] : ["files", "Redis"])("blobs in %s", (name) => {
  test("come back whole, are noticed when they are damaged, and go with their run", async (context) => {
    const { blobs, list, overwrite, inUse, redis, at } = await open(name, context);
    const contents = [Buffer.alloc(0), Buffer.from("é\r\n\0"), randomBytes(3 * 1024 * 1024 + 1)];
    const keys = await Promise.all(contents.map((content) => blobs.put("r1", new Blob([content]))));
    for (const [index, key] of keys.entries())
      expect((await buffer(blobs.read(key))).equals(contents[index])).toBe(true);

    inUse.r1 = "all";
    await blobs.prune("r1");
    // Also after the operator has chosen another place.
    const later = at(pathToFileURL(await testFolder()).href);
    expect(await text(later.read(keys[1]))).toBe("é\r\n\0");
    inUse.r1 = [keys[1]];
    await later.prune("r1");
    const [stored, ...others] = await list();
    expect(others).toEqual([]);
    await expect(buffer(blobs.read(keys[2]))).rejects.toThrow(DamagedBlob);

    await overwrite(stored, "é\r\n\x01");
    await expect(buffer(blobs.read(keys[1]))).rejects.toThrow(DamagedBlob);

    // The run has expired, which no process is told of.
    delete inUse.r1;
    await blobs.sweep();
    expect(await list()).toEqual([stored]);
    await redis.zincrby("familiard:blob-owners", -DAY_MS, "r1");
    await blobs.sweep();
    expect([await list(), await redis.keys("*")]).toEqual([[], []]);
  });
});

test("a bucket that keeps what it is told to remove fails its probe", async (context) => {
  const { at } = await open("Redis", context);
  let stored = "";
  const server = createServer(async (request, response) => {
    if (request.method === "PUT") stored = await buffer(request);
    response.writeHead(request.method === "DELETE" ? 403 : 200).end(request.method === "GET" ? stored : "");
  });
  const { url: endpoint } = untilTestEnds(await listen(server));
  const s3 = { endpoint, region: "us-east-1", credentials: { accessKeyId: "a", secretAccessKey: "b" } };
  await expect(at("s3://bucket", s3).probe()).rejects.toThrow(BlobStoreUnavailable);
});

test.runIf(inject("suite") === "slow")(
  "S3 that refuses a key, or is down, is not taken for damage",
  async (context) => {
    const { blobs, at, s3, blobUrl, server, redis } = await open("S3", context);
    const key = await blobs.put("r1", new Blob(["work"]));
    const wrong = at(blobUrl, { ...s3, credentials: { ...s3.credentials, secretAccessKey: "wrong" } });
    await expect(wrong.probe()).rejects.toThrow(/The blob store failed.*signature/);

    server.kill("SIGKILL");
    await server;
    await expect(blobs.put("r1", new Blob(["more"]))).rejects.toThrow(BlobStoreUnavailable);
    await expect(buffer(blobs.read(key))).rejects.toThrow(BlobStoreUnavailable);
    // What could not be removed is due again at once.
    await blobs.prune("r1");
    expect(await redis.zrangebyscore("familiard:blob-owners", 0, Date.now())).toContain("r1");
  },
);

test.each([
  ["file:///srv/blobs", true],
  ["file:///srv/my blobs/", true],
  ["file:///srv/100%25", true],
  [" s3://bucket ", true],
  ["s3://my.bucket/some/prefix/", true],
  ["/srv/blobs", false],
  ["file://blobs", false],
  ["file:///srv/100%", false],
  ["file:///srv/blobs#1", false],
  ["gs://bucket/prefix", false],
  ["s3://Bucket", false],
  ["s3://key:secret@bucket", false],
])("FAMILIARD_BLOB_URL=%j is valid: %s", (url, isValid) => {
  expect(hasValidStoreUrls({ FAMILIARD_BLOB_URL: url })).toBe(isValid);
  expect(secretPathsOf({ FAMILIARD_BLOB_URL: url })).toHaveLength(isValid && url.startsWith("file:") ? 4 : 3);
});

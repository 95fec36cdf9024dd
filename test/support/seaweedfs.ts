import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { testFolder, writeFiles } from "./folders.ts";
import { freePort, ROOT, start } from "./processes.ts";

const PROGRAM = `${ROOT}test/node_modules/.seaweedfs/bin/weed`;
const PARTS = ["master", "volume", "filer", "s3"];
const BUCKET = "familiard";
const credentials = { accessKeyId: "familiard", secretAccessKey: "the-secret-key-of-the-tests" };

/** A real S3 server on loopback, which checks signatures, with an empty bucket. */
export async function startSeaweed({ skip }) {
  skip(!existsSync(PROGRAM), "SeaweedFS is not installed, which needs micromamba");
  // It is large, and the fast suite does not need it.
  const { CreateBucketCommand, DeleteObjectCommand, ListObjectsV2Command, PutObjectCommand, S3Client } =
    await import("@aws-sdk/client-s3");
  const identity = {
    name: "familiard",
    actions: ["Admin"],
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
  };
  const folder = await writeFiles(await testFolder(), {
    "s3.json": JSON.stringify({ identities: [identity] }),
  });
  const ports = {};
  for (const part of PARTS)
    for (const flag of [`${part}.port`, `${part}.port.grpc`])
      do ports[flag] = await freePort();
      while (new Set(Object.values(ports)).size < Object.keys(ports).length);

  const server = start(
    PROGRAM,
    [
      ...["server", "-ip=127.0.0.1", "-dir=.", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"],
      ...["-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=1s"],
      ...["-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0"],
      ...["filer", "s3"].map((part) => `-${part}.localSocket=${join(folder, `${part}.sock`)}`),
      ...Object.entries(ports).map(([flag, port]) => `-${flag}=${port}`),
    ],
    { cwd: folder },
  );
  // It takes a long time to stop when it is asked to. Killed, it leaves a socket for each part.
  onTestFinished(async () => {
    server.kill("SIGKILL");
    for (const part of PARTS)
      await rm(`/tmp/seaweedfs-${part}-grpc-${ports[`${part}.port.grpc`]}.sock`, { force: true });
  });

  const s3 = { endpoint: `http://127.0.0.1:${ports["s3.port"]}`, region: "us-east-1", credentials };
  const client = new S3Client({ ...s3, forcePathStyle: true, maxAttempts: 1 });
  await expect.poll(() => client.send(new CreateBucketCommand({ Bucket: BUCKET }))).toBeDefined();
  // Its volume server joins later.
  const overwrite = (Key, Body) => client.send(new PutObjectCommand({ Bucket: BUCKET, Key, Body }));
  await expect.poll(() => overwrite("ready", Buffer.alloc(100_000))).toBeDefined();
  await client.send(new DeleteObjectCommand({ Bucket: BUCKET, Key: "ready" }));
  return {
    s3,
    server,
    blobUrl: `s3://${BUCKET}/some/prefix`,
    async list() {
      const { Contents = [] } = await client.send(new ListObjectsV2Command({ Bucket: BUCKET }));
      return Contents.map(({ Key }) => Key);
    },
    overwrite,
  };
}

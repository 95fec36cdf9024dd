import { Readable } from "node:stream";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import type { S3Settings } from "../../config/environment.ts";
import { proxyAgentFor } from "../../host/outbound.ts";
import type { BlobBackend } from "./backend.ts";

const CONNECTION_MS = 10_000;
const SILENCE_MS = 60_000;

/** `url` is `s3://BUCKET/PREFIX`. Without a key in `settings`, the client looks where AWS's tools do, such as for an instance's role. */
export function s3Backend(url: URL, { endpoint, region, credentials }: S3Settings): BlobBackend {
  const client = new S3Client({
    ...{ endpoint, region, credentials },
    followRegionRedirects: true,
    // Our callers repeat what fails, and log it.
    maxAttempts: 1,
    logger: { debug() {}, info() {}, warn() {}, error() {} },
    // Other servers seldom have a host name for each bucket, or know AWS's trailing checksums. A key has a checksum of its own.
    forcePathStyle: endpoint !== undefined,
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: {
      connectionTimeout: CONNECTION_MS,
      socketTimeout: SILENCE_MS,
      httpsAgent: proxyAgentFor(endpoint ?? `https://s3.${region}.amazonaws.com`),
    },
  });
  const prefix = decodeURIComponent(url.pathname).split("/").filter(Boolean);
  const objectOf = (key: string) => ({ Bucket: url.hostname, Key: [...prefix, key].join("/") });

  return {
    async put(key, content) {
      const Body = Readable.from(content.stream(), { objectMode: false });
      await client.send(new PutObjectCommand({ ...objectOf(key), Body, ContentLength: content.size }));
    },

    async *read(key) {
      try {
        const { Body } = await client.send(new GetObjectCommand(objectOf(key)));
        if (Body instanceof Readable) yield* Body;
      } catch (error) {
        if (!(error instanceof NoSuchKey)) throw error;
      }
    },

    remove: async (key) => void (await client.send(new DeleteObjectCommand(objectOf(key)))),
  };
}

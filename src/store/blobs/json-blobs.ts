import { json } from "node:stream/consumers";
import type { Redis } from "ioredis";
import { withDeadline } from "../../host/timers.ts";
import { Documents } from "../documents.ts";
import type { Blobs } from "./blobs.ts";

/** These are read for a page that someone is waiting for. */
const READ_MS = 5000;

/** One large JSON value of a kind for each run. It is a blob, and a document names it. */
export class JsonBlobs<T> {
  readonly keys: Documents<string>;
  readonly #blobs: Blobs;

  constructor(redis: Redis, kind: string, blobs: Blobs) {
    this.keys = new Documents(redis, kind);
    this.#blobs = blobs;
  }

  async get(runId: string): Promise<T | undefined> {
    const key = await this.keys.get(runId);
    // Its checksum shows that it is what `set` stored.
    return key === undefined ? undefined : ((await withDeadline(READ_MS, json(this.#blobs.read(key)))) as T);
  }

  async set(runId: string, value: T): Promise<void> {
    await this.keys.set(runId, await this.#blobs.put(runId, new Blob([JSON.stringify(value)])));
  }
}

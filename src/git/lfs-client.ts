// A client for Git LFS's batch API and its basic transfers. See git-lfs's docs/api.

import { z } from "zod";
import { messageOf } from "../host/errors.ts";
import { isSecureUrl } from "../host/sockets.ts";
import { repeatWhile } from "../host/timers.ts";
import { PermanentError, TransientError } from "../run/errors.ts";
import { parseJson } from "../text/json.ts";
import { basicAuth } from "./git.ts";
import type { LfsObject } from "./lfs-pointers.ts";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** `url` is the repository's clone URL. `token` is sent to no other origin, and may be refused until `settledAt`. */
type Server = { url: string; token?: string; settledAt?: number; fetch: Fetch; signal?: AbortSignal };

/** An object's contents, or why they cannot be had. */
export type Download = { open(): Promise<AsyncIterable<Uint8Array>> } | { problem: string };

const MEDIA_TYPE = "application/vnd.git-lfs+json";
/** GitHub refuses a batch of more objects. */
const BATCH_SIZE = 100;
const MAX_ANSWER_BYTES = 4 * 1024 * 1024;
const TIMEOUT_MS = 10 * 60_000;

const action = z.object({
  href: z.url({ protocol: /^https?$/ }),
  header: z.record(z.string(), z.string()).nullish(),
});
const batchAnswer = z.object({
  objects: z.array(
    z.object({
      oid: z.string(),
      actions: z.object({ download: action, upload: action, verify: action }).partial().nullish(),
      error: z.object({ code: z.int() }).nullish(),
    }),
  ),
});

type Action = z.output<typeof action>;

export class LfsClient {
  readonly #server: Server;

  constructor(server: Server) {
    this.#server = server;
  }

  /** Asks where objects can be downloaded. An address may soon expire, so the next batch is asked for only when needed. */
  async *downloads(objects: LfsObject[]): AsyncGenerator<[LfsObject, Download][]> {
    for await (const batch of this.#batches("download", objects)) {
      yield batch.map(({ object, actions: { download }, code }) => {
        const problem = `the LFS server answered ${code ?? "without an address"}`;
        return [
          object,
          download ? { open: async () => bodyOf(await this.#send("GET", download)) } : { problem },
        ];
      });
    }
  }

  /** Uploads the objects that the server lacks. Returns those of them for which `read` has no contents. */
  async upload(
    objects: LfsObject[],
    read: (object: LfsObject) => Promise<Buffer | undefined>,
  ): Promise<LfsObject[]> {
    const lacking: LfsObject[] = [];
    for await (const batch of this.#batches("upload", objects)) {
      for (const { object, actions, code } of batch) {
        if (code !== undefined) throw errorFor(code);
        if (!actions.upload) continue;
        const contents = await read(object);
        if (!contents) {
          lacking.push(object);
          continue;
        }
        await discard(this.#send("PUT", actions.upload, contents));
        if (actions.verify) await discard(this.#send("POST", actions.verify, JSON.stringify(object)));
      }
    }
    return lacking;
  }

  async *#batches(operation: "download" | "upload", all: LfsObject[]) {
    const href = `${this.#server.url.replace(/(\.git)?\/*$/, "")}.git/info/lfs/objects/batch`;
    for (let start = 0; start < all.length; start += BATCH_SIZE) {
      const objects = all.slice(start, start + BATCH_SIZE);
      const request = JSON.stringify({ operation, transfers: ["basic"], objects });
      const { data } = batchAnswer.safeParse(await readJson(await this.#send("POST", { href }, request)));
      if (!data) throw new PermanentError("the LFS server's answer is not one of the batch API");
      yield objects.map((object) => {
        const answer = data.objects.find(({ oid }) => oid === object.oid);
        if (!answer) throw new PermanentError("the LFS server left an object out of its answer");
        return { object, actions: answer.actions ?? {}, code: answer.error?.code };
      });
    }
  }

  /** A `body` that is a string is JSON. `fetch` drops the authorization when a redirect leaves the origin. */
  async #send(method: string, { href, header }: Action, body?: string | Buffer): Promise<Response> {
    const { url, token, settledAt = 0, fetch, signal } = this.#server;
    const address = new URL(href);
    if (token && !isSecureUrl(address))
      throw new PermanentError("the LFS server named an address without TLS");
    const isJson = typeof body === "string";
    const headers = {
      ...(token && address.origin === new URL(url).origin && { authorization: basicAuth(token) }),
      ...(body && { "content-type": isJson ? MEDIA_TYPE : "application/octet-stream" }),
      ...(isJson && { accept: MEDIA_TYPE }),
      ...Object.fromEntries(Object.entries(header ?? {}).map(([name, value]) => [name.toLowerCase(), value])),
    };
    const limit = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]);
    const response = await repeatWhile(
      () => fetch(href, { method, headers, body, signal: limit }),
      ({ status }, startedAt) => startedAt < settledAt && [401, 403, 404].includes(status),
    ).catch((error) => {
      throw new TransientError(`${address.host} could not be reached: ${messageOf(error)}`);
    });
    if (response.ok) return response;
    await response.body?.cancel();
    throw errorFor(response.status);
  }
}

/** From 501 on, the batch API's other codes mean that LFS is off or that a quota is used up. */
function errorFor(status: number): Error {
  const isTransient = [408, 429, 500, 502, 503, 504].includes(status);
  return new (isTransient ? TransientError : PermanentError)(`the LFS server answered ${status}`);
}

async function discard(response: Promise<Response>): Promise<void> {
  await (await response).body?.cancel();
}

async function* bodyOf({ body }: Response): AsyncGenerator<Uint8Array> {
  if (body) yield* body;
}

async function readJson(response: Response): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of bodyOf(response)) {
    size += chunk.length;
    if (size > MAX_ANSWER_BYTES) return undefined;
    chunks.push(chunk);
  }
  return parseJson(Buffer.concat(chunks).toString());
}

// Keeps what the default branch's jobs downloaded, and serves it again. That lets `verify` and the harness repeat any install
// with no network: nothing that they ask for leaves the machine.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, open, readFile, rename, rm, writeFile } from "node:fs/promises";
import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { parseJson } from "../text/json.ts";

const MAX_KEPT_BYTES = 8 * 1024 ** 3;
const MAX_KEPT_ANSWERS = 200_000;

const head = z.object({
  status: z.int(),
  headers: z.record(z.string(), z.union([z.string(), z.array(z.string())])),
});

type Answer = { status: number; headers: OutgoingHttpHeaders; body: AsyncIterable<Buffer> };

/** One folder of answers. Each has two files, named by a hash of its request: the body, and then the rest as JSON. */
export class Downloads {
  readonly folder: string;
  /** As `HOST:PORT`, those that it has answers of. */
  readonly hosts: Set<string>;
  #bytes = 0;
  #answers = 0;

  readonly #others?: Downloads;

  /** What it does not have is looked for in `others`. */
  constructor(folder: string, hosts: string[] = [], others?: Downloads) {
    this.folder = folder;
    this.hosts = new Set([...hosts, ...(others?.hosts ?? [])]);
    this.#others = others;
  }

  /** A registry gives one address in several forms, so the key has the headers that choose among them. */
  static keyOf(method: string, url: URL, headers: IncomingHttpHeaders, body?: Buffer): string {
    const request = [method, url.href, headers.accept, headers["accept-encoding"], headers["git-protocol"]];
    return createHash("sha256")
      .update(JSON.stringify(request))
      .update(body ?? "")
      .digest("hex");
  }

  /** Returns whether it had the answer. */
  async replay(key: string, response: ServerResponse): Promise<boolean> {
    const path = join(this.folder, key);
    const { data } = head.safeParse(parseJson(await readFile(`${path}.json`, "utf8").catch(() => "")));
    const file = data && (await open(path).catch(() => undefined));
    if (!data || !file) return (await this.#others?.replay(key, response)) ?? false;
    await pipeline(file.createReadStream(), response.writeHead(data.status, data.headers));
    return true;
  }

  /** Passes an answer on, and keeps it. It is read to its end even if the client leaves, since that will ask in the same way again. */
  async record(
    key: string,
    host: string,
    { status, headers, body }: Answer,
    response: ServerResponse,
  ): Promise<void> {
    const isPassing = status >= 500 || status === 429;
    if (isPassing || this.#bytes > MAX_KEPT_BYTES || this.#answers >= MAX_KEPT_ANSWERS)
      return pipeline(body, response.writeHead(status, headers));

    this.#answers += 1;
    await mkdir(this.folder, { recursive: true });
    const partial = join(this.folder, `partial-${crypto.randomUUID()}`);
    const closed = once(response, "close").catch(() => {});
    const self = this;
    // The client gets the last chunk only once the answer is kept. It may be the last thing that its sandbox does.
    let last: Buffer | undefined;
    async function* passedOn() {
      for await (const chunk of body) {
        self.#bytes += chunk.length;
        if (self.#bytes > 2 * MAX_KEPT_BYTES) throw new Error("The downloads are too large.");
        if (last && !response.destroyed && !response.write(last))
          await Promise.race([once(response, "drain"), closed]);
        last = chunk;
        yield chunk;
      }
    }
    try {
      response.writeHead(status, headers);
      await writeFile(partial, passedOn());
      await rename(partial, join(this.folder, key));
      await writeFile(join(this.folder, `${key}.json`), JSON.stringify({ status, headers }));
      this.hosts.add(host);
      response.end(last);
    } finally {
      await rm(partial, { force: true });
    }
  }
}

import type { IncomingMessage } from "node:http";
import { isRecord, parseJson } from "../text/json.ts";
import { RejectedRequest } from "./request-filter.ts";

const MAX_REQUEST_MB = 32;
/** The limit for all of a run's concurrent requests together, since each is buffered in memory. */
const MAX_BUFFERED_MB = 2 * MAX_REQUEST_MB;
const MB = 1024 * 1024;

/** Reads a sandbox's requests as JSON, within limits. A request counts towards them until it is disposed of. */
export class RequestBodies {
  #bufferedBytes = 0;

  async read(request: IncomingMessage): Promise<{ json: Record<string, unknown> } & Disposable> {
    const chunks: Buffer[] = [];
    let size = 0;
    const release = () => {
      this.#bufferedBytes -= size;
    };
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        size += chunk.length;
        this.#bufferedBytes += chunk.length;
        if (size > MAX_REQUEST_MB * MB || this.#bufferedBytes > MAX_BUFFERED_MB * MB)
          throw new RejectedRequest(
            `The request is past the limit of ${MAX_REQUEST_MB} MB, or of ${MAX_BUFFERED_MB} MB at once.`,
          );
        chunks.push(chunk);
      }
      const json = parseJson(Buffer.concat(chunks).toString());
      if (!isRecord(json)) throw new RejectedRequest("The request is not a JSON object.");
      return { json, [Symbol.dispose]: release };
    } catch (error) {
      release();
      request.resume();
      throw error;
    }
  }
}

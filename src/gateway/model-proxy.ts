import { once } from "node:events";
import http, {
  type Agent,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Provider } from "../config/schema.ts";
import { messageOf } from "../host/errors.ts";
import { proxyAgentFor } from "../host/outbound.ts";
import { isRecord, parseJson } from "../text/json.ts";
import { REDACTED } from "../text/redactor.ts";
import { AnswerReader, errorIn } from "./answer-reader.ts";
import { APIS, type Route } from "./apis.ts";
import { type Budget, LimitReached } from "./budget.ts";
import { screen, Unservable } from "./screening.ts";

/** A model and its provider, with the real key. It stays outside the sandbox. */
export type Upstream = { name: string; provider: Provider; key?: string };

const REQUEST_HEADERS = /^(accept|user-agent|anthropic-(version|beta)|openai-beta)$/;
const RESPONSE_HEADERS = /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id)$/;
const MAX_REQUEST_MB = 32;
/** Of all the requests that one run has under way, since each is held whole. */
const MAX_HELD_MB = 2 * MAX_REQUEST_MB;
const MB = 1024 * 1024;
/** Tokens charged for an answer that was never seen, to a request that set no limit. */
const USUAL_OUTPUT = 4096;
const HALFWAY = "The answer stopped halfway.";

type Exchange = {
  request: IncomingMessage;
  response: ServerResponse;
  route: Route;
  url: URL;
  signal: AbortSignal;
};

/** One run's way to its model. */
export class ModelProxy {
  /** What went wrong with the latest request for an answer. A harness can miss that, and claim success. */
  lastFailure?: string;
  readonly #upstream: Upstream;
  readonly #budget: Budget;
  readonly #agent?: Agent;
  #held = 0;

  constructor(upstream: Upstream, budget: Budget) {
    this.#upstream = upstream;
    this.#budget = budget;
    this.#agent = proxyAgentFor(upstream.provider.base_url);
  }

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { api, base_url } = this.#upstream.provider;
    const { routes, basePath } = APIS[api];
    const [path = "", query] = (request.url ?? "").split("?");
    const route = request.method === "POST" && routes.get(path);
    if (!route)
      return refuse(response, 404, `The gateway serves only POST ${[...routes.keys()].join(", ")}.`);

    const url = new URL(base_url);
    url.pathname = url.pathname.replace(/\/+$/, "") + path.slice(basePath.length);
    if (query === "beta=true") url.search ||= query;
    const abandoned = new AbortController();
    response.on("close", () => response.writableFinished || abandoned.abort());

    const report = (failure: string | undefined) => {
      if (!route.isFree) this.lastFailure = failure;
    };
    try {
      report(await this.#exchange({ request, response, route, url, signal: abandoned.signal }));
    } catch (error) {
      const isOurs = error instanceof Unservable || error instanceof LimitReached;
      if (abandoned.signal.aborted) return;
      report(isOurs ? error.message : `The provider cannot be reached: ${messageOf(error)}`);
      if (isOurs) refuse(response, 400, error.message);
      else refuse(response, 502, "The gateway cannot reach the model's provider.");
    }
  }

  /** Returns the provider's error, if it gave one. */
  async #exchange(exchange: Exchange): Promise<string | undefined> {
    const { request, route, signal } = exchange;
    using received = await this.#receive(request);
    const asked = screen(received.json, route, this.#upstream.name);
    const body = JSON.stringify(asked);

    const output = Number(asked.max_tokens ?? asked.max_completion_tokens ?? asked.max_output_tokens) || 0;
    const settle = await this.#budget.admit({ input: body.length, output }, signal);
    const reader = new AnswerReader();
    let isCharged = false;
    try {
      const answer = await this.#send(body, exchange);
      isCharged = (answer.statusCode ?? 502) < 300;
      return await (isCharged ? passAnswer(answer, reader, exchange) : this.#passRefusal(answer, exchange));
    } catch (error) {
      // The provider goes on working for a harness that has stopped waiting.
      isCharged ||= signal.aborted;
      throw error;
    } finally {
      const unseen = asked.stream ? 0 : output || USUAL_OUTPUT;
      await settle(isCharged && !route.isFree ? reader.tokens(body.length, unseen) : undefined);
    }
  }

  async #receive(request: IncomingMessage) {
    const chunks: Buffer[] = [];
    let size = 0;
    const release = () => {
      this.#held -= size;
    };
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        size += chunk.length;
        this.#held += chunk.length;
        if (size > MAX_REQUEST_MB * MB || this.#held > MAX_HELD_MB * MB)
          throw new Unservable(
            `The request is past the limit of ${MAX_REQUEST_MB} MB, or of ${MAX_HELD_MB} MB at once.`,
          );
        chunks.push(chunk);
      }
      const json = parseJson(Buffer.concat(chunks).toString());
      if (!isRecord(json)) throw new Unservable("The request is not a JSON object.");
      return { json, [Symbol.dispose]: release };
    } catch (error) {
      release();
      request.resume();
      throw error;
    }
  }

  async #send(body: string, { request, route, url, signal }: Exchange): Promise<IncomingMessage> {
    const { key } = this.#upstream;
    const headers = {
      ...pick(request.headers, REQUEST_HEADERS),
      ...(key && route.keyHeader(key)),
      "content-type": "application/json",
    };
    const outgoing = (url.protocol === "https:" ? https : http).request(url, {
      method: "POST",
      headers,
      signal,
      agent: this.#agent,
    });
    // Once there is an answer, a broken connection shows there.
    outgoing.on("error", () => {});
    return (await once(outgoing.end(body), "response"))[0];
  }

  async #passRefusal(answer: IncomingMessage, { response }: Exchange): Promise<string> {
    const { key } = this.#upstream;
    const { statusCode = 502, headers } = answer;
    // Some providers quote the key that they refused.
    const body = await text(answer).then((said) => (key ? said.replaceAll(key, REDACTED) : said));
    response.writeHead(statusCode, pick(headers, RESPONSE_HEADERS)).end(body);
    return `HTTP ${statusCode}: ${errorIn(body) ?? body}`;
  }
}

async function passAnswer(
  answer: IncomingMessage,
  reader: AnswerReader,
  { response, signal }: Exchange,
): Promise<string | undefined> {
  const headers = pick(answer.headers, RESPONSE_HEADERS);
  if (!headers["content-type"]?.startsWith("text/event-stream")) {
    const body = await text(answer);
    reader.readBody(body);
    response.writeHead(200, headers).end(body);
    return reader.error;
  }

  let isAbandoned = false;
  response.writeHead(200, headers).flushHeaders();
  answer.on("error", () => {
    isAbandoned = signal.aborted;
  });
  // Events that arrive together are read as one chunk, and leave in one write.
  async function* watched() {
    for await (const chunk of answer) {
      reader.feed(chunk);
      yield chunk;
    }
  }
  await pipeline(watched, response).catch(() => {
    isAbandoned ||= answer.errored === null;
  });
  return reader.error ?? (reader.isWhole || isAbandoned ? undefined : HALFWAY);
}

/** In a shape that both APIs' SDKs show to their user. */
export function refuse(response: ServerResponse, status: number, message: string): void {
  const body = { type: "error", error: { type: "gateway_error", message } };
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function pick(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

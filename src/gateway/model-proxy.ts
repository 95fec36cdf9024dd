// Forwards a harness's model requests to the provider: it filters each one, adds the API key, and charges the budget.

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
import { APIS, type Route } from "./apis.ts";
import { type Budget, LimitReached } from "./budget.ts";
import { filterRequest, RejectedRequest } from "./request-filter.ts";
import { errorIn, ResponseReader } from "./response-reader.ts";

/** A model, its provider and the real API key. None of this enters the sandbox. */
export type Upstream = { name: string; provider: Provider; key?: string };

const FORWARDED_REQUEST_HEADERS = /^(accept|user-agent|anthropic-(version|beta)|openai-beta)$/;
const FORWARDED_RESPONSE_HEADERS = /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id)$/;
const MAX_REQUEST_MB = 32;
/** The limit for all of a run's concurrent requests together, since each is buffered in memory. */
const MAX_BUFFERED_MB = 2 * MAX_REQUEST_MB;
const MB = 1024 * 1024;
/** The output tokens charged for an abandoned response, when its request set no maximum. */
const DEFAULT_OUTPUT_TOKENS = 4096;
const TRUNCATED = "The answer stopped halfway.";

type Exchange = {
  request: IncomingMessage;
  response: ServerResponse;
  route: Route;
  url: URL;
  signal: AbortSignal;
};

/** One run's proxy to its model. */
export class ModelProxy {
  /** The error of the latest billed request, if it failed. Some harnesses ignore such an error and report success. */
  lastFailure?: string;
  readonly #upstream: Upstream;
  readonly #budget: Budget;
  readonly #agent?: Agent;
  #bufferedBytes = 0;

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
      return sendError(response, 404, `The gateway serves only POST ${[...routes.keys()].join(", ")}.`);

    const url = new URL(base_url);
    url.pathname = url.pathname.replace(/\/+$/, "") + path.slice(basePath.length);
    if (query === "beta=true") url.search ||= query;
    const abandoned = new AbortController();
    response.on("close", () => response.writableFinished || abandoned.abort());

    const recordFailure = (failure: string | undefined) => {
      if (!route.isFree) this.lastFailure = failure;
    };
    try {
      recordFailure(await this.#forward({ request, response, route, url, signal: abandoned.signal }));
    } catch (error) {
      const isRejectedByGateway = error instanceof RejectedRequest || error instanceof LimitReached;
      if (abandoned.signal.aborted) return;
      recordFailure(
        isRejectedByGateway ? error.message : `The provider cannot be reached: ${messageOf(error)}`,
      );
      if (isRejectedByGateway) sendError(response, 400, error.message);
      else sendError(response, 502, "The gateway cannot reach the model's provider.");
    }
  }

  /** Forwards one request and its response. Returns the provider's error message, if there is one. */
  async #forward(exchange: Exchange): Promise<string | undefined> {
    const { request, route, signal } = exchange;
    using received = await this.#readRequest(request);
    const filtered = filterRequest(received.json, route, this.#upstream.name);
    const body = JSON.stringify(filtered);

    const output =
      Number(filtered.max_tokens ?? filtered.max_completion_tokens ?? filtered.max_output_tokens) || 0;
    const settle = await this.#budget.admit({ input: body.length, output }, signal);
    const reader = new ResponseReader();
    let isCharged = false;
    try {
      const upstreamResponse = await this.#send(body, exchange);
      isCharged = (upstreamResponse.statusCode ?? 502) < 300;
      return await (isCharged
        ? forwardResponse(upstreamResponse, reader, exchange)
        : this.#forwardError(upstreamResponse, exchange));
    } catch (error) {
      // The provider still bills a request that the harness has abandoned.
      isCharged ||= signal.aborted;
      throw error;
    } finally {
      const minOutputIfCut = filtered.stream ? 0 : output || DEFAULT_OUTPUT_TOKENS;
      await settle(isCharged && !route.isFree ? reader.tokens(body.length, minOutputIfCut) : undefined);
    }
  }

  async #readRequest(request: IncomingMessage) {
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

  async #send(body: string, { request, route, url, signal }: Exchange): Promise<IncomingMessage> {
    const { key } = this.#upstream;
    const headers = {
      ...pick(request.headers, FORWARDED_REQUEST_HEADERS),
      ...(key && route.keyHeader(key)),
      "content-type": "application/json",
    };
    const outgoing = (url.protocol === "https:" ? https : http).request(url, {
      method: "POST",
      headers,
      signal,
      agent: this.#agent,
    });
    // After the response has started, a broken connection is reported on the response stream.
    outgoing.on("error", () => {});
    return (await once(outgoing.end(body), "response"))[0];
  }

  async #forwardError(upstreamResponse: IncomingMessage, { response }: Exchange): Promise<string> {
    const { key } = this.#upstream;
    const { statusCode = 502, headers } = upstreamResponse;
    // Some providers echo the rejected API key in their error.
    const body = await text(upstreamResponse).then((raw) => (key ? raw.replaceAll(key, REDACTED) : raw));
    response.writeHead(statusCode, pick(headers, FORWARDED_RESPONSE_HEADERS)).end(body);
    return `HTTP ${statusCode}: ${errorIn(body) ?? body}`;
  }
}

/** Forwards a successful response, streamed or not. Returns any error that the provider reported inside it. */
async function forwardResponse(
  upstreamResponse: IncomingMessage,
  reader: ResponseReader,
  { response, signal }: Exchange,
): Promise<string | undefined> {
  const headers = pick(upstreamResponse.headers, FORWARDED_RESPONSE_HEADERS);
  if (!headers["content-type"]?.startsWith("text/event-stream")) {
    const body = await text(upstreamResponse);
    reader.readBody(body);
    response.writeHead(200, headers).end(body);
    return reader.error;
  }

  let isAbandoned = false;
  response.writeHead(200, headers).flushHeaders();
  upstreamResponse.on("error", () => {
    isAbandoned = signal.aborted;
  });
  // Forwarding whole chunks, not single events, keeps the number of writes low.
  async function* observed() {
    for await (const chunk of upstreamResponse) {
      reader.feed(chunk);
      yield chunk;
    }
  }
  await pipeline(observed, response).catch(() => {
    isAbandoned ||= upstreamResponse.errored === null;
  });
  return reader.error ?? (reader.isComplete || isAbandoned ? undefined : TRUNCATED);
}

/** Sends an error in a shape that both Anthropic's and OpenAI's SDKs show to their user. */
export function sendError(response: ServerResponse, status: number, message: string): void {
  const body = { type: "error", error: { type: "gateway_error", message } };
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function pick(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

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
import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "../config/config.ts";
import type { Timings } from "../config/timings.ts";
import { messageOf } from "../host/errors.ts";
import { proxyAgentFor } from "../host/outbound.ts";
import { REDACTED } from "../text/redactor.ts";
import { APIS, type Route } from "./apis.ts";
import { type Budget, LimitReached, NO_USAGE } from "./budget.ts";
import { Charges } from "./charges.ts";
import { isOutage, type Refusal, waitAfter } from "./outage.ts";
import type { Charge, ModelFacts } from "./prices.ts";
import { RequestBodies } from "./request-bodies.ts";
import { filterRequest, RejectedRequest } from "./request-filter.ts";
import { errorIn, ResponseReader } from "./response-reader.ts";

/** A model, its provider and the real API key. The key and the provider's address never enter the sandbox. */
export type Upstream = Model & ModelFacts & { key?: string };

export type WaitOptions = {
  /** The end of the run's time. No outage is waited out beyond it. */
  clock: { deadline: number };
  timings: Pick<Timings, "modelRetryMs" | "modelIdleMs">;
  /** Called when a request starts to wait for the provider. */
  onOutage?(status: number): void;
};

/** Those that change what a provider does, or which cache it uses. None names an account, a project or a device. */
const FORWARDED_REQUEST_HEADERS =
  /^(accept|user-agent|anthropic-(version|beta)|openai-beta|session[-_]id|x-codex-(beta-features|turn-state|exclude.*)|x-openai-internal-codex-responses-lite)$/;
const FORWARDED_RESPONSE_HEADERS =
  /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|x-codex-turn-state)$/;
/** The output tokens charged for an abandoned response, when its request set no maximum. */
const DEFAULT_OUTPUT_TOKENS = 4096;
const TRUNCATED = "The answer stopped halfway.";

type ModelFailure = {
  message: string;
  /** The error is the provider's own, and may be temporary. */
  isOutage?: boolean;
  /** The request never reached the provider. */
  isRejectedByGateway?: boolean;
};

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
  lastFailure?: ModelFailure;
  /** Set when the harness has given up on a provider that had long been silent, and nothing has been answered since. */
  lastStall?: string;
  /** Whether the model's latest answer called a tool. What the harness is told then costs no request of its own. */
  isBetweenSteps = false;
  /** Called with each request that the model has answered. */
  onAnswered?: (request: string) => void;
  readonly #upstream: Upstream;
  readonly #budget: Budget;
  readonly #waitOptions: WaitOptions;
  readonly #agent?: Agent;
  readonly #bodies = new RequestBodies();
  readonly #charges = new Charges();

  constructor(upstream: Upstream, budget: Budget, waitOptions: WaitOptions) {
    this.#upstream = upstream;
    this.#budget = budget;
    this.#waitOptions = waitOptions;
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

    const recordFailure = (failure: ModelFailure | undefined) => {
      if (!route.isFree) this.lastFailure = failure;
    };
    try {
      recordFailure(await this.#forward({ request, response, route, url, signal: abandoned.signal }));
    } catch (error) {
      const isRejectedByGateway = error instanceof RejectedRequest || error instanceof LimitReached;
      if (abandoned.signal.aborted) return;
      recordFailure(
        isRejectedByGateway
          ? { message: error.message, isRejectedByGateway }
          : { message: `The provider cannot be reached: ${messageOf(error)}`, isOutage: true },
      );
      if (isRejectedByGateway) sendError(response, 400, error.message);
      else sendError(response, 502, "The gateway cannot reach the model's provider.");
    }
  }

  /** Forwards one request and its response. Returns the provider's error, if there is one. */
  async #forward(exchange: Exchange): Promise<ModelFailure | undefined> {
    const { request, response, route, signal } = exchange;
    using received = await this.#bodies.read(request);
    const filtered = filterRequest(received.json, route, this.#upstream);
    const body = JSON.stringify(filtered);
    const output =
      Number(filtered.max_tokens ?? filtered.max_completion_tokens ?? filtered.max_output_tokens) || 0;
    const limits = { output, minOutputIfCut: filtered.stream ? 0 : output || DEFAULT_OUTPUT_TOKENS };

    for (let tries = 1; ; tries += 1) {
      const result = await this.#tryOnce(body, limits, exchange);
      if (!result || !("status" in result)) return result;

      const failure = {
        message: `HTTP ${result.status}: ${errorIn(result.body) ?? result.body}`,
        isOutage: isOutage(result) || result.status >= 500,
      };
      const waitMs = waitAfter(result, tries, this.#waitOptions.timings.modelRetryMs);
      if (!isOutage(result) || Date.now() + waitMs > this.#waitOptions.clock.deadline) {
        response.writeHead(result.status, pick(result.headers, FORWARDED_RESPONSE_HEADERS)).end(result.body);
        return failure;
      }
      // If the run's time ends during the wait, this is why.
      if (!route.isFree) this.lastFailure = failure;
      if (tries === 1) this.#waitOptions.onOutage?.(result.status);
      await sleep(waitMs, undefined, { signal });
    }
  }

  /** Sends a request, and charges it. A response is forwarded, but a refusal is only returned. */
  async #tryOnce(
    body: string,
    { output, minOutputIfCut }: { output: number; minOutputIfCut: number },
    exchange: Exchange,
  ): Promise<Refusal | ModelFailure | undefined> {
    const { route, signal } = exchange;
    const settle = await this.#budget.admit({ input: body.length, output }, signal);
    const reader = new ResponseReader();
    if (!route.isFree) this.isBetweenSteps = false;
    let isAccepted = false;
    let refusalCharge: Charge | undefined;
    try {
      const upstreamResponse = await this.#send(body, exchange);
      isAccepted = (upstreamResponse.statusCode ?? 502) < 300;
      if (!isAccepted) {
        const refusal = await this.#readRefusal(upstreamResponse);
        // A request that is itself at fault counts, or a harness could repeat it without end.
        if (refusal.status < 500 && !isOutage(refusal)) refusalCharge = NO_USAGE;
        return refusal;
      }
      const failure = await forwardResponse(upstreamResponse, reader, exchange);
      if (!failure && !route.isFree) this.onAnswered?.(body);
      return failure;
    } catch (error) {
      // The provider still bills a request that the harness has abandoned.
      isAccepted ||= signal.aborted;
      throw error;
    } finally {
      if (!route.isFree) this.#noteEnd(reader, signal);
      const sent = { body, minOutputIfCut, isAbandoned: signal.aborted && !reader.wasCutByProvider };
      await settle(!isAccepted ? refusalCharge : route.isFree ? NO_USAGE : this.#charges.of(reader, sent));
    }
  }

  #noteEnd({ isComplete, hasToolCall, heardAt }: ResponseReader, signal: AbortSignal): void {
    const silentMs = Date.now() - heardAt;
    this.isBetweenSteps = isComplete && hasToolCall;
    if (isComplete) this.lastStall = undefined;
    // A harness gives up on a silent provider sooner than the gateway does.
    else if (signal.aborted && silentMs > this.#waitOptions.timings.modelIdleMs / 5)
      this.lastStall = `It sent nothing for ${Math.round(silentMs / 1000)} s.`;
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
    let incoming: IncomingMessage | undefined;
    const { modelIdleMs } = this.#waitOptions.timings;
    outgoing.setTimeout(modelIdleMs, () =>
      (incoming ?? outgoing).destroy(new Stalled(`It sent nothing for ${modelIdleMs / 1000} s.`)),
    );
    const [response] = await once(outgoing.end(body), "response");
    incoming = response;
    return response;
  }

  async #readRefusal(upstreamResponse: IncomingMessage): Promise<Refusal> {
    const { key } = this.#upstream;
    const { statusCode: status = 502, headers } = upstreamResponse;
    // Some providers echo the rejected API key in their error.
    const body = await text(upstreamResponse).then((raw) => (key ? raw.replaceAll(key, REDACTED) : raw));
    return { status, headers, body };
  }
}

class Stalled extends Error {}

/** Forwards a successful response, streamed or not. Returns any error that the provider reported inside it. */
async function forwardResponse(
  upstreamResponse: IncomingMessage,
  reader: ResponseReader,
  { response, signal }: Exchange,
): Promise<ModelFailure | undefined> {
  const headers = pick(upstreamResponse.headers, FORWARDED_RESPONSE_HEADERS);
  const reportedFailure = () =>
    reader.error === undefined ? undefined : { message: reader.error, isOutage: reader.isOutage };
  if (!headers["content-type"]?.startsWith("text/event-stream")) {
    const body = await text(upstreamResponse);
    reader.readBody(body);
    response.writeHead(200, headers).end(body);
    return reportedFailure();
  }

  response.writeHead(200, headers).flushHeaders();
  upstreamResponse.on("error", () => {
    reader.wasCutByProvider = !signal.aborted;
  });
  // Forwarding whole chunks, not single events, keeps the number of writes low.
  async function* observed() {
    for await (const chunk of upstreamResponse) {
      reader.feed(chunk);
      yield chunk;
    }
    reader.wasCutByProvider = !reader.isComplete;
  }
  await pipeline(observed, response).catch(() => {});

  if (reader.error !== undefined || reader.isComplete || !reader.wasCutByProvider) return reportedFailure();
  const { errored } = upstreamResponse;
  return {
    message: errored instanceof Stalled ? `${TRUNCATED} ${errored.message}` : TRUNCATED,
    isOutage: true,
  };
}

/** Sends an error in a shape that both Anthropic's and OpenAI's SDKs show to their user. */
export function sendError(response: ServerResponse, status: number, message: string): void {
  const body = { type: "error", error: { type: "gateway_error", message } };
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function pick(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

// Forwards a harness's model requests to the provider: it filters each one, adds the credentials, and charges the budget.

import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Timings } from "../config/timings.ts";
import { messageOf } from "../host/errors.ts";
import { APIS, type Route } from "./apis.ts";
import { type Budget, LimitReached, NO_USAGE } from "./budget.ts";
import { Charges } from "./charges.ts";
import type { HeaderValues, KeyedModel, ProviderRequest } from "./endpoint.ts";
import { annotateUsage, inModelSpan } from "./model-span.ts";
import { isOutage, isQuotaSpent, type Refusal, waitAfter } from "./outage.ts";
import type { Charge, ModelFacts } from "./prices.ts";
import { NoCredentials, ProviderClient, Stalled } from "./provider-client.ts";
import { RequestBodies } from "./request-bodies.ts";
import { filterRequest, RejectedRequest } from "./request-filter.ts";
import { errorIn, ResponseReader } from "./response-reader.ts";

/** A model, its provider and the real API key. The key and the provider's address never enter the sandbox. */
export type Upstream = KeyedModel & ModelFacts;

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
/** By default, one every 15 s. */
const KEEP_ALIVES_PER_IDLE_TIME = 40;
const TRUNCATED = "The answer stopped halfway.";
const QUOTA_SPENT =
  "The run was stopped, since the account at the model's provider has used up its credit or quota. Its operator can add to that, or wait until it resets.";

type ModelFailure = {
  message: string;
  /** The error is the provider's own, and may be temporary. */
  isOutage?: boolean;
  /** The account's credit or quota is used up. */
  isQuotaSpent?: boolean;
  /** The provider does not accept the key, or does not know the model. */
  isDenied?: boolean;
  /** The request never reached the provider. */
  isRejectedByGateway?: boolean;
};

type Exchange = {
  request: IncomingMessage;
  response: ServerResponse;
  route: Route;
  path: string;
  isBeta: boolean;
  signal: AbortSignal;
};

/** `minOutputIfCut` is charged for a response that is cut off. */
type Prepared = { encoded: ProviderRequest; output: number; minOutputIfCut: number };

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
  readonly #client: ProviderClient;
  readonly #bodies = new RequestBodies();
  readonly #charges = new Charges();
  #hasHadCredentials = false;
  #spentQuota?: string;

  constructor(upstream: Upstream, budget: Budget, waitOptions: WaitOptions) {
    this.#upstream = upstream;
    this.#budget = budget;
    this.#waitOptions = waitOptions;
    this.#client = new ProviderClient(upstream, waitOptions.timings.modelIdleMs);
  }

  /** Why the provider has failed the latest request, unless that request was itself at fault. */
  get trouble(): string | undefined {
    const { message, isOutage, isDenied } = this.lastFailure ?? {};
    return this.#spentQuota ?? (isOutage || isDenied ? message : this.lastStall);
  }

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { routes } = APIS[this.#upstream.provider.api];
    const [path = "", query] = (request.url ?? "").split("?");
    const route = request.method === "POST" && routes.get(path);
    if (!route)
      return sendError(response, 404, `The gateway serves only POST ${[...routes.keys()].join(", ")}.`);

    const abandoned = new AbortController();
    response.on("close", () => response.writableFinished || abandoned.abort());

    const recordFailure = (failure: ModelFailure | undefined) => {
      if (!route.isFree) this.lastFailure = failure;
      if (!failure?.isQuotaSpent) return;
      this.#spentQuota = failure.message;
      // A harness would go on trying for minutes.
      this.#budget.stop(new LimitReached(QUOTA_SPENT, failure.message));
    };
    const exchange = {
      request,
      response,
      route,
      path,
      isBeta: query === "beta=true",
      signal: abandoned.signal,
    };
    try {
      const forward = () => this.#forward(exchange);
      recordFailure(await (route.isFree ? forward() : inModelSpan(this.#upstream, forward)));
    } catch (error) {
      const isRejectedByGateway = error instanceof RejectedRequest || error instanceof LimitReached;
      if (abandoned.signal.aborted) return;
      // Credentials that fail to be renewed may come back. Those that were never there will not.
      if (error instanceof NoCredentials && !this.#hasHadCredentials)
        this.#budget.stop(new LimitReached(error.message));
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
    const { request, response, route, path, isBeta, signal } = exchange;
    using received = await this.#bodies.read(request);
    const filtered = filterRequest(received.json, route, this.#upstream);
    const headers = pick(request.headers, FORWARDED_REQUEST_HEADERS);
    const output =
      Number(filtered.max_tokens ?? filtered.max_completion_tokens ?? filtered.max_output_tokens) || 0;
    const prepared = {
      encoded: await this.#client.encode({ path, isBeta, headers, body: filtered }),
      output,
      minOutputIfCut: filtered.stream ? 0 : output || DEFAULT_OUTPUT_TOKENS,
    };

    for (let tries = 1; ; tries += 1) {
      const result = await this.#tryOnce(prepared, exchange);
      if (!result || !("status" in result)) return result;

      const message = errorIn(result.body) ?? result.body;
      const failure = {
        message: `HTTP ${result.status}: ${message}`,
        isQuotaSpent: isQuotaSpent(result, message),
        isOutage: isOutage(result) || result.status >= 500,
        isDenied: [401, 403, 404].includes(result.status),
      };
      const waitMs = waitAfter(result, tries, this.#waitOptions.timings.modelRetryMs);
      const isWorthWaiting = isOutage(result) && !failure.isQuotaSpent;
      if (!isWorthWaiting || Date.now() + waitMs > this.#waitOptions.clock.deadline) {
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
    { encoded, output, minOutputIfCut }: Prepared,
    exchange: Exchange,
  ): Promise<Refusal | ModelFailure | undefined> {
    const { route, signal } = exchange;
    const { body } = encoded;
    const settle = await this.#budget.admit({ input: body.length, output }, signal);
    const reader = new ResponseReader();
    if (!route.isFree) this.isBetweenSteps = false;
    let isSent = false;
    let isAccepted = false;
    let refusalCharge: Charge | undefined;
    try {
      const credentials = await this.#client.authorize(encoded, route);
      this.#hasHadCredentials = true;
      signal.throwIfAborted();
      isSent = true;
      const answer = await this.#client.send(encoded, credentials, signal);
      if ("status" in answer) {
        // A request that is itself at fault counts, or a harness could repeat it without end.
        if (answer.status < 500 && !isOutage(answer)) refusalCharge = NO_USAGE;
        return answer;
      }
      isAccepted = true;
      const keepAliveMs = this.#waitOptions.timings.modelIdleMs / KEEP_ALIVES_PER_IDLE_TIME;
      const failure = await forwardResponse(answer.accepted, { ...encoded, keepAliveMs }, reader, exchange);
      if (!failure && !route.isFree) this.onAnswered?.(body);
      return failure;
    } catch (error) {
      // The provider still bills a request that the harness has abandoned.
      isAccepted ||= isSent && signal.aborted;
      throw error;
    } finally {
      if (!route.isFree) this.#noteEnd(reader, signal);
      const sent = { body, minOutputIfCut, isAbandoned: signal.aborted && !reader.wasCutByProvider };
      const charge = !isAccepted ? refusalCharge : route.isFree ? NO_USAGE : this.#charges.of(reader, sent);
      if (charge && !route.isFree) annotateUsage(charge);
      await settle(charge);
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
}

/** Forwards a successful response, streamed or not. Returns any error that the provider reported inside it. */
async function forwardResponse(
  upstreamResponse: IncomingMessage,
  { decode, keepAliveMs }: ProviderRequest & { keepAliveMs: number },
  reader: ResponseReader,
  { response, signal }: Exchange,
): Promise<ModelFailure | undefined> {
  const headers = pick(upstreamResponse.headers, FORWARDED_RESPONSE_HEADERS);
  const reportedFailure = () =>
    reader.error === undefined
      ? undefined
      : { message: reader.error, isOutage: reader.isOutage, isQuotaSpent: reader.isQuotaSpent };
  if (decode?.events) headers["content-type"] = "text/event-stream";
  if (!headers["content-type"]?.startsWith("text/event-stream")) {
    const raw = await text(upstreamResponse);
    const body = decode?.body?.(raw) ?? raw;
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
    try {
      for await (const chunk of decode?.events?.(upstreamResponse) ?? upstreamResponse) {
        reader.feed(chunk);
        yield chunk;
      }
    } catch (error) {
      // A frame can be damaged or cut short on a connection that is sound.
      reader.wasCutByProvider ||= !signal.aborted;
      throw error;
    }
    reader.wasCutByProvider = !reader.isComplete;
  }
  // Bedrock sends no pings while a model thinks, and a harness gives up on a silent stream. A decoded stream comes in
  // whole events, so a comment fits in at any time.
  const keepAlive =
    decode?.events && setInterval(() => response.writableEnded || response.write(":\n\n"), keepAliveMs);
  await pipeline(observed, response).catch(() => {});
  clearInterval(keepAlive);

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

function pick(headers: IncomingHttpHeaders, names: RegExp): HeaderValues {
  const picked = Object.entries(headers).filter(([name]) => names.test(name));
  return Object.fromEntries(picked.map(([name, value]) => [name, String(value)]));
}

import { once } from "node:events";
import http, { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Provider } from "../../config/schema.ts";
import { messageOf } from "../../host/errors.ts";
import { APIS } from "./apis.ts";
import { errorIn, watchEvents } from "./provider-errors.ts";

/** A model's provider, with the real key. It stays outside the sandbox. */
export type Upstream = { provider: Provider; key?: string };

export type Gateway = {
  server: http.Server;
  /** What went wrong with the latest request for an answer. A harness can miss that, and claim success. */
  lastFailure(): string | undefined;
};

const REQUEST_HEADERS =
  /^(accept|content-(type|length|encoding)|user-agent|anthropic-(version|beta)|openai-beta)$/;
const RESPONSE_HEADERS = /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id)$/;
const MAX_CONNECTIONS = 64;

/** One run's way to its model. The caller makes the server listen, and closes it. */
export function createGateway({ provider, key }: Upstream): Gateway {
  const api = APIS[provider.api];
  let lastFailure: string | undefined;

  const server = http.createServer(async (request, response) => {
    const { pathname, search } = URL.parse(request.url ?? "", "http://gateway") ?? {
      pathname: "",
      search: "",
    };
    const routes = [...api.answers, ...api.extras];
    if (request.method !== "POST" || !routes.includes(pathname)) {
      return refuse(response, 404, `The gateway serves only POST ${routes.join(", ")}.`);
    }

    const url = new URL(provider.base_url);
    url.pathname = url.pathname.replace(/\/+$/, "") + pathname.slice(api.basePath.length);
    url.search ||= search;
    const report = (failure: string | undefined) => {
      if (api.answers.includes(pathname)) lastFailure = failure;
    };
    await forward({ request, response, url, report });
  });
  server.maxConnections = MAX_CONNECTIONS;
  return { server, lastFailure: () => lastFailure };

  async function forward({ request, response, url, report }: Exchange): Promise<void> {
    const headers = { ...pick(request.headers, REQUEST_HEADERS), ...(key && api.keyHeader(key)) };
    const abandoned = new AbortController();
    response.on("close", () => abandoned.abort());
    const fail = (message: string) => {
      if (!abandoned.signal.aborted) report(message);
    };

    try {
      const outgoing = (url.protocol === "https:" ? https : http).request(url, {
        method: "POST",
        headers,
        signal: abandoned.signal,
      });
      // Once there is an answer, a broken connection shows there.
      outgoing.on("error", () => {});
      const [answer]: IncomingMessage[] = await once(request.pipe(outgoing), "response");
      if (!answer) return;
      const status = answer.statusCode ?? 502;
      const answerHeaders = pick(answer.headers, RESPONSE_HEADERS);

      if (status >= 300) {
        // Some providers quote the key that they refused.
        const body = hideKey(await text(answer));
        fail(`HTTP ${status}: ${errorIn(body) ?? body}`);
        return void response.writeHead(status, answerHeaders).end(body);
      }

      report(undefined);
      answer.on("error", () => fail("The answer stopped halfway."));
      const isStream = answer.headers["content-type"]?.startsWith("text/event-stream");
      response.writeHead(status, answerHeaders).flushHeaders();
      await pipeline(answer, isStream ? watchEvents(fail) : new PassThrough(), response);
    } catch (error) {
      if (response.headersSent) return void response.destroy();
      fail(`The provider cannot be reached: ${messageOf(error)}`);
      refuse(response, 502, "The gateway cannot reach the model's provider.");
    }
  }

  function hideKey(body: string): string {
    return key ? body.replaceAll(key, "[redacted]") : body;
  }
}

type Exchange = {
  request: IncomingMessage;
  response: ServerResponse;
  url: URL;
  report(failure: string | undefined): void;
};

/** In a shape that both APIs' SDKs show to their user. */
function refuse(response: ServerResponse, status: number, message: string): void {
  const body = { type: "error", error: { type: "gateway_error", message } };
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function pick(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

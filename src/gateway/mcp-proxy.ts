// Passes a harness's calls to remote MCP servers, over Streamable HTTP. It adds the token, and lets through only the
// tools that the operator lists. A server can ask nothing of the harness: only the answer to a request comes back.

import type { IncomingMessage, ServerResponse } from "node:http";
import { messageOf } from "../host/errors.ts";
import { mask } from "./masking.ts";
import {
  ERROR_CODES,
  errorAnswer,
  forHarness,
  forServer,
  type McpAnswer,
  type McpRequest,
  requestShape,
} from "./mcp-messages.ts";
import type { McpServer } from "./mcp-servers.ts";
import { exchange } from "./mcp-transport.ts";
import { RequestBodies } from "./request-bodies.ts";

export const MCP_PATH = "/mcp/";

const METHODS =
  /^(initialize|server\/discover|ping|tools\/(list|call)|notifications\/(initialized|cancelled))$/;
const MAX_REQUESTS = 1000;
const TIMEOUT_MS = 5 * 60_000;
const SILENCE_MS = 5000;

/** Awaited before a tool is called. If it fails, the tool is not. */
export type OnToolCall = (server: McpServer) => Promise<void>;

/** One run's proxy to its remote MCP servers. */
export class McpProxy {
  /** Why each server that has failed did so, by its name. */
  readonly failures = new Map<string, string>();
  readonly #servers: McpServer[];
  readonly #onToolCall?: OnToolCall;
  readonly #bodies = new RequestBodies();
  #requests = 0;

  constructor(servers: McpServer[], onToolCall?: OnToolCall) {
    this.#servers = servers;
    this.#onToolCall = onToolCall;
  }

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const server = this.#servers.find(({ name }) => request.url === MCP_PATH + name);
    // 405 is how the protocol says that there is no stream of the server's own.
    if (!server || request.method !== "POST") return void response.writeHead(server ? 405 : 404).end();

    using body = await this.#bodies.read(request).catch(() => undefined);
    const message = requestShape.safeParse(body?.json).data;
    if (!message) return void response.writeHead(400).end("Expected one JSON-RPC request.\n");

    const startedAt = Date.now();
    const abandoned = new AbortController();
    response.once("close", () => abandoned.abort());
    const refusal = this.#refusalOf(message, server);
    const answer = refusal
      ? errorAnswer(message, ERROR_CODES.notAllowed, refusal)
      : await this.#forward(message, server, { request, response }, abandoned.signal).catch((error) => {
          const why = hide(messageOf(error.cause ?? error), server);
          // A harness that ends cuts its calls short, but one that waited this long has given up.
          const waitedMs = Date.now() - startedAt;
          if (!abandoned.signal.aborted) this.failures.set(server.name, why);
          else if (waitedMs > SILENCE_MS)
            this.failures.set(server.name, `It gave no answer in ${Math.round(waitedMs / 1000)} s.`);
          return errorAnswer(message, ERROR_CODES.failed, `The MCP server ${server.name} failed: ${why}`);
        });

    if (!answer || message.id === undefined) return void response.writeHead(202).end();
    response.setHeader("content-type", "application/json");
    response.end(hide(JSON.stringify({ jsonrpc: "2.0", ...answer }), server));
  }

  #refusalOf({ method, params }: McpRequest, { tools }: McpServer): string | undefined {
    this.#requests += 1;
    if (this.#requests > MAX_REQUESTS) return `A run may send MCP servers at most ${MAX_REQUESTS} requests.`;
    if (!METHODS.test(method)) return "Only this server's tools can be used.";
    const isListed = tools.includes(params?.name ?? "");
    return method === "tools/call" && !isListed ? `The only tools are ${tools.join(", ")}.` : undefined;
  }

  async #forward(
    message: McpRequest,
    server: McpServer,
    { request, response }: { request: IncomingMessage; response: ServerResponse },
    signal: AbortSignal,
  ): Promise<McpAnswer | undefined> {
    if (message.method === "tools/call") await this.#onToolCall?.(server);
    const limited = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const { status, sessionId, answer } = await exchange(
      server,
      forServer(message),
      request.headers,
      limited,
    );

    if (sessionId) response.setHeader("mcp-session-id", hide(sessionId, server));
    const isDown = status >= 500 || status === 401 || status === 403;
    if (isDown) throw new Error(`It answered with HTTP ${status}.`);
    // With these a client learns that it must start a new session, speak another version, or send other headers.
    const isOk = status < 300;
    const isNegotiation =
      message.method === "server/discover" ||
      (status === 400 && answer !== undefined) ||
      (status === 404 && ("mcp-session-id" in request.headers || answer !== undefined));
    if (isNegotiation && !isOk) response.statusCode = status;
    if (answer) return forHarness(answer, message, server);
    if (isNegotiation) return errorAnswer(message, ERROR_CODES.notAllowed, `HTTP ${status}`);
    if (isOk && message.id === undefined) return undefined;
    throw new Error(isOk ? "It gave no answer." : `It answered with HTTP ${status}.`);
  }
}

/** A server can echo the token that it was sent. */
function hide(text: string, { token }: McpServer): string {
  return token ? mask(Buffer.from(text), [token]).toString() : text;
}

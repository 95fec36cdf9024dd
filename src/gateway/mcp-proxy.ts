// Passes a harness's calls to remote MCP servers, over Streamable HTTP. It adds the token, and lets through only the
// tools that the operator lists. A server can ask nothing of the harness: only the answer to a request comes back.

import type { IncomingMessage, ServerResponse } from "node:http";
import { createParser } from "eventsource-parser";
import { z } from "zod";
import { messageOf } from "../host/errors.ts";
import { proxiedFetch } from "../host/outbound.ts";
import { parseJson } from "../text/json.ts";
import { mask } from "./masking.ts";
import type { McpServer } from "./mcp-servers.ts";
import { RequestBodies } from "./request-bodies.ts";

export const MCP_PATH = "/mcp/";

const METHODS =
  /^(initialize|server\/discover|ping|tools\/(list|call)|notifications\/(initialized|cancelled))$/;
const SESSION_HEADERS = ["mcp-session-id", "mcp-protocol-version"];
const MAX_ANSWER_MB = 8;
const MAX_REQUESTS = 1000;
const TIMEOUT_MS = 5 * 60_000;
const SILENCE_MS = 5000;
const ERROR_CODES = { notAllowed: -32_601, failed: -32_603 };

const messageId = z.union([z.string(), z.number()]);

/** It is sent on as parsed here, so the server cannot read it in another way. */
const requestShape = z.object({
  id: messageId.optional(),
  method: z.string(),
  params: z.looseObject({ name: z.string().optional() }).optional(),
});

const answerShape = z.union([
  z.object({
    id: messageId,
    result: z.looseObject({ tools: z.array(z.looseObject({ name: z.string() })).optional() }),
  }),
  z.object({ id: messageId.nullable(), error: z.looseObject({ message: z.string() }) }),
]);

type McpRequest = z.output<typeof requestShape>;
type McpAnswer = z.output<typeof answerShape>;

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
    const toolName = message.method === "tools/call" ? message.params?.name : undefined;
    if (toolName) await this.#onToolCall?.(server);
    const session = SESSION_HEADERS.flatMap((name) =>
      request.headers[name] ? [[name, request.headers[name]]] : [],
    );
    const remote = await proxiedFetch(server.url, {
      method: "POST",
      redirect: "error",
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
      headers: {
        ...Object.fromEntries(session),
        ...(server.token && { authorization: `Bearer ${server.token}` }),
        ...(toolName && { "mcp-name": toolName }),
        "mcp-method": message.method,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    });

    const answer = await readAnswer(remote, message.id);
    const sessionId = remote.headers.get("mcp-session-id");
    if (sessionId) response.setHeader("mcp-session-id", hide(sessionId, server));
    // With these a client learns that it must start a new session, or speak an older version of the protocol.
    const isNegotiation =
      message.method === "server/discover" || (remote.status === 404 && session.length > 0);
    if (isNegotiation && !remote.ok) response.statusCode = remote.status;
    const isDown = remote.status >= 500 || remote.status === 401 || remote.status === 403;
    if (isDown) throw new Error(`It answered with HTTP ${remote.status}.`);
    if (answer) return withListedTools(answer, server);
    if (isNegotiation) return errorAnswer(message, ERROR_CODES.notAllowed, `HTTP ${remote.status}`);
    if (remote.ok && message.id === undefined) return undefined;
    throw new Error(remote.ok ? "It gave no answer." : `It answered with HTTP ${remote.status}.`);
  }
}

/** Reads a JSON body, or a stream up to the event that answers the request `id`. */
async function readAnswer({ body, headers }: Response, id: McpRequest["id"]): Promise<McpAnswer | undefined> {
  const isStream = headers.get("content-type")?.startsWith("text/event-stream");
  const parse = (json: string) => answerShape.safeParse(parseJson(json)).data;
  let answer: McpAnswer | undefined;
  const events = createParser({
    onEvent({ data }) {
      const parsed = parse(data);
      if (parsed?.id === id) answer = parsed;
    },
  });

  let text = "";
  for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += chunk;
    if (text.length > MAX_ANSWER_MB * 1024 * 1024)
      throw new Error(`Its answer is past the limit of ${MAX_ANSWER_MB} MB.`);
    if (isStream) events.feed(chunk);
    if (answer) return answer;
  }
  return isStream ? undefined : parse(text);
}

/** A server that offers more is presented as having only the listed tools. Only a trusted one may give the model instructions. */
function withListedTools(answer: McpAnswer, { tools, trusted }: McpServer): McpAnswer {
  if (!("result" in answer)) return answer;
  const { result } = answer;
  return {
    ...answer,
    result: {
      ...result,
      ...(!trusted && { instructions: undefined }),
      ...(result.tools && { tools: result.tools.filter(({ name }) => tools.includes(name)) }),
      ...("capabilities" in result && { capabilities: { tools: {} } }),
    },
  };
}

function errorAnswer({ id }: McpRequest, code: number, message: string): McpAnswer {
  return { id: id ?? null, error: { code, message } };
}

/** A server can echo the token that it was sent. */
function hide(text: string, { token }: McpServer): string {
  return token ? mask(Buffer.from(text), [token]).toString() : text;
}

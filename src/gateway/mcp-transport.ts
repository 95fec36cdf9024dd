// One request to a remote MCP server and its answer, over Streamable HTTP.

import type { IncomingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { proxiedFetch } from "../host/outbound.ts";
import { type McpAnswer, type McpRequest, parseAnswer } from "./mcp-messages.ts";
import type { McpServer } from "./mcp-servers.ts";

const SESSION_HEADER = /^mcp-(session-id|protocol-version)$/;
/** These repeat some of a tool's arguments, and the server checks them against the body. */
const ARGUMENT_HEADER = /^mcp-param-/;
/** From this revision on, a broken stream cannot be resumed, and its request is sent again under a new id. */
const FIRST_STATELESS_VERSION = "2026-07-28";
const MAX_ANSWER_MB = 8;
const MAX_REISSUES = 2;
/** An older server may close its stream on purpose, again and again, while it works. */
const MAX_RESUMPTIONS = 100;
const DEFAULT_RETRY_MS = 1000;

/** `isBroken` is set for a stream that ended without the answer. The other two say how to resume that. */
type Reading = { answer?: McpAnswer; isBroken?: boolean; lastEventId?: string; retryMs?: number };

export type McpReply = { status: number; sessionId: string | null; answer?: McpAnswer };

/** `given` has the harness's headers, of which only the protocol's own are sent. */
export async function exchange(
  server: McpServer,
  message: McpRequest,
  given: IncomingHttpHeaders,
  signal: AbortSignal,
): Promise<McpReply> {
  const pick = (names: RegExp) =>
    Object.fromEntries(
      Object.entries(given).flatMap(([name, value]) => (names.test(name) ? [[name, String(value)]] : [])),
    );
  const common = {
    ...pick(SESSION_HEADER),
    ...(server.token && { authorization: `Bearer ${server.token}` }),
  };
  const toolName = message.method === "tools/call" ? message.params?.name : undefined;
  const post = (id: McpRequest["id"]) =>
    proxiedFetch(server.url, {
      method: "POST",
      redirect: "error",
      signal,
      headers: {
        ...common,
        ...(toolName && { ...pick(ARGUMENT_HEADER), "mcp-name": headerValue(toolName) }),
        "mcp-method": message.method,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({ jsonrpc: "2.0", ...message, id }),
    });

  let remote = await post(message.id);
  let reading = await read(remote, message.id);
  const sessionId = remote.headers.get("mcp-session-id");
  const isStateless = String(given["mcp-protocol-version"] ?? "") >= FIRST_STATELESS_VERSION;

  for (
    let tries = 0;
    reading.isBroken && tries < (isStateless ? MAX_REISSUES : MAX_RESUMPTIONS);
    tries += 1
  ) {
    if (isStateless) {
      const id = crypto.randomUUID();
      remote = await post(id);
      reading = await read(remote, id);
      continue;
    }
    const { lastEventId, retryMs = DEFAULT_RETRY_MS } = reading;
    if (!lastEventId) break;
    await sleep(retryMs, undefined, { signal });
    const headers = {
      ...common,
      ...(sessionId && { "mcp-session-id": sessionId }),
      "last-event-id": lastEventId,
      accept: "text/event-stream",
    };
    remote = await proxiedFetch(server.url, { redirect: "error", signal, headers });
    reading = { lastEventId, retryMs, ...(await read(remote, message.id)) };
  }
  return { status: remote.status, sessionId, answer: reading.answer };
}

/** Reads a JSON body, or a stream up to the event that answers the request `id`. */
async function read({ body, headers, ok }: Response, id: McpRequest["id"]): Promise<Reading> {
  const isStream = headers.get("content-type")?.startsWith("text/event-stream");
  const reading: Reading = {};
  const events = createParser({
    onRetry(ms) {
      reading.retryMs = ms;
    },
    onEvent(event) {
      if (event.id) reading.lastEventId = event.id;
      const parsed = parseAnswer(event.data);
      if (parsed && parsed.id === id) reading.answer = parsed;
    },
  });

  let text = "";
  try {
    for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text += chunk;
      if (text.length > MAX_ANSWER_MB * 1024 * 1024)
        throw new Error(`Its answer is past the limit of ${MAX_ANSWER_MB} MB.`);
      if (isStream) events.feed(chunk);
      if (reading.answer) return reading;
    }
  } catch (error) {
    const isLostConnection = isStream && error instanceof TypeError;
    if (!isLostConnection) throw error;
  }
  return isStream ? { ...reading, isBroken: ok && id !== undefined } : { answer: parseAnswer(text) };
}

/** The protocol's encoding of a value that a header cannot hold as it is. */
function headerValue(value: string): string {
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(value) && !/^=\?base64\?.*\?=$/.test(value);
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

// Claude on Amazon Bedrock, through InvokeModel.

import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { Sha256 } from "@smithy/core/checksum";
import { EventStreamCodec, getChunkedStream } from "@smithy/core/event-streams";
import { fromUtf8, toUtf8 } from "@smithy/core/serde";
import { SignatureV4 } from "@smithy/signature-v4";
import { z } from "zod";
import { proxyAgentFor } from "../../host/outbound.ts";
import { isRecord, parseJson } from "../../text/json.ts";
import { COUNT_TOKENS_PATH } from "../apis.ts";
import {
  bearerCredentials,
  type Credentials,
  type Endpoint,
  type KeyedModel,
  type ModelCall,
  type ProviderRequest,
  urlUnder,
} from "../endpoint.ts";
import { withChatCompletions } from "./chat-completions.ts";
import { asAnthropicError, pathSegment, splitHeaders } from "./messages.ts";

const DIALECT = {
  firstVersion: "bedrock-2023-05-31",
  betas: [
    "fine-grained-tool-streaming-2025-05-14",
    "mid-conversation-output-config-2026-07-01",
    "mid-conversation-tool-changes-2026-07-01",
  ],
};

/** The status that each exception within a stream stands for. Any other is a fault of the server. */
const EXCEPTION_STATUSES = new Map([
  ["validationException", 400],
  ["throttlingException", 429],
  ["serviceUnavailableException", 503],
]);

const chunkShape = z.object({ bytes: z.string() });
const countShape = z.object({ inputTokens: z.number() });

export function bedrockEndpoint(model: KeyedModel): Endpoint {
  const { key, provider } = model;
  return {
    encode: withChatCompletions(model, (call) => encode(call, model)),
    authorize: key ? async () => bearerCredentials(key) : signerFor(provider.region ?? ""),
  };
}

function encode(call: ModelCall, { name, provider }: KeyedModel): ProviderRequest {
  const { headers, version, betas } = splitHeaders(call.headers, DIALECT);
  const { model: _, stream, ...fields } = call.body;
  const body = { ...fields, anthropic_version: version, ...(betas.length > 0 && { anthropic_beta: betas }) };
  const request = (action: string, content: object, decode: ProviderRequest["decode"]) => ({
    url: urlUnder(provider.base_url, `/model/${pathSegment(name)}/${action}`),
    // Bedrock takes `accept` for the type of the model's own output, which is JSON also in a stream.
    headers: { ...headers, accept: "application/json" },
    body: JSON.stringify(content),
    decode: { ...decode, refusal: asAnthropicError },
  });

  if (call.path === COUNT_TOKENS_PATH)
    return request("count-tokens", countRequest(body), { body: countAnswer });
  if (stream) return request("invoke-with-response-stream", body, { events: serverSentEvents });
  return request("invoke", body, {});
}

/** Bedrock counts only what it would also run, so `max_tokens` must be there, and above any thinking budget. */
function countRequest(body: Record<string, unknown>): object {
  const budget = (isRecord(body.thinking) && Number(body.thinking.budget_tokens)) || 0;
  const counted = { max_tokens: Math.max(1024, budget + 1), ...body };
  return { input: { invokeModel: { body: Buffer.from(JSON.stringify(counted)).toString("base64") } } };
}

function countAnswer(json: string): string {
  return JSON.stringify({ input_tokens: countShape.parse(parseJson(json)).inputTokens });
}

async function* serverSentEvents(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const codec = new EventStreamCodec(toUtf8, fromUtf8);
  for await (const frame of getChunkedStream(chunks)) {
    const { headers, body } = codec.decode(frame);
    const header = (name: string) => String(headers[name]?.value ?? "");
    const payload = toUtf8(body);
    if (header(":message-type") !== "event") {
      const status = EXCEPTION_STATUSES.get(header(":exception-type")) ?? 500;
      const error = asAnthropicError(payload || header(":error-message"), status);
      yield fromUtf8(`event: error\ndata: ${error}\n\n`);
      continue;
    }
    const encoded = chunkShape.safeParse(parseJson(payload)).data?.bytes ?? "";
    const event = parseJson(Buffer.from(encoded, "base64").toString());
    if (isRecord(event) && typeof event.type === "string")
      yield fromUtf8(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
}

/** Signs with the credentials that AWS's own tools would find. Their provider renews them before they expire. */
function signerFor(region: string): (request: ProviderRequest) => Promise<Credentials> {
  const httpsAgent = proxyAgentFor(`https://sts.${region}.amazonaws.com`);
  const findCredentials = defaultProvider({ clientConfig: { region, requestHandler: { httpsAgent } } });
  return async ({ url, body }) => {
    const credentials = await findCredentials();
    const signer = new SignatureV4({ service: "bedrock", region, credentials, sha256: Sha256 });
    const { headers } = await signer.sign({
      method: "POST",
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      // A harness's own headers stay unsigned, so that it cannot provoke the error that quotes the signed ones.
      headers: { host: url.host, "content-type": "application/json" },
      body,
    });
    const signature = headers.authorization?.split("Signature=")[1];
    const secrets = [credentials.sessionToken, credentials.accessKeyId, signature];
    return { headers, secrets: secrets.flatMap((secret) => secret || []) };
  };
}

// Sends requests to one model's provider, with its credentials.

import { once } from "node:events";
import http, { type Agent, type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { proxyAgentFor } from "../host/outbound.ts";
import { parseJson } from "../text/json.ts";
import { REDACTED } from "../text/redactor.ts";
import type { Route } from "./apis.ts";
import {
  type Credentials,
  directEndpoint,
  type Endpoint,
  type KeyedModel,
  type ModelCall,
  type ProviderRequest,
} from "./endpoint.ts";
import type { Refusal } from "./outage.ts";

const CREDENTIALS_TIMEOUT_MS = 60_000;

/** The provider sent nothing for too long. */
export class Stalled extends Error {}

/** A cloud's library gave no credentials. Its own error is the `cause`, which can quote a credential, so no run may show it. */
export class NoCredentials extends Error {}

/** The clouds' libraries are large, so each is loaded only when a request goes to its cloud. */
async function openEndpoint(model: KeyedModel): Promise<Endpoint> {
  switch (model.provider.cloud) {
    case "bedrock":
      return (await import("./clouds/bedrock.ts")).bedrockEndpoint(model);
    case "vertex":
      return (await import("./clouds/vertex.ts")).vertexEndpoint(model);
    case "azure":
      return (await import("./clouds/azure.ts")).azureEndpoint(model);
    case undefined:
      return directEndpoint(model);
  }
}

/** Each run has its own, so credentials that were replaced on disk are used from the next run on. */
export class ProviderClient {
  readonly #model: KeyedModel;
  readonly #idleMs: number;
  readonly #agent?: Agent;
  #endpoint?: Promise<Endpoint>;

  constructor(model: KeyedModel, idleMs: number) {
    this.#model = model;
    this.#idleMs = idleMs;
    this.#agent = proxyAgentFor(model.provider.base_url);
  }

  async encode(call: ModelCall): Promise<ProviderRequest> {
    const headers = { ...call.headers, "content-type": "application/json" };
    return (await this.#open()).encode({ ...call, headers });
  }

  /** Throws `NoCredentials`. */
  async authorize(request: ProviderRequest, route: Route): Promise<Credentials> {
    const endpoint = await this.#open();
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_, reject) => {
      const late = () => reject(new Error(`No answer in ${CREDENTIALS_TIMEOUT_MS / 1000} s.`));
      timer = setTimeout(late, CREDENTIALS_TIMEOUT_MS).unref();
    });
    try {
      return await Promise.race([endpoint.authorize(request, route), timeout]);
    } catch (cause) {
      const message = `familiard got no credentials for ${this.#model.provider.cloud}. Its operator can see why with \`familiard doctor\`.`;
      throw new NoCredentials(message, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Returns an accepted response unread, and a refusal without the credentials. */
  async send(
    request: ProviderRequest,
    credentials: Credentials,
    signal: AbortSignal,
  ): Promise<{ accepted: IncomingMessage } | Refusal> {
    const { url, body, decode } = request;
    const outgoing = (url.protocol === "https:" ? https : http).request(url, {
      method: "POST",
      headers: { ...request.headers, ...credentials.headers },
      signal,
      agent: this.#agent,
    });
    // After the response has started, a broken connection is reported on the response stream.
    outgoing.on("error", () => {});
    let incoming: IncomingMessage | undefined;
    outgoing.setTimeout(this.#idleMs, () =>
      (incoming ?? outgoing).destroy(new Stalled(`It sent nothing for ${this.#idleMs / 1000} s.`)),
    );
    const [response] = await once(outgoing.end(body), "response");
    incoming = response;
    const { statusCode: status = 502, headers } = response;
    if (status < 300) return { accepted: response };

    const refusal = withoutSecrets(await text(response), credentials);
    return { status, headers, body: decode?.refusal?.(refusal, status) ?? refusal };
  }

  #open(): Promise<Endpoint> {
    this.#endpoint ??= openEndpoint(this.#model);
    return this.#endpoint;
  }
}

/** Some providers echo a rejected key, and AWS the signed headers. JSON is written anew, since its escapes could hide one. */
function withoutSecrets(body: string, { secrets }: Credentials): string {
  const plain = JSON.stringify(parseJson(body)) ?? body;
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), plain);
}

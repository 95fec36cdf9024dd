// How a filtered request reaches its provider: its address, its form and its credentials.

import type { Model } from "../config/config.ts";
import { APIS, type Route } from "./apis.ts";

export type HeaderValues = Record<string, string>;

/** A filtered request, in the form of the provider's `api`. `path` is one of that API's routes. */
export type ModelCall = {
  path: string;
  isBeta?: boolean;
  headers: HeaderValues;
  body: Record<string, unknown>;
};

/** Each puts one kind of answer back in the form that the harness expects. `events` returns server-sent events. */
type Decoders = {
  body?(json: string): string;
  events?(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
  refusal?(body: string, status: number): string;
};

export type ProviderRequest = { url: URL; headers: HeaderValues; body: string; decode?: Decoders };

/** `secrets` are those parts of `headers` that a provider must not echo to the harness. */
export type Credentials = { headers: HeaderValues; secrets: string[] };

export type Endpoint = {
  /** The model, region and project come from the operator's settings, and never from the call. */
  encode(call: ModelCall): ProviderRequest;
  /** Called for each try, since signatures and tokens expire. */
  authorize(request: ProviderRequest, route: Route): Promise<Credentials>;
};

export type KeyedModel = Model & { key?: string };

/** A provider that serves its API as it is, and takes a key. */
export function directEndpoint({ provider, key }: KeyedModel): Endpoint {
  return {
    encode({ path, isBeta, headers, body }) {
      const url = urlUnder(provider.base_url, path.slice(APIS[provider.api].basePath.length));
      if (isBeta) url.search ||= "beta=true";
      return { url, headers, body: JSON.stringify(body) };
    },
    authorize: async (_, route) =>
      key ? { headers: route.keyHeader(key), secrets: [key] } : { headers: {}, secrets: [] },
  };
}

export function urlUnder(base: string, path: string): URL {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/+$/, "") + path;
  return url;
}

export function bearerCredentials(token: string): Credentials {
  return { headers: { authorization: `Bearer ${token}` }, secrets: [token] };
}

import type { ModelApi } from "../../config/schema.ts";

/** What a harness finds where it expects a key. */
const PLACEHOLDER_KEY = "placeholder-the-gateway-adds-the-key";

type Api = {
  /** The part of each route that this API's SDKs expect to find in the base URL. */
  basePath: string;
  /** Where the model is asked for an answer. */
  answers: string[];
  /** The other routes that are served. A key opens many more: files, batches, billing. */
  extras: string[];
  keyHeader(key: string): Record<string, string>;
  variables: { url: string; key: string };
};

export const APIS: Record<ModelApi, Api> = {
  anthropic: {
    basePath: "",
    answers: ["/v1/messages"],
    extras: ["/v1/messages/count_tokens"],
    keyHeader: (key) => ({ "x-api-key": key }),
    variables: { url: "ANTHROPIC_BASE_URL", key: "ANTHROPIC_API_KEY" },
  },
  openai: {
    basePath: "/v1",
    answers: ["/v1/responses", "/v1/chat/completions"],
    extras: [],
    keyHeader: (key) => ({ authorization: `Bearer ${key}` }),
    variables: { url: "OPENAI_BASE_URL", key: "OPENAI_API_KEY" },
  },
};

/** What points an SDK at the gateway. */
export function routeTo(gatewayUrl: string, api: ModelApi) {
  const { basePath, variables } = APIS[api];
  const baseUrl = gatewayUrl + basePath;
  return { baseUrl, env: { [variables.url]: baseUrl, [variables.key]: PLACEHOLDER_KEY } };
}

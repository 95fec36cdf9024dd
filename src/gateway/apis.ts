// The model APIs that the gateway serves, and the allowed routes and fields of each.

import { z } from "zod";
import type { ModelApi } from "../config/schema.ts";
import { withAdaptiveThinking } from "./claude-thinking.ts";

/** The API key that a harness is given. The gateway replaces it with the real one. */
export const PLACEHOLDER_KEY = "placeholder-the-gateway-adds-the-key";

export const MESSAGES_PATH = "/v1/messages";
export const COUNT_TOKENS_PATH = "/v1/messages/count_tokens";
export const CHAT_PATH = "/v1/chat/completions";

/** A field that is forwarded if it has this shape. Otherwise the request is refused, with `rule` as the reason. */
type CheckedField = { shape: z.ZodType; rule: string };

/** An allowed route. The real key would also open files, batches and billing, so all other routes are refused. */
export type Route = {
  /**
   * The request fields that are forwarded. Others could start server-side tools, refer to stored data or select
   * another model.
   */
  fields: string[];
  /** Fields that change what a request costs or where it runs, so that dropping one silently would mislead. */
  checked: Record<string, CheckedField>;
  /** Fields that override what the harness sent. */
  overrides?(request: Record<string, unknown>): object;
  /** Fits a request to what its model takes. */
  adapt?: typeof withAdaptiveThinking;
  keyHeader(key: string): Record<string, string>;
  isFree?: boolean;
};

const words = (text: string) => text.trim().split(/\s+/);
const COMMON_FIELDS = words("stream temperature top_p tools tool_choice");
const bearer = (key: string) => ({ authorization: `Bearer ${key}` });

const inference_geo: CheckedField = {
  shape: z.never(),
  rule: "Where a model runs, and so its price, is for the operator to set at the provider.",
};

/** The provider reports what it wrote to its cache, and the price list has the price for this lifetime. */
const prompt_cache_options: CheckedField = {
  shape: z.strictObject({ mode: z.string().optional(), ttl: z.literal("30m").optional() }),
  rule: "It may have only a mode, and a ttl of 30m.",
};

/** These shorten the request's own conversation, and the provider's usage includes them. */
const contextEdits = z.array(
  z.looseObject({
    type: z.string().regex(/^(clear_\w+|compact_\d+|compaction)$/),
    model: z.never().optional(),
  }),
);
const CONTEXT_RULE = "It may only clear or compact the conversation, with the same model.";

const messages: Route = {
  fields: [
    ...COMMON_FIELDS,
    ...words(
      "messages system max_tokens stop_sequences top_k thinking output_config output_format cache_control",
    ),
  ],
  checked: {
    inference_geo,
    context_management: { shape: z.strictObject({ edits: contextEdits.optional() }), rule: CONTEXT_RULE },
  },
  adapt: withAdaptiveThinking,
  keyHeader: (key) => ({ "x-api-key": key }),
};

const chatCompletions: Route = {
  fields: [
    ...COMMON_FIELDS,
    ...words(`messages max_tokens max_completion_tokens stop seed frequency_penalty presence_penalty parallel_tool_calls
      response_format reasoning reasoning_effort thinking verbosity prompt_cache_key top_k min_p chat_template_kwargs`),
  ],
  checked: { inference_geo, prompt_cache_options },
  // Without this option, a stream reports no token usage.
  overrides: ({ stream }) => (stream ? { stream_options: { include_usage: true } } : {}),
  keyHeader: bearer,
};

const responses: Route = {
  fields: [
    ...COMMON_FIELDS,
    ...words(
      "input instructions max_output_tokens parallel_tool_calls reasoning text include truncation prompt_cache_key prompt_cache_retention",
    ),
  ],
  checked: {
    inference_geo,
    prompt_cache_options,
    context_management: { shape: contextEdits, rule: CONTEXT_RULE },
  },
  overrides: () => ({ store: false }),
  keyHeader: bearer,
};

type Api = {
  /** The part of each route that this API's SDKs expect to find in the base URL. */
  basePath: string;
  routes: Map<string, Route>;
  variables: { url: string; key: string };
};

export const APIS: Record<ModelApi, Api> = {
  anthropic: {
    basePath: "",
    routes: new Map([
      [MESSAGES_PATH, messages],
      [COUNT_TOKENS_PATH, { ...messages, isFree: true }],
      // Anthropic serves this route too, and it is the only one that jcode-harness can send to a gateway.
      [CHAT_PATH, chatCompletions],
    ]),
    variables: { url: "ANTHROPIC_BASE_URL", key: "ANTHROPIC_API_KEY" },
  },
  openai: {
    basePath: "/v1",
    routes: new Map([
      ["/v1/responses", responses],
      [CHAT_PATH, chatCompletions],
    ]),
    variables: { url: "OPENAI_BASE_URL", key: "OPENAI_API_KEY" },
  },
};

/** The environment variables that point an SDK at the gateway. */
export function modelVariables(gatewayUrl: string, api: ModelApi): Record<string, string> {
  const { basePath, variables } = APIS[api];
  return { [variables.url]: gatewayUrl + basePath, [variables.key]: PLACEHOLDER_KEY };
}

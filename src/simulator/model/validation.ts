// What a real provider refuses with status 400. The fields and kinds are those of the providers' SDK types.

import { z } from "zod";

const words = (text: string) => text.trim().split(/\s+/);
const anyOf = (names: string) =>
  Object.fromEntries(words(names).map((name) => [name, z.unknown().optional()]));
const ofType = (types: string) => z.looseObject({ type: z.enum(words(types)) });
const textOr = (part: z.ZodType) => z.union([z.string(), z.array(part)]);
const toolName = z.string().regex(/^[\w-]{1,128}$/);
const common = {
  model: z.string().min(1),
  stream: z.boolean().optional(),
  temperature: z.number().min(0).max(2).optional(),
};

const messageBlock = z.union([
  z.looseObject({ type: z.literal("text"), text: z.string().min(1) }),
  z.looseObject({ type: z.literal("tool_use"), id: z.string(), name: toolName, input: z.looseObject({}) }),
  z.looseObject({ type: z.literal("tool_result"), tool_use_id: z.string() }),
  z.looseObject({ type: z.literal("image"), source: z.looseObject({ type: z.string() }) }),
  ofType("document thinking redacted_thinking search_result compaction"),
]);

const messages = z
  .strictObject({
    ...common,
    ...anyOf(`cache_control container context_management inference_geo mcp_servers metadata output_config output_format
      service_tier speed stop_sequences tool_choice top_k top_p`),
    max_tokens: z.int().min(1),
    system: textOr(ofType("text")).optional(),
    messages: z
      .array(z.looseObject({ role: z.enum(["user", "assistant", "system"]), content: textOr(messageBlock) }))
      .min(1),
    tools: z.array(z.looseObject({ name: toolName })).optional(),
    thinking: z
      .union([
        z.looseObject({ type: z.literal("enabled"), budget_tokens: z.int().min(1024) }),
        ofType("adaptive disabled"),
      ])
      .optional(),
  })
  .refine(
    ({ thinking, max_tokens }) => Number(thinking?.budget_tokens ?? 0) < max_tokens,
    "max_tokens must be more than budget_tokens",
  )
  .refine(
    ({ model, thinking }) => thinking?.type !== "enabled" || !/-(4-[7-9]|(opus|sonnet)-5)\b/.test(model),
    "thinking.type.enabled is not supported for this model",
  );

const chatCompletions = z.strictObject({
  ...common,
  ...anyOf(`audio frequency_penalty logit_bias logprobs metadata modalities n parallel_tool_calls prediction presence_penalty
    prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier stop store
    stream_options tool_choice top_logprobs top_p user verbosity web_search_options`),
  max_tokens: z.int().min(1).optional(),
  max_completion_tokens: z.int().min(1).optional(),
  messages: z
    .array(
      z.union([
        z.looseObject({
          role: z.enum(["system", "developer", "user"]),
          content: textOr(ofType("text image_url input_audio file")),
        }),
        z.looseObject({ role: z.literal("assistant") }),
        z.looseObject({ role: z.literal("tool"), tool_call_id: z.string(), content: textOr(ofType("text")) }),
      ]),
    )
    .min(1),
  tools: z
    .array(z.looseObject({ type: z.literal("function"), function: z.looseObject({ name: toolName }) }))
    .optional(),
});

const responseItem = z.union([
  z.looseObject({
    role: z.enum(["system", "developer", "user", "assistant"]),
    content: textOr(ofType("input_text input_image input_file output_text refusal")),
  }),
  z.looseObject({ type: z.enum(["function_call", "custom_tool_call"]), call_id: z.string(), name: toolName }),
  z.looseObject({ type: z.enum(["function_call_output", "custom_tool_call_output"]), call_id: z.string() }),
  ofType("reasoning compaction configuration_update additional_tools tool_search_call tool_search_output"),
]);

const responses = z.strictObject({
  ...common,
  ...anyOf(`background context_management conversation include instructions metadata parallel_tool_calls previous_response_id
    prompt prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier store stream_options text
    tool_choice top_p truncation user`),
  max_output_tokens: z.int().min(16).optional(),
  input: textOr(responseItem),
  tools: z.array(z.looseObject({ type: z.string() })).optional(),
});

export const REQUEST_SHAPES = {
  "/v1/messages": messages,
  "/v1/chat/completions": chatCompletions,
  "/v1/responses": responses,
};

/** Why a provider would refuse a request to `path`, if it would. */
export function faultOf(path: string, request: unknown): string | undefined {
  const [, shape] = Object.entries(REQUEST_SHAPES).find(([route]) => route === path) ?? [];
  const error = shape?.safeParse(request).error;
  return error && z.prettifyError(error);
}

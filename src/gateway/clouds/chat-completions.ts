// Anthropic serves Claude through Chat Completions too, and jcode-harness needs that. The clouds do not, so the gateway
// translates such a request to the Messages API, and the answer back.

import { createParser } from "eventsource-parser";
import { z } from "zod";
import { parseJson } from "../../text/json.ts";
import { CHAT_PATH, MESSAGES_PATH } from "../apis.ts";
import { withAdaptiveThinking } from "../claude-thinking.ts";
import type { Endpoint, KeyedModel } from "../endpoint.ts";
import { RejectedRequest } from "../request-filter.ts";

/** The Messages API requires a maximum. */
const DEFAULT_MAX_TOKENS = 16_384;

const part = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ image_url: z.object({ url: z.string().regex(/^data:[\w/]+;base64,/) }) }).transform((image) => {
    const [, media_type, , data] = image.image_url.url.split(/[:;,]/);
    return { type: "image", source: { type: "base64", media_type, data } };
  }),
]);

/** As blocks of the Messages API, which refuses an empty text. */
const content = z
  .union([z.string().transform((text) => [{ type: "text", text }]), z.array(part)])
  .nullish()
  .transform((blocks) => (blocks ?? []).filter((block) => !("text" in block) || block.text.trim()));

const toolCall = z
  .object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) })
  .transform(({ id, function: called }) => ({
    type: "tool_use",
    id,
    name: called.name,
    input: parseJson(called.arguments) ?? {},
  }));

const message = z.union([
  z
    .object({ role: z.literal("tool"), tool_call_id: z.string(), content })
    .transform(({ tool_call_id, content }) => ({
      role: "user",
      content: [{ type: "tool_result", tool_use_id: tool_call_id, content }],
    })),
  z
    .object({
      role: z.enum(["system", "developer", "user", "assistant"]),
      content,
      tool_calls: z.array(toolCall).nullish(),
    })
    .transform(({ role, content, tool_calls }) => ({
      role: role === "developer" ? "system" : role,
      content: [...content, ...(tool_calls ?? [])],
    })),
]);

const declared = z.object({
  function: z.object({
    name: z.string(),
    description: z.string().optional(),
    parameters: z.unknown().optional(),
  }),
});

const chatRequest = z.object({
  model: z.string(),
  messages: z.array(message),
  stream: z.boolean().optional(),
  max_tokens: z.number().nullish(),
  max_completion_tokens: z.number().nullish(),
  temperature: z.number().nullish(),
  stop: z.union([z.string(), z.array(z.string())]).nullish(),
  tools: z.array(declared).optional(),
  tool_choice: z
    .union([
      z
        .enum(["auto", "none", "required"])
        .transform((type) => ({ type: type === "required" ? "any" : type })),
      declared.transform((tool) => ({ type: "tool", name: tool.function.name })),
    ])
    .optional(),
});

const count = z.number().nullish();
const usageShape = z.object({
  input_tokens: count,
  output_tokens: count,
  cache_read_input_tokens: count,
  cache_creation_input_tokens: count,
});

/** A block of an answer, or a piece of one in a stream. */
const blockShape = z
  .object({
    type: z.string(),
    id: z.string(),
    name: z.string(),
    text: z.string(),
    input: z.unknown(),
    partial_json: z.string(),
    stop_reason: z.string().nullable(),
  })
  .partial();

const answerShape = z.object({
  id: z.string(),
  model: z.string(),
  content: z.array(blockShape),
  stop_reason: z.string().nullish(),
  usage: usageShape,
});

const eventShape = z
  .object({
    type: z.string(),
    message: answerShape,
    content_block: blockShape,
    delta: blockShape,
    usage: usageShape,
    error: z.unknown(),
  })
  .partial();

type Usage = z.output<typeof usageShape>;

const FINISH_REASONS = new Map([
  ["tool_use", "tool_calls"],
  ["max_tokens", "length"],
  ["refusal", "content_filter"],
]);

/** Adds the route of Chat Completions to an encoder that has only those of the Messages API. */
export function withChatCompletions(model: KeyedModel, encode: Endpoint["encode"]): Endpoint["encode"] {
  return (call) => {
    if (call.path !== CHAT_PATH) return encode(call);
    const request = encode({
      path: MESSAGES_PATH,
      headers: { ...call.headers, "anthropic-version": "2023-06-01" },
      body: withAdaptiveThinking(messagesRequest(call.body), model),
    });
    const { events, refusal } = request.decode ?? {};
    const asChat = (chunks: AsyncIterable<Uint8Array>) => chatEvents(events?.(chunks) ?? chunks);
    return {
      ...request,
      decode: { refusal, body: chatAnswer, events: call.body.stream ? asChat : undefined },
    };
  };
}

function messagesRequest(body: Record<string, unknown>): Record<string, unknown> {
  const { data: chat, error } = chatRequest.safeParse(body);
  if (!chat) throw new RejectedRequest(`The request cannot be put to Claude: ${z.prettifyError(error)}`);
  const system = chat.messages
    .filter(({ role }) => role === "system")
    .flatMap<object>(({ content }) => content);
  return {
    model: chat.model,
    stream: chat.stream,
    system: system.length > 0 ? system : undefined,
    messages: chat.messages.filter(({ role, content }) => role !== "system" && content.length > 0),
    max_tokens: chat.max_completion_tokens ?? chat.max_tokens ?? DEFAULT_MAX_TOKENS,
    temperature: typeof chat.temperature === "number" ? Math.min(chat.temperature, 1) : undefined,
    stop_sequences: chat.stop ? [chat.stop].flat() : undefined,
    tool_choice: chat.tool_choice,
    tools: chat.tools?.map(({ function: { parameters = { type: "object" }, ...tool } }) => ({
      ...tool,
      input_schema: parameters,
    })),
  };
}

function chatAnswer(json: string): string {
  const { id, model, content, stop_reason, usage } = answerShape.parse(parseJson(json));
  const calls = content
    .filter(({ type }) => type === "tool_use")
    .map(({ id, name, input }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
  const text = content.map((block) => block.text ?? "").join("");
  const message = {
    role: "assistant",
    content: text || null,
    ...(calls.length > 0 && { tool_calls: calls }),
  };
  const choices = [{ index: 0, message, finish_reason: finishReasonOf(stop_reason) }];
  return JSON.stringify({ id, object: "chat.completion", model, choices, usage: chatUsage([usage]) });
}

async function* chatEvents(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const translate = eventTranslator();
  const pending: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => pending.push(...translate(data)) });
  const decoder = new TextDecoder();
  for await (const chunk of chunks) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    for (const data of pending.splice(0)) yield Buffer.from(`data: ${data}\n\n`);
  }
}

/** Returns a function that takes the data of each event of one answer, and gives that of the events to send for it. */
function eventTranslator(): (data: string) => string[] {
  const usages: Usage[] = [];
  let names = {};
  let index = -1;
  let lacksArguments = false;
  const chunk = (fields: object) => JSON.stringify({ ...names, object: "chat.completion.chunk", ...fields });
  const piece = (delta: object) => [chunk({ choices: [{ index: 0, delta, finish_reason: null }] })];
  const argumentsPiece = (text: string) => {
    lacksArguments = false;
    return piece({ tool_calls: [{ index, function: { arguments: text } }] });
  };

  return (data) => {
    const { type, message, content_block, delta, usage, error } =
      eventShape.safeParse(parseJson(data)).data ?? {};
    if (error) return [JSON.stringify({ error })];
    if (message) {
      names = { id: message.id, model: message.model };
      usages.push(message.usage);
      return piece({ role: "assistant" });
    }
    if (content_block?.type === "tool_use") {
      const { id, name } = content_block;
      index += 1;
      lacksArguments = true;
      return piece({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] });
    }
    if (delta?.text) return piece({ content: delta.text });
    if (delta?.partial_json) return argumentsPiece(delta.partial_json);
    if (type === "content_block_stop" && lacksArguments) return argumentsPiece("{}");
    if (type === "message_delta") {
      const choices = [{ index: 0, delta: {}, finish_reason: finishReasonOf(delta?.stop_reason) }];
      return [chunk({ choices, usage: chatUsage([...usages, usage ?? {}]) })];
    }
    return type === "message_stop" ? ["[DONE]"] : [];
  };
}

function finishReasonOf(stopReason: string | null | undefined): string {
  return FINISH_REASONS.get(stopReason ?? "") ?? "stop";
}

/** Each report is a running total. Chat Completions counts cached tokens as part of the prompt. */
function chatUsage(reports: Usage[]) {
  const total = (kind: keyof Usage) => Math.max(...reports.map((report) => report[kind] ?? 0));
  const [read, written] = [total("cache_read_input_tokens"), total("cache_creation_input_tokens")];
  const prompt = total("input_tokens") + read + written;
  return {
    prompt_tokens: prompt,
    completion_tokens: total("output_tokens"),
    total_tokens: prompt + total("output_tokens"),
    prompt_tokens_details: { cached_tokens: read, cache_write_tokens: written },
  };
}

// Reads errors and token usage from a response of the Messages, Chat Completions or Responses API, streamed or not.

import { createParser } from "eventsource-parser";
import { z } from "zod";
import { parseJson } from "../text/json.ts";
import { isQuotaError } from "./outage.ts";
import type { Charge } from "./prices.ts";

const withMessage = z.object({ message: z.string() }).transform(({ message }) => message);

const providerError = z.union([
  z.object({ error: z.union([withMessage, z.string()]) }).transform(({ error }) => error),
  z.object({ type: z.literal("error"), message: z.string() }).transform(({ message }) => message),
  z.object({ response: z.object({ error: withMessage }) }).transform(({ response }) => response.error),
]);

const count = z.number().nonnegative().nullish();
const details = z.object({ cached_tokens: count, cache_write_tokens: count }).nullish();

type Counts = Required<Omit<Charge, "isEstimate" | "reportedCost">> & Pick<Charge, "reportedCost">;

const plainUsage = z
  .object({
    input_tokens: count,
    prompt_tokens: count,
    output_tokens: count,
    completion_tokens: count,
    cache_read_input_tokens: count,
    cache_creation_input_tokens: count,
    cache_creation: z.object({ ephemeral_1h_input_tokens: count }).nullish(),
    inference_geo: z.string().nullish(),
    input_tokens_details: details,
    prompt_tokens_details: details,
    // OpenRouter's. With the operator's own key at the provider behind it, its `cost` is only its fee.
    cost: count.catch(undefined),
    is_byok: z.boolean().nullish(),
    cost_details: z.object({ upstream_inference_cost: count }).nullish().catch(undefined),
  })
  .transform((counts): Counts => {
    // OpenAI counts cached tokens as input, and Anthropic does not.
    const withinInput = counts.input_tokens_details ?? counts.prompt_tokens_details;
    const [read, written] = [withinInput?.cached_tokens ?? 0, withinInput?.cache_write_tokens ?? 0];
    const upstreamCost = (counts.is_byok && counts.cost_details?.upstream_inference_cost) || 0;
    return {
      input: Math.max((counts.prompt_tokens ?? counts.input_tokens ?? 0) - read - written, 0),
      output: counts.completion_tokens ?? counts.output_tokens ?? 0,
      cacheRead: read || (counts.cache_read_input_tokens ?? 0),
      cacheWrite: written || (counts.cache_creation_input_tokens ?? 0),
      longCacheWrite: counts.cache_creation?.ephemeral_1h_input_tokens ?? 0,
      isRegional: counts.inference_geo === "us",
      reportedCost: typeof counts.cost === "number" ? counts.cost + upstreamCost : undefined,
    };
  });

/** When Anthropic compacts a conversation, it bills that apart from the answer's own totals. */
const usage = z
  .looseObject({ iterations: z.array(z.looseObject({ type: z.string().optional() })).nullish() })
  .transform((whole) => [whole, ...(whole.iterations ?? []).filter(({ type }) => type === "compaction")])
  .pipe(z.array(plainUsage))
  .transform((parts) => parts.reduce((total, part) => combine(total, part, (a, b) => a + b)));

function combine(a: Counts, b: Counts, merge: (a: number, b: number) => number): Counts {
  return {
    input: merge(a.input, b.input),
    output: merge(a.output, b.output),
    cacheRead: merge(a.cacheRead, b.cacheRead),
    cacheWrite: merge(a.cacheWrite, b.cacheWrite),
    longCacheWrite: merge(a.longCacheWrite, b.longCacheWrite),
    isRegional: a.isRegional || b.isRegional,
    reportedCost: b.reportedCost ?? a.reportedCost,
  };
}

const withUsage = z.object({ usage }).transform((holder) => holder.usage);
const usageReport = z.union([
  withUsage,
  z.object({ message: withUsage }).transform(({ message }) => message),
  z.object({ response: withUsage }).transform(({ response }) => response),
]);

const LAST_EVENT =
  /^\[DONE\]$|"type": ?"(message_stop|response\.(completed|incomplete))"|"finish_reason": ?"/;
const ABOUT_RESPONSE = /^\{"type": ?"response\.(created|in_progress|failed)"/;
const GENERATED_TEXT =
  /(?<="(?:text|content|delta|thinking|reasoning\w*|arguments|partial_json)": ?")[^"\\]*(?:\\.[^"\\]*)*/g;
const TOOL_CALL = /"type": ?"(tool_use|function_call|custom_tool_call)"|"tool_calls": ?\[\s*\{/;
/** The kinds of error that are temporary, as the providers name them within a stream. */
const TRANSIENT_ERROR =
  /"(type|code)": ?("\w*(overloaded|rate_limit|server_error|api_error|slow_down)\w*"|429|5\d\d)/;

export function errorIn(json: string): string | undefined {
  return json.includes("error") ? providerError.safeParse(parseJson(json)).data : undefined;
}

/** Observes one response as it is forwarded. Once a provider has sent status 200, it reports errors in the body. */
export class ResponseReader {
  /** Set by whoever feeds it, when a stream ends early and that was not the harness's doing. */
  wasCutByProvider = false;
  /** Whether the model has called a tool, and so will be asked again. */
  hasToolCall = false;
  /** When the provider last sent anything, or else when the request began. */
  heardAt = Date.now();
  #error?: string;
  #isComplete = false;
  #isOutage = false;
  #isQuotaSpent = false;
  #reported?: Counts;
  #generatedLength = 0;
  readonly #decoder = new TextDecoder();
  readonly #events = createParser({ onEvent: ({ data }) => this.#read(data) });

  feed(chunk: Uint8Array): void {
    this.heardAt = Date.now();
    this.#events.feed(this.#decoder.decode(chunk, { stream: true }));
  }

  readBody(json: string): void {
    this.#read(json);
    this.#isComplete = true;
  }

  get error(): string | undefined {
    return this.#error;
  }

  get isComplete(): boolean {
    return this.#isComplete;
  }

  /** Whether the provider reported an error before the model had produced anything. */
  get hasFailedAtOnce(): boolean {
    return this.#error !== undefined && this.#generatedLength === 0;
  }

  /** Whether the provider's error was a rate limit, an overload or a fault of its server. */
  get isOutage(): boolean {
    return this.#isOutage;
  }

  /** Whether the provider's error was that the account's credit or quota is used up. */
  get isQuotaSpent(): boolean {
    return this.#isQuotaSpent;
  }

  /** The usage that the provider has reported so far. */
  get reported(): Counts | undefined {
    return this.#reported;
  }

  /** How many characters the model has produced. */
  get generatedLength(): number {
    return this.#generatedLength;
  }

  #read(json: string): void {
    const error = errorIn(json);
    this.#error ??= error;
    this.#isOutage ||= error !== undefined && TRANSIENT_ERROR.test(json);
    this.#isQuotaSpent ||= error !== undefined && isQuotaError(error, json);
    this.hasToolCall ||= TOOL_CALL.test(json);
    this.#isComplete ||= LAST_EVENT.test(json);
    // Events about the whole response repeat the request's tools and instructions, which are not output.
    if (!ABOUT_RESPONSE.test(json))
      for (const [text] of json.matchAll(GENERATED_TEXT)) this.#generatedLength += text.length;

    const counts = /"usage": ?\{/.test(json) ? usageReport.safeParse(parseJson(json)).data : undefined;
    // Each report is a running total, and may omit a count that an earlier one had.
    if (counts) this.#reported = combine(this.#reported ?? counts, counts, Math.max);
  }
}

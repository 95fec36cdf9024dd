import { createParser } from "eventsource-parser";
import { z } from "zod";
import type { Tokens } from "../run/outcome.ts";
import { parseJson } from "../text/json.ts";

// Reads errors and token usage from a response of the Messages, Chat Completions or Responses API, streamed or not.

const withMessage = z.object({ message: z.string() }).transform(({ message }) => message);

const providerError = z.union([
  z.object({ error: z.union([withMessage, z.string()]) }).transform(({ error }) => error),
  z.object({ type: z.literal("error"), message: z.string() }).transform(({ message }) => message),
  z.object({ response: z.object({ error: withMessage }) }).transform(({ response }) => response.error),
]);

const count = z.number().nonnegative().nullish();
const details = z.object({ cached_tokens: count }).nullish();

const usage = z
  .object({
    input_tokens: count,
    prompt_tokens: count,
    output_tokens: count,
    completion_tokens: count,
    cache_read_input_tokens: count,
    cache_creation_input_tokens: count,
    input_tokens_details: details,
    prompt_tokens_details: details,
  })
  .transform((counts): Tokens => {
    // OpenAI counts cached tokens as input, and Anthropic does not.
    const cachedInput = (counts.input_tokens_details ?? counts.prompt_tokens_details)?.cached_tokens ?? 0;
    return {
      input: Math.max((counts.prompt_tokens ?? counts.input_tokens ?? 0) - cachedInput, 0),
      output: counts.completion_tokens ?? counts.output_tokens ?? 0,
      cacheRead: cachedInput || (counts.cache_read_input_tokens ?? 0),
      cacheWrite: counts.cache_creation_input_tokens ?? 0,
    };
  });

const withUsage = z.object({ usage }).transform((holder) => holder.usage);
const usageReport = z.union([
  withUsage,
  z.object({ message: withUsage }).transform(({ message }) => message),
  z.object({ response: withUsage }).transform(({ response }) => response),
]);

const LAST_EVENT =
  /^\[DONE\]$|"type": ?"(message_stop|response\.(completed|incomplete))"|"finish_reason": ?"/;
const GENERATED_TEXT =
  /(?<="(?:text|content|delta|thinking|reasoning\w*|arguments|partial_json)": ?")[^"\\]*(?:\\.[^"\\]*)*/g;
const CHARACTERS_PER_TOKEN = 4;

export function errorIn(json: string): string | undefined {
  return json.includes("error") ? providerError.safeParse(parseJson(json)).data : undefined;
}

/** Observes one response as it is forwarded. Once a provider has sent status 200, it reports errors in the body. */
export class ResponseReader {
  #error?: string;
  #isComplete = false;
  #reported?: Tokens;
  #generatedLength = 0;
  readonly #decoder = new TextDecoder();
  readonly #events = createParser({ onEvent: ({ data }) => this.#read(data) });

  feed(chunk: Uint8Array): void {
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

  /**
   * The usage that the provider reported. Without a final report, it is estimated from the length of the request and
   * the response. A response that was cut off is charged at least `minOutputIfCut` output tokens.
   */
  tokens(requestLength: number, minOutputIfCut: number): Tokens & { isEstimate: boolean } {
    if (this.#reported && this.#isComplete) return { ...this.#reported, isEstimate: false };
    const estimate = (length: number) => Math.ceil(length / CHARACTERS_PER_TOKEN);
    const known = this.#reported ?? {
      input: estimate(requestLength),
      output: 0,
      cacheRead: 0,
      cacheWrite: 0,
    };
    return {
      ...known,
      output: Math.max(known.output, estimate(this.#generatedLength), this.#isComplete ? 0 : minOutputIfCut),
      isEstimate: true,
    };
  }

  #read(json: string): void {
    this.#error ??= errorIn(json);
    this.#isComplete ||= LAST_EVENT.test(json);
    for (const [text] of json.matchAll(GENERATED_TEXT)) this.#generatedLength += text.length;

    const counts = /"usage": ?\{/.test(json) ? usageReport.safeParse(parseJson(json)).data : undefined;
    if (!counts) return;
    // Each report is a running total, and may omit a count that an earlier one had.
    const greater = (kind: keyof Tokens) => Math.max(counts[kind], this.#reported?.[kind] ?? 0);
    this.#reported = {
      input: greater("input"),
      output: greater("output"),
      cacheRead: greater("cacheRead"),
      cacheWrite: greater("cacheWrite"),
    };
  }
}

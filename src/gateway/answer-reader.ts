import { createParser } from "eventsource-parser";
import { z } from "zod";
import type { Tokens } from "../run/outcome.ts";
import { parseJson } from "../text/json.ts";

// How Messages, Chat Completions and Responses each report errors and usage, in a body or as events.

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
  .transform((figures): Tokens => {
    // OpenAI's input includes what was cached, and Anthropic's does not.
    const included = (figures.input_tokens_details ?? figures.prompt_tokens_details)?.cached_tokens ?? 0;
    return {
      input: Math.max((figures.prompt_tokens ?? figures.input_tokens ?? 0) - included, 0),
      output: figures.completion_tokens ?? figures.output_tokens ?? 0,
      cacheRead: included || (figures.cache_read_input_tokens ?? 0),
      cacheWrite: figures.cache_creation_input_tokens ?? 0,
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
const GENERATED =
  /(?<="(?:text|content|delta|thinking|reasoning\w*|arguments|partial_json)": ?")[^"\\]*(?:\\.[^"\\]*)*/g;
const CHARACTERS_PER_TOKEN = 4;

export function errorIn(json: string): string | undefined {
  return json.includes("error") ? providerError.safeParse(parseJson(json)).data : undefined;
}

/** Watches one answer go by. A provider that has already said 200 reports errors within it. */
export class AnswerReader {
  #error?: string;
  #isWhole = false;
  #reported?: Tokens;
  #generated = 0;
  readonly #decoder = new TextDecoder();
  readonly #events = createParser({ onEvent: ({ data }) => this.#read(data) });

  feed(chunk: Uint8Array): void {
    this.#events.feed(this.#decoder.decode(chunk, { stream: true }));
  }

  readBody(json: string): void {
    this.#read(json);
    this.#isWhole = true;
  }

  get error(): string | undefined {
    return this.#error;
  }

  get isWhole(): boolean {
    return this.#isWhole;
  }

  /** The provider's own figures. Where an answer ended without them, an estimate from its length, or at least `unseen`. */
  tokens(requestLength: number, unseen: number): Tokens & { isEstimate: boolean } {
    if (this.#reported && this.#isWhole) return { ...this.#reported, isEstimate: false };
    const estimate = (length: number) => Math.ceil(length / CHARACTERS_PER_TOKEN);
    const known = this.#reported ?? {
      input: estimate(requestLength),
      output: 0,
      cacheRead: 0,
      cacheWrite: 0,
    };
    return {
      ...known,
      output: Math.max(known.output, estimate(this.#generated), this.#isWhole ? 0 : unseen),
      isEstimate: true,
    };
  }

  #read(json: string): void {
    this.#error ??= errorIn(json);
    this.#isWhole ||= LAST_EVENT.test(json);
    for (const [text] of json.matchAll(GENERATED)) this.#generated += text.length;

    const figures = /"usage": ?\{/.test(json) ? usageReport.safeParse(parseJson(json)).data : undefined;
    if (!figures) return;
    // Each report is a running total, and may leave out what an earlier one said.
    const greater = (kind: keyof Tokens) => Math.max(figures[kind], this.#reported?.[kind] ?? 0);
    this.#reported = {
      input: greater("input"),
      output: greater("output"),
      cacheRead: greater("cacheRead"),
      cacheWrite: greater("cacheWrite"),
    };
  }
}

import { Transform } from "node:stream";
import { createParser } from "eventsource-parser";
import { z } from "zod";
import { parseJson } from "../../text/json.ts";

const withMessage = z.object({ message: z.string() }).transform(({ message }) => message);

/** How Messages, Chat Completions and Responses each report an error, in a body or as an event. */
const providerError = z.union([
  z.object({ error: z.union([withMessage, z.string()]) }).transform(({ error }) => error),
  z.object({ type: z.literal("error"), message: z.string() }).transform(({ message }) => message),
  z.object({ response: z.object({ error: withMessage }) }).transform(({ response }) => response.error),
]);

export function errorIn(json: string): string | undefined {
  return json.includes("error") ? providerError.safeParse(parseJson(json)).data : undefined;
}

/** Passes an event stream through unchanged. A provider that has already said 200 reports errors within it. */
export function watchEvents(onError: (message: string) => void): Transform {
  const decoder = new TextDecoder();
  const parser = createParser({
    onEvent({ data }) {
      const message = errorIn(data);
      if (message !== undefined) onError(message);
    },
  });
  return new Transform({
    transform(chunk, _encoding, done) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      done(null, chunk);
    },
  });
}

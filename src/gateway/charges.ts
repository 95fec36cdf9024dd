import type { Tokens } from "../run/outcome.ts";
import { NO_USAGE } from "./budget.ts";
import type { Charge } from "./prices.ts";
import type { ResponseReader } from "./response-reader.ts";

const CHARACTERS_PER_TOKEN = 4;

/** An image costs about 1,600 tokens, however large its file is. */
const IMAGE_LENGTH = 1600 * CHARACTERS_PER_TOKEN;
const IMAGE_START = /"(?:url|image_url)":"data:image\/|"media_type":"image\/\w+","data":"/g;

/** `minOutputIfCut` is charged for a response that was cut off. `isAbandoned` says that the harness did that. */
type Sent = { body: string; minOutputIfCut: number; isAbandoned: boolean };

/** Decides what each of a run's requests is charged: what the provider reported, or else an estimate. */
export class Charges {
  /** The latest request whose usage was reported. A conversation's next request is mostly the same text. */
  #last?: { length: number; usage: Tokens };

  /** Returns `undefined` for a request that does not count at all. */
  of(reader: ResponseReader, sent: Sent): Charge | undefined {
    const { reported, isComplete } = reader;
    if (reader.hasFailedAtOnce) return reader.isOutage ? undefined : NO_USAGE;
    if (reported && isComplete) {
      this.#last = { length: textLengthOf(sent.body), usage: reported };
      return { ...reported, isEstimate: false };
    }
    const generated = Math.ceil(reader.generatedLength / CHARACTERS_PER_TOKEN);
    const output = Math.max(reported?.output ?? 0, generated, isComplete ? 0 : sent.minOutputIfCut);
    return { ...(reported ?? this.#estimateInput(sent)), output, reportedCost: undefined, isEstimate: true };
  }

  #estimateInput({ body, isAbandoned }: Sent): Omit<Tokens, "output"> {
    const length = textLengthOf(body);
    if (!this.#last) return { input: Math.ceil(length / CHARACTERS_PER_TOKEN), cacheRead: 0, cacheWrite: 0 };

    const { input, cacheRead, cacheWrite } = this.#last.usage;
    const lastTotal = input + cacheRead + cacheWrite;
    const total = Math.ceil((lastTotal * length) / this.#last.length);
    // A harness that cuts its own streams must not get the cache's discount for text that may be new.
    const cached = cacheRead + cacheWrite > 0 && !isAbandoned ? Math.min(lastTotal, total) : 0;
    return { input: total - cached, cacheRead: cached, cacheWrite: 0 };
  }
}

/** A request's length, with each image counted as the text that would cost the same. */
function textLengthOf(body: string): number {
  let { length } = body;
  for (const { index, 0: start } of body.matchAll(IMAGE_START)) {
    const from = index + start.length;
    length += IMAGE_LENGTH - (body.indexOf('"', from) - from);
  }
  return length;
}

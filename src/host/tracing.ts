// Traces, in a few calls that cost nothing while tracing is off. OpenTelemetry's library is loaded only when it is on.
//
// A trace leaves the machine. So a span has names, ids and counts, and never a text of a person's or a harness's, nor an error's message.

import { AsyncLocalStorage } from "node:async_hooks";

export type Attributes = Record<string, string | number | undefined>;

/** `traceparent` is the span's id in the W3C's format, by which another process goes on with its trace. */
type Span = { traceparent: string; set(attributes: Attributes): void; end(): void };

export type SpanOptions = { parent?: string; attributes?: Attributes; isClient?: boolean };

export type Tracer = AsyncDisposable & { start(name: string, options: SpanOptions): Span };

export type TraceSettings = {
  url: string;
  isJson: boolean;
  headers: string;
  resource: string;
  service: string;
};

const current = new AsyncLocalStorage<{ tracer: Tracer; span: Span }>();

/** Runs `work` in a span under `options.parent`, or else in a new trace. Without a tracer, it only runs it. */
export function inTrace<T>(
  tracer: Tracer | undefined,
  name: string,
  options: SpanOptions,
  work: () => Promise<T>,
): Promise<T> {
  if (!tracer) return work();
  const span = tracer.start(name, options);
  return current.run({ tracer, span }, async () => {
    try {
      return await work();
    } catch (error) {
      span.set({ "error.type": error instanceof Error ? error.constructor.name : "_OTHER" });
      throw error;
    } finally {
      span.end();
    }
  });
}

/** Runs `work` in a span under the current one, if there is one. */
export function inSpan<T>(
  name: string,
  work: () => Promise<T>,
  options?: Omit<SpanOptions, "parent">,
): Promise<T> {
  return inTrace(current.getStore()?.tracer, name, { ...options, parent: currentTrace() }, work);
}

/** Adds to the current span. One that has `error.type` counts as failed. */
export function annotate(attributes: Attributes): void {
  current.getStore()?.span.set(attributes);
}

export function currentTrace(): string | undefined {
  return current.getStore()?.span.traceparent;
}

/** Returns a function that runs its argument under the span that is current now, from whatever event it is called. */
export function keepSpan(): <T>(work: () => T) => T {
  const kept = current.getStore();
  return (work) => (kept ? current.run(kept, work) : work());
}

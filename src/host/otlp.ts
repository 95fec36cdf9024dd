// Sends spans to an OpenTelemetry collector, in batches. While that is down, they are dropped, and nothing else is affected.

import { hostname } from "node:os";
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { parseKeyPairsIntoRecord, parseTraceParent } from "@opentelemetry/core";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import type { Tracer, TraceSettings } from "./tracing.ts";

/** This is also how long a collector that is down can delay the end of a process. */
const EXPORT_TIMEOUT_MS = 5000;

export function createTracer({ url, isJson, headers, resource, service }: TraceSettings): Tracer {
  const exporter = new (isJson ? JsonExporter : ProtobufExporter)({
    url,
    headers: parseKeyPairsIntoRecord(headers),
    timeoutMillis: EXPORT_TIMEOUT_MS,
  });
  const provider = new TracerProvider({
    resource: resourceFromAttributes({
      "host.name": hostname(),
      "process.pid": process.pid,
      ...parseKeyPairsIntoRecord(resource),
      "service.name": service,
    }),
    spanProcessors: [new BatchSpanProcessor({ exporter })],
  });
  const tracer = provider.getTracer("familiard");

  return {
    start(name, { parent, attributes, isClient }) {
      const parentContext = parseTraceParent(parent ?? "");
      const context = parentContext ? trace.setSpanContext(ROOT_CONTEXT, parentContext) : ROOT_CONTEXT;
      const span = tracer.startSpan(
        name,
        { attributes, kind: isClient ? SpanKind.CLIENT : SpanKind.INTERNAL },
        context,
      );
      const { traceId, spanId } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-01`,
        set(more) {
          span.setAttributes(more);
          if (more["error.type"]) span.setStatus({ code: SpanStatusCode.ERROR });
        },
        end: () => span.end(),
      };
    },
    [Symbol.asyncDispose]: () => provider.shutdown().catch(() => {}),
  };
}

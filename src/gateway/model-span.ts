// A call to a model, by OpenTelemetry's conventions for generative AI.

import type { Model } from "../config/config.ts";
import type { Cloud } from "../config/schema.ts";
import { annotate, inSpan } from "../host/tracing.ts";
import type { Tokens } from "../run/outcome.ts";

const CLOUD_NAMES: Record<Cloud, string> = {
  bedrock: "aws.bedrock",
  vertex: "gcp.vertex_ai",
  azure: "azure.ai.openai",
};

/** The span covers all tries of one request. `call` gives the provider's error, if there is one. */
export function inModelSpan<Failure extends { isOutage?: boolean }>(
  { name, provider }: Model,
  call: () => Promise<Failure | undefined>,
): Promise<Failure | undefined> {
  const attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": provider.cloud ? CLOUD_NAMES[provider.cloud] : provider.api,
    "gen_ai.request.model": name,
  };
  const callAndNote = async () => {
    const failure = await call();
    if (failure) annotate({ "error.type": failure.isOutage ? "outage" : "refused" });
    return failure;
  };
  return inSpan(`chat ${name}`, callAndNote, { attributes, isClient: true });
}

/** In those conventions, the input includes what was cached. */
export function annotateUsage({ input, output, cacheRead, cacheWrite }: Tokens): void {
  annotate({
    "gen_ai.usage.input_tokens": input + cacheRead + cacheWrite,
    "gen_ai.usage.output_tokens": output,
    "gen_ai.usage.cache_read.input_tokens": cacheRead,
    "gen_ai.usage.cache_creation.input_tokens": cacheWrite,
  });
}

// What a model costs and how much it can read: from a price list that ships with familiard. The operator's `prices` override it.

import type { Model } from "../config/config.ts";
import type { Cloud, Prices } from "../config/schema.ts";
import type { Tokens } from "../run/outcome.ts";
import { isClaudeAtLeast } from "./claude-thinking.ts";

/** One request's usage. `longCacheWrite` is the part of `cacheWrite` that is kept for an hour, at a higher price. */
export type Charge = Tokens & {
  isEstimate: boolean;
  longCacheWrite?: number;
  reportedCost?: number;
  /** Anthropic ran it in the US only, as a workspace's settings can demand. */
  isRegional?: boolean;
};

const LISTED_CLOUDS: Record<Cloud, string> = { bedrock: "aws", vertex: "google", azure: "azure" };

/** What Claude costs more when it is kept to a region. The price list has that only for Bedrock, whose ids name the region. */
const REGIONAL_FACTOR = 1.1;

/** The name within an id such as `us.anthropic.claude-sonnet-4-5-20250929-v1:0` or `claude-sonnet-4-5@20250929`. */
const CLAUDE_NAME = /claude-[a-z\d-]+?(?=-v\d|@|$)/;

export type ModelFacts = {
  /** In dollars. It is missing for a model that has no price. */
  costOf?(charge: Charge): number;
  /** The price list's name for the provider, such as `openai`, if it knows that provider. */
  vendor?: string;
  /** A cloud's model as its vendor's own API calls it, which is the name by which harnesses know what it can do. */
  directName?: string;
  listedWindow?: number;
};

export async function lookUpModel({ id, name, provider }: Model): Promise<ModelFacts> {
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const { cloud, api, region, base_url } = provider;
  const atAddress = findProvider(cloud ? { providerId: LISTED_CLOUDS[cloud] } : { providerApiUrl: base_url });
  // A proxy counts as the provider that it is named after. Under another name, a listed model may be running for free.
  const providerName = id.slice(0, id.indexOf("/"));
  const named = findProvider({ providerId: providerName });
  const listedProvider = atAddress ?? (named?.id === providerName ? named : undefined);
  const priceOf = (usage: Record<string, number>) =>
    listedProvider && calcPrice(usage, name, { providerId: listedProvider.id });

  const listed = priceOf({ input_tokens: 0 });
  const own = provider.prices?.[name];
  const isInVertexRegion = cloud === "vertex" && region !== "global" && isClaudeAtLeast(name, 4, 5);
  const byList = (charge: Charge) => {
    const factor = isInVertexRegion || (charge.isRegional && cloud !== "bedrock") ? REGIONAL_FACTOR : 1;
    return charge.reportedCost ?? (priceOf(listUsageOf(charge))?.total_price ?? 0) * factor;
  };
  const directName = cloud && listed ? (CLAUDE_NAME.exec(name)?.[0] ?? name) : undefined;
  return {
    costOf: own ? (charge) => costAt(own, charge) : listed ? byList : undefined,
    vendor: directName ? api : (atAddress ?? (listed ? listedProvider : undefined))?.id,
    directName,
    listedWindow: listed?.model.context_window,
  };
}

/** The price list counts cached tokens as part of the input. */
function listUsageOf({ input, output, cacheRead, cacheWrite, longCacheWrite = 0 }: Charge) {
  return {
    input_tokens: input + cacheRead + cacheWrite,
    output_tokens: output,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
    cache_write_1h_tokens: Math.min(longCacheWrite, cacheWrite),
  };
}

function costAt(prices: Prices, { input, output, cacheRead, cacheWrite }: Tokens): number {
  const perMillion =
    input * prices.input +
    output * prices.output +
    cacheRead * (prices.cache_read ?? prices.input / 10) +
    cacheWrite * (prices.cache_write ?? prices.input * 1.25);
  return perMillion / 1e6;
}

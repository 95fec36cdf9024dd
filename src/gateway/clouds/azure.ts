// Azure OpenAI's v1 API, and Claude in Microsoft Foundry. Both are their vendor's own API, with a deployment as the model.

import { bearerCredentials, directEndpoint, type Endpoint, type KeyedModel } from "../endpoint.ts";
import { withChatCompletions } from "./chat-completions.ts";

const SCOPE = "https://ai.azure.com/.default";

export function azureEndpoint(model: KeyedModel): Endpoint {
  const { key, provider } = model;
  const isClaude = provider.api === "anthropic";
  const { encode } = directEndpoint(model);
  let getToken: (() => Promise<string>) | undefined;
  return {
    encode: isClaude ? withChatCompletions(model, encode) : encode,
    async authorize() {
      if (key) return { headers: { [isClaude ? "x-api-key" : "api-key"]: key }, secrets: [key] };
      const { DefaultAzureCredential, getBearerTokenProvider } = await import("@azure/identity");
      getToken ??= getBearerTokenProvider(new DefaultAzureCredential(), SCOPE);
      return bearerCredentials(await getToken());
    },
  };
}

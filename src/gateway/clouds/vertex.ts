// Claude on Google Cloud's Vertex AI.

import { GoogleAuth } from "google-auth-library";
import { COUNT_TOKENS_PATH } from "../apis.ts";
import {
  bearerCredentials,
  type Endpoint,
  type KeyedModel,
  type ModelCall,
  type ProviderRequest,
  urlUnder,
} from "../endpoint.ts";
import { withChatCompletions } from "./chat-completions.ts";
import { asAnthropicError, pathSegment, splitHeaders } from "./messages.ts";

const DIALECT = { firstVersion: "vertex-2023-10-16", betas: ["claude-code-20250219"] };
const SCOPE = "https://www.googleapis.com/auth/cloud-platform";

export function vertexEndpoint(model: KeyedModel): Endpoint {
  // Without a project, the library would start `gcloud` and ask the metadata service for one.
  const auth = new GoogleAuth({ scopes: SCOPE, projectId: model.provider.project });
  return {
    encode: withChatCompletions(model, (call) => encode(call, model)),
    async authorize() {
      if (model.key) return bearerCredentials(model.key);
      // Beside the token, these can name the project whose quota a person's own credentials use.
      const headers = Object.fromEntries(await auth.getRequestHeaders());
      const token = headers.authorization?.replace(/^Bearer /, "");
      if (!token) throw new Error("Google's library gave no token.");
      return { headers, secrets: [token] };
    },
  };
}

function encode(call: ModelCall, { name, provider }: KeyedModel): ProviderRequest {
  const { headers, version, betas } = splitHeaders(call.headers, DIALECT);
  const { model: _, ...fields } = call.body;
  const isCount = call.path === COUNT_TOKENS_PATH;
  const method = isCount
    ? "count-tokens:rawPredict"
    : `${pathSegment(name)}:${fields.stream ? "streamRawPredict" : "rawPredict"}`;
  const location = `/projects/${provider.project}/locations/${provider.region}`;
  return {
    url: urlUnder(provider.base_url, `${location}/publishers/anthropic/models/${method}`),
    headers: { ...headers, ...(betas.length > 0 && { "anthropic-beta": betas.join(",") }) },
    body: JSON.stringify({ ...fields, ...(isCount && { model: name }), anthropic_version: version }),
    decode: { refusal: asAnthropicError },
  };
}

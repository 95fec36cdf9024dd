// The check of `familiard doctor` for a model on Bedrock, Vertex or Azure.

import { keyVariableOf } from "../config/clouds.ts";
import type { Familiar } from "../config/config.ts";
import type { Variables } from "../config/environment.ts";
import type { Cloud } from "../config/schema.ts";
import { APIS } from "../gateway/apis.ts";
import type { KeyedModel } from "../gateway/endpoint.ts";
import { isQuotaSpent, type Refusal } from "../gateway/outage.ts";
import { NoCredentials, ProviderClient } from "../gateway/provider-client.ts";
import { errorIn } from "../gateway/response-reader.ts";
import { messageOf } from "../host/errors.ts";
import { cut } from "../text/markdown.ts";
import { createRedactor } from "../text/redactor.ts";
import type { Checks } from "./checks.ts";

const TIMEOUT_MS = 30_000;

const FIXES: Record<Cloud, { credentials: string; permission: string; model: string }> = {
  bedrock: {
    credentials:
      "Give the worker an IAM role, or set AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    permission:
      "They need bedrock:InvokeModel and bedrock:InvokeModelWithResponseStream for this model, and the account needs access to it.",
    model:
      "Check the region, and the model's id. Most are an inference profile, which starts with global. or us.",
  },
  vertex: {
    credentials:
      "Give the worker a service account, set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login.",
    permission:
      "They need roles/aiplatform.user in the project, and the project needs the Vertex AI API enabled.",
    model: "Check the project, the region and the model's id, and enable the model in Model Garden.",
  },
  azure: {
    credentials:
      "Give the worker a managed or workload identity, run az login, name the resource's key with key_env, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.",
    permission: "An identity needs the role Cognitive Services User on the resource.",
    model: "Check base_url. The model's name must be that of a deployment in that resource.",
  },
};

/** Bedrock and Vertex say these with 400, as they do the fault that the probe has on purpose. */
const WRONG_MODEL =
  /model identifier is invalid|on-demand throughput|not servable in region|use case details/i;

export async function checkCloud(
  checks: Checks,
  { id, model }: Familiar,
  modelKeys: Variables,
): Promise<void> {
  const cloud = model?.provider.cloud;
  if (!model || !cloud) return;
  const keyVariable = keyVariableOf(model.provider) ?? "";
  const key = modelKeys[keyVariable];
  const source = key ? `the key in ${keyVariable}` : "the credentials that its library found";
  const redact = createRedactor(Object.values(modelKeys));
  const quote = (text: string) => cut(redact(text).replaceAll(/\s+/g, " "), 600);

  await checks.check(`cloud of ${id}`, async () => {
    const refusal = await probe({ ...model, key }).catch((error) => {
      throw new Error(
        error instanceof NoCredentials
          ? `There are no usable credentials for ${cloud}: ${quote(messageOf(error.cause))}\n${FIXES[cloud].credentials}`
          : `${model.provider.base_url} cannot be reached: ${quote(messageOf(error))}\nCheck the provider's region or base_url, and HTTPS_PROXY.`,
      );
    });
    if (!refusal)
      throw new Error(
        `${model.provider.base_url} accepts a request that ${cloud} would refuse, so something else answers there. Check base_url.`,
      );
    const message = errorIn(refusal.body) ?? refusal.body;
    const fix = fixFor(refusal, message, cloud);
    if (fix)
      throw new Error(`With ${source}, ${cloud} answers HTTP ${refusal.status}: ${quote(message)}\n${fix}`);
    return `${cloud} accepts ${source}`;
  });
}

/** Sends a request with no messages, which costs nothing: a cloud checks the credentials, and then refuses it with 400. */
async function probe(model: KeyedModel): Promise<Refusal | undefined> {
  const [first] = APIS[model.provider.api].routes;
  if (!first) return undefined;
  const [path, route] = first;
  const headers = model.provider.api === "anthropic" ? { "anthropic-version": "2023-06-01" } : undefined;
  const client = new ProviderClient(model, TIMEOUT_MS);
  const request = await client.encode({ path, headers: headers ?? {}, body: { model: model.name } });
  const credentials = await client.authorize(request, route);
  const answer = await client.send(request, credentials, AbortSignal.timeout(TIMEOUT_MS));
  if ("status" in answer) return answer;
  answer.accepted.destroy();
  return undefined;
}

function fixFor(refusal: Refusal, message: string, cloud: Cloud): string | undefined {
  const { credentials, permission, model } = FIXES[cloud];
  const { status } = refusal;
  if (isQuotaSpent(refusal, message)) return "Turn on the account's billing, or raise its quota.";
  // AWS answers 403 for a wrong key too, and Azure 401 for a missing role.
  if (status === 401 || status === 403)
    return `${permission} If they are wrong or have expired: ${credentials}`;
  if (status === 429 || status >= 500)
    return "Try again later. If it lasts, check the account's quota for this model.";
  return (status === 400 || status === 422) && !WRONG_MODEL.test(message) ? undefined : model;
}

// Bedrock, Vertex and Azure on loopback, each with the service that gives a workload its credentials.

import { createHash, createHmac } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { Socket } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { EventStreamCodec } from "@smithy/core/event-streams";
import { fromUtf8, toUtf8 } from "@smithy/core/serde";
import { expect, onTestFinished, vi } from "vitest";
import { listen } from "../../src/host/sockets.ts";
import { testFolder, untilTestEnds } from "./folders.ts";

export const AWS_KEY = { accessKeyId: "ASIAOFTHEROLE", secretAccessKey: "the-secret-of-the-role" };
/** What each cloud gives for the workload's identity. On AWS it is the session token. */
export const TOKEN = "the/cloud-token+0123456789==";
const IDENTITY = "the-identity-of-the-pod";

export const CLOUD_MODELS = {
  bedrock: "us.anthropic.claude-sonnet-4-6",
  vertex: "claude-sonnet-4-6",
  azure: "gpt-5.5",
};

/** With these, no library asks a metadata service, starts a program or reads the real home folder. */
export const noLookups = (home) => ({
  HOME: home,
  AWS_EC2_METADATA_DISABLED: "true",
  METADATA_SERVER_DETECTION: "none",
  // Google's library skips that detection on a machine that looks like Google's. Nothing listens here.
  GCE_METADATA_HOST: "127.0.0.1:1",
  // Otherwise it starts gcloud, and then asks Google, to learn the project.
  GOOGLE_CLOUD_PROJECT: "acme",
  AZURE_TOKEN_CREDENTIALS: "EnvironmentCredential",
});

/** The libraries do not use `fetch`, so they are stopped at the socket, and the test fails. */
function refuseOtherHosts() {
  const [refused, { connect }] = [[], Socket.prototype];
  Socket.prototype.connect = function (...args) {
    const [{ host }] = args.flat();
    if (!host || ["127.0.0.1", "localhost"].includes(host)) return connect.apply(this, args);
    refused.push(host);
    throw new Error(`A test tried to reach ${host}.`);
  };
  onTestFinished(() => {
    Socket.prototype.connect = connect;
    expect(refused).toEqual([]);
  });
}

/** Gives this process `variables` until the test ends, in place of any that it has for a cloud or a proxy. */
export function useVariables(variables) {
  for (const name of Object.keys(process.env))
    if (/^(AWS|GOOGLE|GCE|CLOUDSDK|AZURE|IDENTITY|MSI|ANTHROPIC|OPENAI)_|_PROXY$/i.test(name))
      vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** One frame of Bedrock's stream: a model's event, or with `exception` an error. */
export function frame(payload, exception) {
  const headers = exception
    ? { ":message-type": "exception", ":exception-type": exception }
    : { ":message-type": "event", ":event-type": "chunk" };
  const body = exception ? payload : { bytes: Buffer.from(JSON.stringify(payload)).toString("base64") };
  return new EventStreamCodec(toUtf8, fromUtf8).encode({
    headers: Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [name, { type: "string", value }]),
    ),
    body: fromUtf8(JSON.stringify(body)),
  });
}

export const framed = (body) =>
  new Response(Array.isArray(body) ? Buffer.concat(body) : body, {
    headers: { "content-type": "application/vnd.amazon.eventstream" },
  });

/** Checks a SigV4 signature by AWS's description of it, with none of the library that made it. */
function isSigned({ url, headers, body }) {
  const [, scope, names, signature] =
    /Credential=ASIAOFTHEROLE\/(\d{8}\/eu-west-1\/bedrock\/aws4_request), SignedHeaders=(\S+), Signature=(\w+)/.exec(
      headers.authorization,
    ) ?? [];
  if (!signature || headers["x-amz-security-token"] !== TOKEN) return false;
  const hash = (value) => createHash("sha256").update(value).digest("hex");
  const path = url.split("/").map(encodeURIComponent).join("/");
  const signed = names.split(";").map((name) => `${name}:${headers[name]}\n`);
  const canonical = ["POST", path, "", signed.join(""), names, hash(body)].join("\n");
  const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hash(canonical)].join("\n");
  const hmac = (key, value) => createHmac("sha256", key).update(value).digest();
  return (
    [...scope.split("/"), toSign].reduce(hmac, `AWS4${AWS_KEY.secretAccessKey}`).toString("hex") === signature
  );
}

const TOKEN_SERVICES = {
  "/aws/": () =>
    new Response(`<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
      <AccessKeyId>${AWS_KEY.accessKeyId}</AccessKeyId><SecretAccessKey>${AWS_KEY.secretAccessKey}</SecretAccessKey>
      <SessionToken>${TOKEN}</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
      </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`),
  "/google": () => Response.json({ access_token: TOKEN, token_type: "Bearer", expires_in: 3600 }),
  "/entra": () =>
    Response.json({ access_token: TOKEN, expires_on: String(Math.floor(Date.now() / 1000) + 86_400) }),
};

async function workloadVariables(cloud, url, folder) {
  const [identity, settings] = [join(folder, "identity"), join(folder, "google.json")];
  await writeFile(identity, IDENTITY);
  const account = {
    type: "external_account",
    audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/p",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${url}/google`,
    credential_source: { file: identity },
  };
  await writeFile(settings, JSON.stringify(account));
  return {
    bedrock: {
      AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/familiard",
      AWS_WEB_IDENTITY_TOKEN_FILE: identity,
      AWS_ENDPOINT_URL_STS: `${url}/aws/`,
    },
    vertex: { GOOGLE_APPLICATION_CREDENTIALS: settings },
    // A managed identity as App Service offers it. The library would confirm any other authority with Microsoft's.
    azure: {
      AZURE_TOKEN_CREDENTIALS: "ManagedIdentityCredential",
      IDENTITY_ENDPOINT: `${url}/entra`,
      IDENTITY_HEADER: IDENTITY,
    },
  }[cloud];
}

/** Has a scripted model answer a request, as that cloud would. */
async function relay(cloud, { url, headers, body }, model) {
  if (url.includes("count-tokens"))
    return Response.json(cloud === "bedrock" ? { inputTokens: 7 } : { input_tokens: 7 });
  const { anthropic_version, anthropic_beta, ...fields } = JSON.parse(body);
  const betas = String(anthropic_beta ?? headers["anthropic-beta"]);
  const isMisshapen = !anthropic_version || fields.model || (cloud === "bedrock" && "stream" in fields);
  if (cloud !== "azure" && (isMisshapen || /advanced-tool-use|prompt-caching-scope/.test(betas)))
    return Response.json({ message: "Malformed input request, or invalid beta flag" }, { status: 400 });

  const isFramed = url.endsWith("invoke-with-response-stream");
  const path = cloud === "azure" ? url.replace(/^\/(openai|anthropic)/, "") : "/v1/messages";
  const answer = await fetch(model.url + path, {
    method: "POST",
    headers: { "x-api-key": model.key },
    body: JSON.stringify({ model: "claude-sonnet-4-6", ...fields, ...(isFramed && { stream: true }) }),
  });
  if (!isFramed || !answer.ok) return answer;
  return framed((await answer.text()).match(/(?<=^data: ).*/gm).map((data) => frame(JSON.parse(data))));
}

/**
 * A cloud in front of the scripted `model`. `answer` may give a response of its own to an authorized request. `variables` are
 * those of a workload there, `provider` is its entry in `familiard.yml`, and `received` has the requests to the model.
 */
export async function startCloud(cloud, { model, answer, key } = {}) {
  refuseOtherHosts();
  const received = [];
  const respond = async (request) => {
    const { url, headers } = request;
    const tokenService = TOKEN_SERVICES[url.split("?")[0]];
    if (tokenService)
      return JSON.stringify(request).includes(IDENTITY) ? tokenService() : new Response("", { status: 400 });
    received.push(request);
    const given = headers["api-key"] ?? headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", "");
    const isAuthorized = key ? given === key : cloud === "bedrock" ? isSigned(request) : given === TOKEN;
    if (!isAuthorized) return Response.json({ error: { message: `Wrong: ${given}` } }, { status: 403 });
    return (await answer?.(request, received.length)) ?? relay(cloud, request, model);
  };
  const server = createServer(async (request, response) => {
    const reply = await respond({ url: request.url, headers: request.headers, body: await text(request) });
    const headers = { "content-type": reply.headers.get("content-type") ?? "text/plain" };
    await pipeline(reply.body, response.writeHead(reply.status, headers)).catch(() => {});
  });
  const { url } = untilTestEnds(await listen(server));
  const folder = await testFolder();
  const place = { bedrock: { region: "eu-west-1" }, vertex: { region: "global", project: "acme" } }[cloud];
  return {
    url,
    received,
    provider: { cloud, base_url: url, ...place },
    bare: noLookups(folder),
    variables: { ...noLookups(folder), ...(await workloadVariables(cloud, url, folder)) },
  };
}

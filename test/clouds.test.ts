// Bedrock, Vertex and Azure behind the gateway. test/slow/clouds.test.ts has the vendors' SDKs and the real harnesses.

import { describe, expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { readModelKeys, secretPathsOf } from "../src/config/environment.ts";
import { lookUpModel } from "../src/gateway/prices.ts";
import { Checks } from "../src/setup/checks.ts";
import { checkCloud } from "../src/setup/cloud-checks.ts";
import { startCloudGateway } from "./support/cloud-gateway.ts";
import { CLOUD_MODELS, frame, framed, startCloud, TOKEN, useVariables } from "./support/clouds.ts";

const HELLO = { max_tokens: 100, messages: [{ role: "user", content: "Hello" }] };
const STREAMED = { ...HELLO, stream: true };
const START = { type: "message_start", message: { usage: { input_tokens: 5 } } };

function familiarOn(provider, name = "m", providerName = "mine") {
  const familiars = [{ id: "cody", harness: "pi", model: `${providerName}/${name}` }];
  return parseConfig(JSON.stringify({ familiars, providers: { [providerName]: provider } }), "f.yml")
    .familiars[0];
}

describe("a provider's entry", () => {
  const vertex = (region) => ({ cloud: "vertex", region, project: "acme" });

  test.each([
    [{ cloud: "bedrock", region: "eu-west-1" }, "https://bedrock-runtime.eu-west-1.amazonaws.com/"],
    [vertex("global"), "https://aiplatform.googleapis.com/v1"],
    [vertex("eu"), "https://aiplatform.eu.rep.googleapis.com/v1"],
    [vertex("us-east5"), "https://us-east5-aiplatform.googleapis.com/v1"],
    [{ cloud: "azure", base_url: "https://a.test" }, "https://a.test/openai/v1"],
    [{ cloud: "azure", base_url: "https://a.test", api: "anthropic" }, "https://a.test/anthropic"],
    [{ cloud: "azure", base_url: "https://a.test/own" }, "https://a.test/own"],
  ])("%j is at %s, without the key of the built-in provider that it replaces", (entry, url) => {
    const { base_url, key_env } = familiarOn(entry, "m", "anthropic").model.provider;
    expect([base_url, key_env]).toEqual([url, undefined]);
  });

  test.each([
    [{ cloud: "vertex" }, "needs a region and a project"],
    [{ cloud: "azure" }, "needs a base_url"],
    [{ cloud: "azure", base_url: "http://a.test" }, "needs an https base_url"],
    [{ cloud: "bedrock", region: "a.test/" }, "expected a region"],
    [{ cloud: "bedrock", region: "us-east-1", api: "openai" }, "api must be anthropic"],
    [{ cloud: "bedrock", region: "us-east-1", project: "p" }, "takes no project"],
    [{ api: "openai", base_url: "https://a.test", region: "eu" }, "need a cloud"],
  ])("%j is refused", (entry, message) => expect(() => familiarOn(entry)).toThrow(message));

  test.each([
    [
      { cloud: "bedrock", region: "us-east-1" },
      "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
      0.3,
      "claude-sonnet-4-5-20250929",
    ],
    [{ cloud: "bedrock", region: "us-east-1" }, "us.anthropic.claude-sonnet-4-6", 0.33, "claude-sonnet-4-6"],
    [vertex("global"), "claude-sonnet-4-5@20250929", 0.3, "claude-sonnet-4-5"],
    [vertex("eu"), "claude-sonnet-4-6", 0.33, "claude-sonnet-4-6"],
    [{ cloud: "azure", base_url: "https://a.test" }, "gpt-5.4", 0.25, "gpt-5.4"],
  ])("%j prices %s at %d, and tells harnesses of %s", async (entry, name, cost, directName) => {
    const facts = await lookUpModel(familiarOn(entry, name).model);
    expect(facts.costOf({ input: 100_000, output: 0, cacheRead: 0, cacheWrite: 0 })).toBeCloseTo(cost);
    expect(facts.directName).toBe(directName);
  });

  test("makes its cloud's secrets known, and their files unmountable", () => {
    const variables = {
      AZURE_CLIENT_SECRET: "s",
      AZURE_CLIENT_ID: "i",
      AZURE_FEDERATED_TOKEN_FILE: "/t",
      HOME: "/h",
    };
    expect(readModelKeys(variables, [familiarOn({ cloud: "azure", base_url: "https://a.test" })])).toEqual({
      modelKeys: { AZURE_CLIENT_SECRET: "s" },
      missing: [],
    });
    expect(secretPathsOf(variables)).toEqual(expect.arrayContaining(["/t", "/h/.aws", "/h/.config/gcloud"]));
  });
});

describe.each([
  ["bedrock", "/model/us.anthropic.claude-sonnet-4-6/invoke-with-response-stream"],
  [
    "vertex",
    "/v1/projects/acme/locations/global/publishers/anthropic/models/claude-sonnet-4-6:streamRawPredict",
  ],
])("on %s", (cloud, path) => {
  test("a workload's identity gets an answer after an outage, and the harness chooses nothing", async () => {
    const answer = (_, count) =>
      count === 1 ? Response.json({ message: "Slow down" }, { status: 429 }) : undefined;
    const gateway = await startCloudGateway(cloud, { answer });
    const theirs = {
      model: "../theirs",
      anthropic_version: "theirs",
      anthropic_beta: ["theirs"],
      region: "theirs",
    };
    const headers = Object.fromEntries(
      ["authorization", "x-goog-user-project", "x-amz-security-token", "x-amzn-bedrock-service-tier"].map(
        (name) => [name, "theirs"],
      ),
    );
    headers["anthropic-beta"] = "theirs, advanced-tool-use-2025-11-20";
    const response = await gateway.post("/v1/messages?theirs", { ...STREAMED, ...theirs }, headers);

    expect(await response.text()).toMatch(/^event: message_start\n[\s\S]*Hi\.[\s\S]*message_stop/);
    expect(gateway.received.map(({ url }) => url)).toEqual([path, path]);
    expect(JSON.stringify(gateway.received)).not.toContain("theirs");
    expect(JSON.stringify(gateway.received[1])).toMatch(/tool-search-tool-2025-10-19/);
    expect(JSON.parse(gateway.received[1].body).anthropic_version).toMatch(`${cloud}-2023`);
    expect(await gateway.usage()).toMatchObject({ requests: 1, input: 1000, isEstimate: false });
    expect((await gateway.post(path, STREAMED)).status).toBe(404);
  });

  test("an error reaches the harness in Anthropic's form, without the credentials that it quotes", async () => {
    const answer = ({ headers }) => {
      const message = `Bad ${headers.authorization} ${headers["x-amz-security-token"]}`;
      const error = cloud === "bedrock" ? { message } : [{ error: { code: 403, message } }];
      return new Response(JSON.stringify(error).replaceAll("/", "\\/"), { status: 403 });
    };
    const gateway = await startCloudGateway(cloud, { answer });
    const { error } = await (await gateway.post("/v1/messages", HELLO)).json();
    expect(error).toEqual({
      type: "permission_error",
      message: expect.stringMatching(/^Bad .*\[redacted\]/),
    });
    expect(error.message + gateway.model.lastFailure.message).not.toMatch(/cloud-token|ASIA|Signature=\w/);
  });

  test("with no credentials, the run is stopped and nothing is sent", async () => {
    const gateway = await startCloudGateway(cloud, { isBare: true });
    await gateway.post("/v1/messages", HELLO);
    expect(gateway.budget.signal.reason.message).toMatch(`no credentials for ${cloud}`);
    expect([gateway.received, (await gateway.usage()).requests]).toEqual([[], 0]);
  });
});

test.each([
  ["an exception", frame({ message: "Busy" }, "throttlingException"), "Busy"],
  ["half a frame", frame(START).subarray(0, 30), "The answer stopped halfway."],
  ["a damaged frame", frame(START).fill(0, 90, 100), "The answer stopped halfway."],
])("%s in Bedrock's stream is an outage", async (_, last, message) => {
  const gateway = await startCloudGateway("bedrock", { answer: () => framed([frame(START), last]) });
  await gateway
    .post("/v1/messages", STREAMED)
    .then((response) => response.text())
    .catch(() => {});
  await expect.poll(() => gateway.model.lastFailure).toMatchObject({ message, isOutage: true });
});

test("Bedrock's events are passed on as they come, and its silences are filled", async () => {
  const answer = () => framed(new ReadableStream({ start: (stream) => stream.enqueue(frame(START)) }));
  const gateway = await startCloudGateway("bedrock", { answer, timings: { modelIdleMs: 4000 } });
  let seen = "";
  for await (const text of (await gateway.post("/v1/messages", STREAMED)).body.pipeThrough(
    new TextDecoderStream(),
  )) {
    seen += text;
    if (seen.includes("}\n\n:\n\n")) break;
  }
  expect(seen).toContain(`event: message_start\ndata: ${JSON.stringify(START)}\n\n:\n\n`);
});

describe("doctor", () => {
  const refusing = (status, message) => () => Response.json({ error: { message } }, { status });
  const KEY = "the-right-key-0123";

  test.each([
    ["bedrock", {}, "ok", /accepts the credentials/],
    ["bedrock", { isBare: true }, "failed", /no usable credentials[\s\S]*IAM role/],
    [
      "bedrock",
      { key: KEY, keys: { AWS_BEARER_TOKEN_BEDROCK: KEY } },
      "ok",
      /key in AWS_BEARER_TOKEN_BEDROCK/,
    ],
    [
      "bedrock",
      { answer: refusing(400, "The provided model identifier is invalid.") },
      "failed",
      /inference profile/,
    ],
    ["azure", { answer: () => new Response("<h1>Sign in</h1>") }, "failed", /something else answers/],
    ["vertex", { isBare: true }, "failed", /no usable credentials[\s\S]*GOOGLE_APPLICATION_CREDENTIALS/],
    [
      "vertex",
      { answer: refusing(403, `Denied ${TOKEN}`) },
      "failed",
      /Denied \[redacted\]\n.*aiplatform\.user/,
    ],
    [
      "azure",
      { key: KEY, keys: { AZURE_OPENAI_API_KEY: "a-wrong-key-0123" } },
      "failed",
      /AZURE_OPENAI_API_KEY.*Wrong: \[redacted\]/,
    ],
    [
      "azure",
      { key: KEY, keys: { AZURE_OPENAI_API_KEY: KEY }, answer: refusing(404, "None") },
      "failed",
      /deployment/,
    ],
  ])("on %s with %j says %s", async (name, { isBare, keys = {}, ...options }, status, detail) => {
    const cloud = await startCloud(name, { answer: refusing(400, "messages: Field required"), ...options });
    useVariables(isBare ? cloud.bare : cloud.variables);
    const checks = new Checks(() => {});
    await checkCloud(checks, familiarOn(cloud.provider, CLOUD_MODELS[name]), keys);
    expect(checks.results).toEqual([
      { name: "cloud of cody", status, detail: expect.stringMatching(detail) },
    ]);
  });
});

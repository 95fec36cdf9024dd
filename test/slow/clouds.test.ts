// The gateway's requests to each cloud beside those of the vendor's own SDK, and real harnesses on each cloud.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { AnthropicBedrock } from "@anthropic-ai/bedrock-sdk";
import Anthropic from "@anthropic-ai/sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import { DefaultAzureCredential, getBearerTokenProvider } from "@azure/identity";
import { execa } from "execa";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { startCloudGateway } from "../support/cloud-gateway.ts";
import { CLOUD_MODELS, startCloud } from "../support/clouds.ts";
import { command } from "../support/commands.ts";
import { PROGRAMS, running, using } from "../support/harnesses.ts";
import { solveWith } from "../support/runner.ts";
import { setStage } from "../support/stage.ts";

const ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc";
const KEY = "the-key-of-the-cloud";
const messages = [{ role: "user", content: "Hello" }];

/** What a cloud reads of a request. The stand-in has checked each signature, and those differ with the time. */
function essence({ url, headers, body }) {
  const json = JSON.parse(body);
  const counted = json.input?.invokeModel?.body;
  return {
    url,
    body: counted ? JSON.parse(Buffer.from(counted, "base64")) : json,
    authorization: headers.authorization?.replace(/\/\d{8}\/(.*?),.*/, " $1"),
    // Bedrock takes the betas from the body.
    betas: url.startsWith("/model/") ? undefined : headers["anthropic-beta"],
    ...Object.fromEntries(
      [
        "accept",
        "content-type",
        "anthropic-version",
        "x-api-key",
        "x-amz-security-token",
        "x-goog-user-project",
      ].map((name) => [name, headers[name]]),
    ),
  };
}

async function compare(gateway, clients, calls) {
  for (const call of calls) {
    const [theirs, ours] = [await call(clients.own), await call(clients.viaGateway)];
    expect(ours).toEqual(theirs);
    const [theirRequest, ourRequest] = gateway.received.splice(0).map(essence);
    expect(ourRequest).toEqual(theirRequest);
  }
}

describe("the gateway sends what the vendor's SDK sends, and gives the same answers,", () => {
  const bedrock = (baseURL, apiKey) => new AnthropicBedrock({ baseURL, apiKey, awsRegion: "eu-west-1" });
  const vertex = (url) => new AnthropicVertex({ baseURL: `${url}/v1`, region: "global", projectId: "acme" });

  test.each([
    ["bedrock", { name: "eu.anthropic.claude-sonnet-4-5-20250929-v1:0" }, bedrock],
    ["bedrock", { name: ARN }, bedrock],
    ["bedrock", { name: CLOUD_MODELS.bedrock, key: KEY }, bedrock],
    ["vertex", { name: "claude-sonnet-4-5@20250929" }, vertex],
  ])("on %s with %j", async (cloud, options, connect) => {
    const gateway = await startCloudGateway(cloud, options);
    const own = connect(gateway.cloudUrl, options.key);
    const request = { model: options.name, messages, betas: ["context-1m-2025-08-07", "effort-2025-11-24"] };
    const thinking = { type: "enabled", budget_tokens: 2000 };
    const said = ({ content, usage }) => [content, usage.input_tokens];
    await compare(gateway, { own, viaGateway: new Anthropic({ baseURL: gateway.url, apiKey: "none" }) }, [
      ({ beta }) => beta.messages.create({ ...request, max_tokens: 9 }).then(said),
      ({ beta }) =>
        beta.messages
          .stream({ ...request, max_tokens: 9 })
          .finalMessage()
          .then(said),
      ({ beta }) => beta.messages.countTokens({ ...request, thinking }),
    ]);
  });

  test("on azure", async () => {
    const gateway = await startCloudGateway("azure");
    const apiKey = getBearerTokenProvider(new DefaultAzureCredential(), "https://ai.azure.com/.default");
    const clients = {
      own: new OpenAI({ baseURL: `${gateway.cloudUrl}/openai/v1/`, apiKey }),
      viaGateway: new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: "none" }),
    };
    const model = CLOUD_MODELS.azure;
    await compare(gateway, clients, [
      async ({ responses }) => (await responses.create({ model, input: "Hello", store: false })).usage,
      async ({ chat }) => (await chat.completions.create({ model, messages })).choices,
    ]);
    expect((await gateway.usage()).cost).toBeGreaterThan(0);
  });
});

test.each(["bedrock", "vertex", "azure"])(
  "Claude on %s serves Chat Completions, with tools",
  async (cloud) => {
    const script = ({ outputs }) =>
      outputs.length === 0 ? { call: "look", input: { at: "it" } } : { say: `Saw ${outputs[0]}` };
    const gateway = await startCloudGateway(cloud, {
      script,
      api: "anthropic",
      name: "claude-opus-4-7",
      key: KEY,
    });
    const { completions } = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: "none" }).chat;
    const tools = [{ type: "function", function: { name: "look", parameters: { type: "object" } } }];
    const ask = [{ role: "system", content: "Be brief" }, ...messages];

    const streamed = completions.stream({ model: "m", messages: ask, tools, temperature: 0 });
    const [{ message, finish_reason }] = (await streamed.finalChatCompletion()).choices;
    expect([finish_reason, message.tool_calls[0].function]).toMatchObject([
      "tool_calls",
      { name: "look", arguments: '{"at":"it"}' },
    ]);
    const result = { role: "tool", tool_call_id: message.tool_calls[0].id, content: "a cat" };
    const { choices } = await completions.create({ model: "m", messages: [...ask, message, result], tools });
    expect(choices[0].message.content).toMatch(/^Saw .*a cat/);
    expect(JSON.parse(gateway.received[0].body)).not.toHaveProperty("temperature");
    expect(JSON.parse(gateway.received[1].body).system).toEqual([{ type: "text", text: "Be brief" }]);
    expect(await gateway.usage()).toMatchObject({ requests: 2, isEstimate: false });
  },
);

test.each([
  ["claude-code", "bedrock"],
  ["claude-code", "vertex"],
  ["codex", "azure"],
])(
  "familiard run has %s work on %s, by .env alone, and the sandbox sees no credential",
  async (driver, name) => {
    const looking = "{ env; cat /proc/[0-9]*/environ /session/*; } > seen.txt 2>&1; echo done";
    const program = PROGRAMS.find((each) => each.name === driver);
    const stage = await setStage({
      ...using(program, { familiar: { model: `mine/${CLOUD_MODELS[name]}` } }),
      model: running(looking),
    });
    const cloud = await startCloud(name, { model: { url: stage.modelUrl, key: stage.variables.MODEL_KEY } });
    const repo = join(stage.folder, "clone");
    await execa("git", ["clone", "--quiet", stage.repo.gitDir, repo]);
    await writeFile(
      join(stage.folder, "familiard.yml"),
      JSON.stringify({ ...stage.file, providers: { mine: cloud.provider } }),
    );
    const lines = Object.entries(cloud.variables).map((pair) => pair.join("="));
    await writeFile(join(stage.folder, ".env"), lines.join("\n"));

    const { stdout, all } = await command(["run", "--repo", repo, "--json", "Look"], {
      cwd: stage.folder,
      env: { ...cloud.bare, AZURE_TOKEN_CREDENTIALS: cloud.variables.AZURE_TOKEN_CREDENTIALS },
    });
    const { status, branch, usage } = JSON.parse(stdout);
    expect([status, usage.requests, usage.cost > 0], all).toEqual(["done", 2, true]);
    const seen = (await execa("git", ["show", `${branch}:seen.txt`], { cwd: repo })).stdout;
    expect(seen).toContain("_BASE_URL=");
    expect(seen + all).not.toMatch(/cloud-token|of-the-role|of-the-pod|AWS_ROLE|GOOGLE_APP|IDENTITY_/);
  },
);

test("a spend limit ends the run before Claude Code can try again, and keeps its work", async () => {
  const message = "This request would exceed your account's monthly spend limit.";
  let refusals = 0;
  const model = ({ outputs }) => {
    if (outputs.length === 0) return { run: "echo half > work.txt" };
    refusals += 1;
    return Response.json({ error: { type: "rate_limit_error", message } }, { status: 429 });
  };
  const outcome = await solveWith({ ...using(PROGRAMS.find(({ name }) => name === "claude-code")), model });
  expect(outcome.told).toMatch(/used up its credit or quota[\s\S]*monthly spend limit/);
  expect([outcome.hasWork, refusals]).toEqual([true, 1]);
});

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { DEFAULT_POLICY } from "../src/config/policy.ts";
import { DEFAULT_TIMINGS } from "../src/config/timings.ts";
import { Gateway } from "../src/gateway/gateway.ts";
import { lookUpModel } from "../src/gateway/prices.ts";
import { listen } from "../src/host/sockets.ts";
import { untilTestEnds } from "./support/folders.ts";

const KEY = "the-real-key";
const EVENTS = { "content-type": "text/event-stream" };

async function startGateway(
  answer,
  {
    api = "openai",
    path = "/v1",
    name = "m",
    policy,
    prices,
    timings,
    deadline = Number.POSITIVE_INFINITY,
  } = {},
) {
  const [received, outages] = [[], []];
  const server = createServer(async (request, response) => {
    received.push({ url: request.url, headers: request.headers, body: await text(request) });
    answer(response, received.length);
  });
  const provider = untilTestEnds(await listen(server));
  const model = { id: `${api}/${name}`, name, provider: { api, base_url: provider.url + path, prices } };
  const gateway = new Gateway({
    model: { ...model, ...(await lookUpModel(model)), key: KEY },
    policy: { ...DEFAULT_POLICY, ...policy },
    operatorHosts: [],
    clock: { deadline },
    timings: { ...DEFAULT_TIMINGS, modelRetryMs: 1, ...timings },
    onOutage: (status) => outages.push(status),
  });
  const { url } = untilTestEnds(await listen(gateway.serverFor("harness").server));
  const post = (route = "/v1/responses", init = {}) =>
    fetch(url + route, { method: "POST", body: "{}", ...init });
  return {
    budget: gateway.budget,
    lastFailure: () => gateway.model.lastFailure?.message,
    outages,
    /** The run's usage, once a request with `body` has ended in any way. */
    async usageAfter(body = {}, route = "/v1/responses") {
      await post(route, { body: JSON.stringify(body) })
        .then((response) => response.text())
        .catch(() => {});
      await gateway.budget.drained();
      return gateway.budget.usage;
    },
    received,
    post,
    provider: server,
  };
}

test.each([
  [
    "openai",
    "/api/v1/",
    "/v1/chat/completions",
    "/api/v1/chat/completions",
    { authorization: `Bearer ${KEY}` },
  ],
  ["anthropic", "", "/v1/messages?beta=true", "/v1/messages?beta=true", { "x-api-key": KEY }],
])(
  "a request to %s goes out with the real key, and none of the harness's",
  async (api, path, route, url, key) => {
    const gateway = await startGateway((response) => response.end("ok"), { api, path });
    const headers = {
      authorization: "Bearer theirs",
      "x-api-key": "theirs",
      "openai-project": "theirs",
      "anthropic-version": "1",
    };
    expect(await (await gateway.post(route, { headers })).text()).toBe("ok");
    expect(gateway.received).toMatchObject([
      { url, body: '{"model":"m"}', headers: { ...key, "anthropic-version": "1" } },
    ]);
    expect(JSON.stringify(gateway.received)).not.toContain("theirs");
  },
);

test("an answer streams through before it has ended, and a harness that leaves ends it", async () => {
  let upstream = null;
  const gateway = await startGateway((response) => {
    upstream = response;
    response.writeHead(200, EVENTS).write("data: first\n\n");
  });
  const reader = (await gateway.post()).body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toBe("data: first\n\n");
  await reader.cancel();
  await expect.poll(() => upstream.destroyed).toBe(true);
  expect(gateway.lastFailure()).toBeUndefined();
});

test("no other route of the provider is served", async () => {
  const gateway = await startGateway((response) => response.end());
  for (const route of ["/v1/files", "/v1/responses/resp_1", "/v1/responses/..%2ffiles", "/v1/messages"]) {
    expect((await gateway.post(route)).status).toBe(404);
  }
  expect((await gateway.post("/v1/responses", { method: "DELETE" })).status).toBe(404);
  expect(gateway.received).toEqual([]);
});

test("a key that the provider quotes does not get back to the harness", async () => {
  const gateway = await startGateway((response) =>
    response.writeHead(401).end(`{"error":{"message":"Wrong key ${KEY}"}}`),
  );
  expect(await (await gateway.post()).json()).toEqual({ error: { message: "Wrong key [redacted]" } });
  expect(gateway.lastFailure()).toBe("HTTP 401: Wrong key [redacted]");
});

test.each([
  ['{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}', "Overloaded"],
  ['{"type":"response.failed","response":{"error":{"message":"Too long"}}}', "Too long"],
  ['{"type":"response.completed","response":{"error":null}}', undefined],
  ['{"type":"response.completed","delta":"{\\"error\\":\\"only text\\"}"}', undefined],
])("the event %s is the failure %s", async (data, failure) => {
  const gateway = await startGateway((response) => response.writeHead(200, EVENTS).end(`data: ${data}\n\n`));
  expect(await (await gateway.post()).text()).toBe(`data: ${data}\n\n`);
  expect(gateway.lastFailure()).toBe(failure);
});

test("an answer that stops halfway, and a provider that is down, are failures", async () => {
  const gateway = await startGateway((response) =>
    response.writeHead(200, EVENTS).write("data: a", () => response.destroy()),
  );
  await expect((await gateway.post()).text()).rejects.toThrow();
  expect(gateway.lastFailure()).toContain("stopped halfway");

  gateway.provider.on("connection", (socket) => socket.destroy());
  expect((await gateway.post()).status).toBe(502);
  expect(gateway.lastFailure()).toContain("cannot be reached");
});

describe("an outage", () => {
  const refusing = (status, headers, body) => (response, count) =>
    count < 4 ? response.writeHead(status, headers).end(body) : response.end("{}");

  test.each([429, 503, 529])("with status %i is waited out, told once, and not counted", async (status) => {
    const gateway = await startGateway(refusing(status));
    expect((await gateway.usageAfter()).requests).toBe(1);
    expect([gateway.received.length, gateway.outages, gateway.lastFailure()]).toEqual([
      4,
      [status],
      undefined,
    ]);
  });

  test.each([
    [
      "a request is larger than the account's rate limit",
      refusing(
        429,
        {},
        '{"error":{"code":"rate_limit_exceeded","message":"Request too large for gpt-5.5 on tokens per min (TPM)"}}',
      ),
    ],
    ["the provider says not to retry", refusing(429, { "x-should-retry": "false" })],
    ["the wait would outlast the run", refusing(429, { "retry-after": "3600" })],
  ])("is not waited out when %s", async (_, answer) => {
    const gateway = await startGateway(answer, { deadline: Date.now() + 600_000 });
    expect((await gateway.post()).status).toBe(429);
    expect([gateway.received.length, gateway.lastFailure()]).toEqual([
      1,
      expect.stringContaining("HTTP 429"),
    ]);
  });

  const ended = (status, error, headers) => (response) =>
    response.writeHead(status, headers).end(JSON.stringify({ error }));

  test.each([
    [429, { message: "This request would exceed your account's monthly spend limit." }],
    [429, { message: "No more", details: { error_code: "enforced_spend_limit_reached" } }],
    [429, { message: "Pay", code: "insufficient_quota" }],
    [429, { message: "Pay", code: "credit_balance_exhausted" }],
    [429, { message: "Pay", code: "organization_usage_limit_exceeded" }],
    [429, { message: "Too many tokens per day, please wait before trying again." }],
    [400, { message: "Your credit balance is too low to access the Anthropic API." }],
    [400, { message: "You have reached your specified workspace API usage limits." }],
    [402, { message: "Insufficient credits" }],
    [403, { message: "Pay", details: [{ reason: "BILLING_DISABLED" }] }],
    [200, { message: "Pay", code: "insufficient_quota" }],
  ])("is not what %i with %j is: that stops the run, and says why", async (status, error) => {
    const gateway = await startGateway(ended(status, error), { deadline: Date.now() + 1000 });
    await gateway.usageAfter();
    await gateway.usageAfter();
    expect(gateway.received).toHaveLength(1);
    expect(gateway.budget.signal.reason).toMatchObject({
      message: expect.stringContaining("used up its credit or quota"),
      detail: expect.stringContaining(error.message),
    });
  });

  test.each([
    [
      429,
      {
        message: "Quota exceeded for online_prediction_requests_per_base_model",
        status: "RESOURCE_EXHAUSTED",
      },
    ],
    [
      400,
      { message: 'Unknown tool: Your credit balance is too low, spend limit, "code":"insufficient_quota"' },
    ],
    [402, { message: "In flight" }, { "retry-after": "1" }],
  ])("or a fault such as %i with %j stops no run", async (status, error, headers) => {
    const gateway = await startGateway(ended(status, error, headers), { deadline: 0 });
    await gateway.usageAfter();
    expect([gateway.lastFailure(), gateway.budget.signal.aborted]).toEqual([
      `HTTP ${status}: ${error.message}`,
      false,
    ]);
  });

  test("costs nothing when the harness stops waiting", async () => {
    const leaving = new AbortController();
    const gateway = await startGateway(refusing(503, { "retry-after": "60" }));
    const posted = gateway.post(undefined, { signal: leaving.signal }).catch(() => {});
    await expect.poll(() => gateway.outages).toEqual([503]);
    leaving.abort();
    await posted;
    expect(gateway.budget.usage.requests).toBe(0);
  });

  test("in which a stream stalls is cut, and named", async () => {
    const stalling = (response) => response.writeHead(200, EVENTS).write("data: {}\n\n");
    const gateway = await startGateway(stalling, { timings: { modelIdleMs: 200 } });
    await gateway.usageAfter();
    expect(gateway.lastFailure()).toContain("sent nothing for 0.2 s");
  });
});

describe("the provider is no way out:", () => {
  const sent = async (route, body, options) => {
    const gateway = await startGateway((response) => response.end("{}"), options);
    const { status } = await gateway.post(route, { body: JSON.stringify(body) });
    return status === 200 ? JSON.parse(gateway.received[0].body) : status;
  };
  const user = (block) => [{ role: "user", content: [block] }];

  test("its own tools, servers, stored things and other models are taken out", async () => {
    const own = { type: "function", name: "shell", parameters: { url: "https://a.test" } };
    const body = {
      model: "other",
      tools: [own, { type: "web_search" }, { type: "mcp" }],
      previous_response_id: "r",
      store: true,
      background: true,
    };
    expect(await sent("/v1/responses", body)).toEqual({ model: "m", tools: [own], store: false });
    const messages = {
      tools: [{ name: "Bash" }, { type: "web_fetch_20250910" }],
      mcp_servers: [{}],
      container: "c",
    };
    expect(await sent("/v1/messages", messages, { api: "anthropic" })).toEqual({
      model: "m",
      tools: [{ name: "Bash" }],
    });
    expect(
      await sent("/v1/chat/completions", { web_search_options: {}, plugins: [], models: ["x"] }),
    ).toEqual({ model: "m" });
  });

  test.each([
    [
      "/v1/chat/completions",
      { messages: user({ type: "image_url", image_url: { url: "https://a.test/x" } }) },
    ],
    ["/v1/responses", { input: user({ type: "input_file", file_url: "https://a.test/x" }) }],
    ["/v1/responses", { input: user({ type: "input_file", file_id: "file-1" }) }],
    ["/v1/responses", { input: [{ id: "msg_1" }] }],
  ])("%s with %j is refused", async (route, body) => expect(await sent(route, body)).toBe(400));

  test.each([
    ["/v1/responses", { prompt_cache_options: { mode: "explicit", ttl: "30m" } }, true],
    ["/v1/chat/completions", { prompt_cache_options: { mode: "implicit" } }, true],
    ["/v1/responses", { context_management: [{ type: "compaction", compact_threshold: 9000 }] }, true],
    [
      "/v1/messages",
      { context_management: { edits: [{ type: "clear_thinking_20251015", keep: "all" }] } },
      true,
    ],
    ["/v1/responses", { prompt_cache_options: { ttl: "24h" } }, false],
    ["/v1/messages", { context_management: { edits: [{ type: "compact_20260112", model: "x" }] } }, false],
    ["/v1/messages", { inference_geo: "us" }, false],
    ["/v1/messages", { inference_geo: "global" }, false],
  ])("%s with %j is passed (%s), or else refused by name", async (route, body, isPassed) => {
    const api = route === "/v1/messages" ? "anthropic" : "openai";
    const gateway = await startGateway((response) => response.end("{}"), { api });
    const { error } = await (await gateway.post(route, { body: JSON.stringify(body) })).json();
    expect(gateway.received.map((request) => JSON.parse(request.body))).toMatchObject(isPassed ? [body] : []);
    expect(error?.message).toEqual(isPassed ? undefined : expect.stringContaining(Object.keys(body)[0]));
  });
});

describe("usage", () => {
  const streaming =
    (...events) =>
    (response) =>
      response.writeHead(200, EVENTS).end(events.map((data) => `data: ${JSON.stringify(data)}\n\n`).join(""));
  const responses = streaming({
    type: "response.completed",
    response: {
      usage: { input_tokens: 1100, input_tokens_details: { cached_tokens: 1000 }, output_tokens: 50 },
    },
  });

  test.each([
    ["openai", "/v1/responses", responses],
    [
      "openai",
      "/v1/chat/completions",
      streaming(
        { choices: [{ finish_reason: "stop" }] },
        {
          usage: {
            prompt_tokens: 1100,
            prompt_tokens_details: { cached_tokens: 1000 },
            completion_tokens: 50,
          },
        },
      ),
    ],
    [
      "anthropic",
      "/v1/messages",
      streaming(
        { message: { usage: { input_tokens: 100, cache_read_input_tokens: 1000, output_tokens: 1 } } },
        { usage: { output_tokens: 50 } },
        { type: "message_stop" },
      ),
    ],
  ])("comes from the provider's own figures, on %s %s", async (api, route, answer) => {
    const gateway = await startGateway(answer, { api, prices: { m: { input: 10, output: 100 } } });
    await (await gateway.post(route)).text();
    await gateway.budget.drained();
    expect(gateway.budget.usage).toMatchObject({ requests: 1, tokens: 250, cost: 0.007, isEstimate: false });
  });

  test.each([
    ["limits.requests", 2],
    ["limits.tokens", 500],
    ["limits.cost_per_run", 0.014],
  ])("holds %s under parallel requests", async (key, limit) => {
    const gateway = await startGateway(responses, {
      policy: { [key]: limit },
      prices: { m: { input: 10, output: 100 } },
    });
    await Promise.all(Array.from({ length: 20 }, async () => (await gateway.post()).text()));
    expect(gateway.received).toHaveLength(2);
    expect(gateway.budget.signal.reason.message).toContain(key);
  });

  const completed = (usage) => streaming({ type: "response.completed", response: { usage } });

  test.each([
    ["a listed model", { name: "gpt-5.5" }, { input_tokens: 1000, output_tokens: 100 }, 0.008],
    ["a long context", { name: "gpt-5.5" }, { input_tokens: 300_000 }, 3],
    [
      "cache writes",
      { name: "gpt-6-sol" },
      { input_tokens: 1000, input_tokens_details: { cache_write_tokens: 1000 } },
      0.0025,
    ],
    [
      "cache writes for an hour, and a compaction",
      { api: "anthropic", name: "claude-sonnet-4-6" },
      {
        cache_creation_input_tokens: 1000,
        cache_creation: { ephemeral_1h_input_tokens: 1000 },
        iterations: [
          { type: "compaction", input_tokens: 1000 },
          { type: "message", input_tokens: 5 },
        ],
      },
      0.009,
    ],
    [
      "the operator's prices, over the list's",
      { name: "gpt-5.5", prices: { "gpt-5.5": { input: 8, output: 0 } } },
      { cache_creation_input_tokens: 1000 },
      0.01,
    ],
    ["OpenRouter's own figure", {}, { prompt_tokens: 1000, cost: 0.5 }, 0.5],
    ["a model that nobody has priced", {}, { input_tokens: 1000 }, undefined],
  ])("has its cost for %s", async (_, options, usage, cost) => {
    const gateway = await startGateway(completed(usage), options);
    const used = await gateway.usageAfter({}, options.api && "/v1/messages");
    expect(used.cost).toEqual(cost && expect.closeTo(cost, 6));
  });

  test("costs a tenth more when Anthropic says that it ran in the US only", async () => {
    const usage = { input_tokens: 100_000, output_tokens: 0, inference_geo: "us" };
    const options = { api: "anthropic", name: "claude-sonnet-4-6" };
    const gateway = await startGateway((response) => response.end(JSON.stringify({ usage })), options);
    expect((await gateway.usageAfter({}, "/v1/messages")).cost).toBeCloseTo(0.33);
  });

  test("of a listed model has no cost on a provider of another name, which may be a local server", async () => {
    const provider = { api: "openai", base_url: "http://127.0.0.1:8080/v1" };
    expect(
      (await lookUpModel({ id: "local/gpt-oss-120b", name: "gpt-oss-120b", provider })).costOf,
    ).toBeUndefined();
  });

  test.each([
    ["rate_limit_exceeded", 0],
    ["context_length_exceeded", 1],
  ])("is nothing for the error %s within a stream, before any output", async (code, requests) => {
    const answer = streaming(
      { type: "response.created", response: { tools: [{ text: "Not output" }] } },
      { type: "response.failed", response: { error: { code, message: "No" } } },
    );
    const gateway = await startGateway(answer);
    expect(await gateway.usageAfter({ input: "x".repeat(400_000), stream: true })).toMatchObject({
      requests,
      tokens: 0,
    });
  });

  test("of a stream that is cut is estimated from the last report, whatever an image weighs", async () => {
    const first = completed({ input_tokens: 10_000, input_tokens_details: { cached_tokens: 9000 } });
    const cut = (response) => response.writeHead(200, EVENTS).write("data: {}\n\n", () => response.destroy());
    const gateway = await startGateway((response, count) => (count === 1 ? first : cut)(response));
    const image = { type: "input_image", image_url: `data:image/png;base64,${"A".repeat(1_400_000)}` };
    const input = [{ role: "user", content: [{ type: "input_text", text: "x".repeat(33_600) }] }];
    await gateway.usageAfter({ input, stream: true });
    const usage = await gateway.usageAfter({
      input: [...input, { role: "user", content: [image] }],
      stream: true,
    });
    expect(usage).toMatchObject({ cacheRead: 19_000, input: expect.closeTo(3000, -3), isEstimate: true });
  });

  test("leaves room, by default, for 150 requests of 100,000 tokens on a provider with no cache", async () => {
    const gateway = await startGateway(completed({ input_tokens: 100_000, output_tokens: 500 }));
    for (let count = 0; count < 150; count += 1) await gateway.usageAfter();
    expect([gateway.received.length, gateway.budget.signal.aborted]).toEqual([150, false]);
  });

  test("is all that was asked for, when the harness leaves before an answer that is not streamed", async () => {
    const leaving = new AbortController();
    const gateway = await startGateway(() => leaving.abort());
    const body = JSON.stringify({ max_output_tokens: 60_000 });
    await gateway.post("/v1/responses", { body, signal: leaving.signal }).catch(() => {});
    await gateway.budget.drained();
    expect(gateway.budget.usage).toMatchObject({ output: 60_000, isEstimate: true });
  });

  test("is estimated for a stream that the harness breaks off", async () => {
    const gateway = await startGateway((response) =>
      response.writeHead(200, EVENTS).write(`data: {"delta":"${"x".repeat(4000)}"}\n\n`),
    );
    const reader = (
      await gateway.post("/v1/responses", { body: JSON.stringify({ input: "y".repeat(8000), stream: true }) })
    ).body.getReader();
    await reader.read();
    await reader.cancel();
    await gateway.budget.drained();
    expect(gateway.budget.usage).toMatchObject({
      input: expect.closeTo(2000, -2),
      output: 1000,
      isEstimate: true,
    });
  });
});

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { DEFAULT_POLICY } from "../src/config/policy-rules.ts";
import { listen } from "../src/host/sockets.ts";
import { Gateway } from "../src/runner/gateway/gateway.ts";
import { untilTestEnds } from "./support/folders.ts";

const KEY = "the-real-key";
const EVENTS = { "content-type": "text/event-stream" };

async function startGateway(answer, { api = "openai", path = "/v1", policy, prices, book } = {}) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ url: request.url, headers: request.headers, body: await text(request) });
    answer(response);
  });
  const provider = untilTestEnds(await listen(server));
  const gateway = new Gateway({
    model: { name: "m", provider: { api, base_url: provider.url + path, prices }, key: KEY },
    policy: { ...DEFAULT_POLICY, ...policy },
    operatorHosts: [],
    book,
  });
  const { url } = untilTestEnds(await listen(gateway.serverFor("harness")));
  const post = (route = "/v1/responses", init = {}) =>
    fetch(url + route, { method: "POST", body: "{}", ...init });
  return {
    budget: gateway.budget,
    lastFailure: () => gateway.model.lastFailure,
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

// The delay that the gateway adds to a streamed request of 20 KB, against calling the provider directly.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { DEFAULT_POLICY } from "../dist/config/policy.js";
import { DEFAULT_TIMINGS } from "../dist/config/timings.js";
import { Gateway } from "../dist/gateway/gateway.js";
import { lookUpModel } from "../dist/gateway/prices.js";
import { listen } from "../dist/host/sockets.js";
import { median, reportTarget } from "./rig.mjs";

const SAMPLES = 2000;

const events = [
  ...Array.from({ length: 50 }, () => ({ choices: [{ delta: { content: "word " } }] })),
  { choices: [{ finish_reason: "stop" }], usage: { prompt_tokens: 1, completion_tokens: 1 } },
];
const provider = await listen(
  createServer({ noDelay: true }, async (incoming, response) => {
    await text(incoming);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.end();
  }),
);
const model = {
  id: "openai/gpt-5.5",
  name: "gpt-5.5",
  provider: { api: "openai", base_url: `${provider.url}/v1` },
};
const gateway = await listen(
  new Gateway({
    model: { ...model, ...(await lookUpModel(model)), key: "key" },
    deadline: Infinity,
    timings: DEFAULT_TIMINGS,
    policy: { ...DEFAULT_POLICY, "limits.requests": 1e6 },
    operatorHosts: [],
  }).serverFor("harness").server,
);

const body = JSON.stringify({
  stream: true,
  messages: Array.from({ length: 20 }, () => ({ role: "user", content: "x".repeat(1000) })),
});
async function time({ url }) {
  const start = performance.now();
  const [response] = await once(
    request(`${url}/v1/chat/completions`, { method: "POST" }).end(body),
    "response",
  );
  if (!(await text(response)).includes("stop")) throw new Error(`The answer was ${response.statusCode}.`);
  return performance.now() - start;
}

const [direct, through] = [[], []];
for (let count = 0; count < SAMPLES; count += 1) {
  direct.push(await time(provider));
  through.push(await time(gateway));
}
const added = median(through) - median(direct);
console.log(
  `Direct ${median(direct).toFixed(2)} ms, through the gateway ${median(through).toFixed(2)} ms: ${added.toFixed(2)} ms more.`,
);
reportTarget("under 2 ms more", added < 2);
await Promise.all([provider, gateway].map((server) => server[Symbol.asyncDispose]()));

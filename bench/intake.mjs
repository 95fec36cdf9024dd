// Durable acknowledgements a second, against an ordinary Probot App. The two take turns, and the medians count.

import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { fileURLToPath } from "node:url";
import examples from "@octokit/webhooks-examples" with { type: "json" };
import { freePort, median, reportTarget, withRig } from "./rig.mjs";

const CONNECTIONS = 16;
const ROUNDS = 5;
const ROUND_MS = 3000;

const example = examples
  .find(({ name }) => name === "issues")
  .examples.find(({ action }) => action === "assigned");
const [head, tail] = JSON.stringify({
  ...example,
  installation: { id: 1 },
  issue: { ...example.issue, number: "NUMBER" },
}).split('"NUMBER"');
let issues = 0;

async function load(port, secret) {
  const agent = new Agent({ keepAlive: true });
  const times = [];
  const end = performance.now() + ROUND_MS;
  const connection = async () => {
    while (performance.now() < end) {
      const body = head + ++issues + tail;
      const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
      const headers = {
        "content-type": "application/json",
        "x-github-event": "issues",
        "x-github-delivery": randomUUID(),
        "x-hub-signature-256": signature,
      };
      const start = performance.now();
      const [response] = await once(
        request({
          host: "127.0.0.1",
          port,
          path: "/api/github/webhooks",
          method: "POST",
          headers,
          agent,
        }).end(body),
        "response",
      );
      if (response.statusCode !== 200) throw new Error(`A delivery got ${response.statusCode}.`);
      await once(response.resume(), "end");
      times.push(performance.now() - start);
    }
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, connection));
  agent.destroy();
  return {
    rate: times.length / (ROUND_MS / 1000),
    p99: times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)],
  };
}

await withRig({}, async ({ env, serve, launch, ready }) => {
  const PORT = await freePort();
  await serve("web");
  await ready(
    launch(process.execPath, [fileURLToPath(new URL("plain-probot.mjs", import.meta.url))], { ...env, PORT }),
    "Ready",
  );

  const rounds = [];
  for (let round = 0; round <= ROUNDS; round += 1)
    rounds.push({
      ours: await load(env.PORT, env.WEBHOOK_SECRET),
      theirs: await load(PORT, env.WEBHOOK_SECRET),
    });
  const of = (pick) => median(rounds.slice(1).map(pick));
  console.log(
    `Payloads of ${((head + tail).length / 1000).toFixed(1)} KB: ${of(({ ours }) => ours.rate).toFixed(0)} a second, and Probot ${of(({ theirs }) => theirs.rate).toFixed(0)}.`,
  );
  const ratio = of(({ ours, theirs }) => ours.rate / theirs.rate);
  const p99 = of(({ ours }) => ours.p99);
  console.log(`Ratio ${ratio.toFixed(2)}, p99 ${p99.toFixed(1)} ms.`);
  reportTarget("at least 0.7 of Probot's rate", ratio >= 0.7);
  reportTarget("p99 under 50 ms", p99 < 50);
});

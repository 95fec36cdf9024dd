import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { examples } from "./support/payloads.ts";
import { said, startStage } from "./support/stage.ts";

function post({ github: { webhooks } }, body, { secret = webhooks.secret, headers, send = body } = {}) {
  const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  const all = {
    "x-github-event": "issues",
    "x-github-delivery": "1:2",
    "x-hub-signature-256": signature,
    ...headers,
  };
  return fetch(webhooks.url, { method: "POST", body: send, headers: all, duplex: "half" });
}

test.each([
  ["a bad signature", "{}", { secret: "development" }, 401, "WEBHOOK_SECRET"],
  ["no signature", "{}", { headers: { "x-hub-signature-256": "" } }, 401, "not signed"],
  ["no event", "{}", { headers: { "x-github-event": "" } }, 400, "X-GitHub-Event"],
  ["broken JSON", "{", {}, 400, "not a JSON object"],
  ["null", "null", {}, 400, "not a JSON object"],
  ["a number", "7", {}, 400, "not a JSON object"],
  [
    "missing fields",
    '{"action":"assigned","issue":{"number":"one"}}',
    {},
    400,
    "installation, repository, issue.number",
  ],
])("a delivery with %s is refused, with the cause", async (_, body, options, status, cause) => {
  const stage = await startStage();
  const response = await post(stage, body, options);
  expect(response.status).toBe(status);
  expect((await response.json()).error).toContain(cause);
  expect(stage.log.join()).not.toContain("Accepted");
});

test("a body of 25 MB is taken, and a larger one is refused, whether or not it declares its length", async () => {
  const stage = await startStage();
  const largest = "{}".padEnd(25 * 1024 * 1024);
  const tooLarge = `${largest} `;
  expect((await post(stage, largest)).status).toBe(200);
  expect((await post(stage, tooLarge)).status).toBe(413);
  expect((await post(stage, tooLarge, { send: new Blob([tooLarge]).stream() })).status).toBe(413);
});

test("each of GitHub's example payloads is acknowledged, and starts nothing", async () => {
  const stage = await startStage();
  const statuses = new Set();
  for (const { name, examples: payloads } of examples.filter(({ name }) =>
    /^(issue|pull_request|ping|install|check_)/.test(name),
  )) {
    for (const [index, payload] of payloads.entries()) {
      const delivery = {
        id: `${name}-${index}`,
        event: name,
        payload: { installation: { id: 77 }, ...payload },
      };
      statuses.add((await stage.github.webhooks.send(delivery)).status);
    }
  }
  await stage.settled();
  expect([...statuses]).toEqual([200]);
  expect(stage.writes()).toEqual([]);
});

test("deliveries that arrive together each have their effect once, also when one of them fails", async () => {
  const stage = await startStage();
  const issues = [];
  const [, ...deliveries] = await stage.github.webhooks.hold(async () => {
    for (let count = 0; count < 40; count += 1)
      issues.push(await stage.alice.openIssue({ title: "How?", body: "@cody help" }));
  });
  stage.fail(/permission$/, { times: 3 });
  await Promise.all([...deliveries, ...deliveries].map((delivery) => stage.github.webhooks.send(delivery)));
  await stage.settled();
  expect(issues.map((issue) => said(issue).length)).toEqual(issues.map(() => 1));
});

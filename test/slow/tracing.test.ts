import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listen } from "../../src/host/sockets.ts";
import { untilTestEnds } from "../support/folders.ts";
import { freePort, ROOT, serve, start } from "../support/processes.ts";
import { emptyDatabase } from "../support/shared.ts";
import { LOGIN, said, setStage, startStage, statusOn } from "../support/stage.ts";

async function startCollector() {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    response.end();
  });
  return { received, url: untilTestEnds(await listen(server)).url };
}

const valuesOf = (attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

test("one trace leads from the delivery to the pull request, across processes, and holds no text", async () => {
  const collector = await startCollector();
  const stage = await setStage({
    harness: "pause; echo PRIVATE-code > x; finish PRIVATE",
    model: () => ({ say: "PRIVATE-answer" }),
    config: { policy: { verify: ["echo PRIVATE-output"] } },
  });
  const env = {
    REDIS_URL: await emptyDatabase(),
    OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.url}/`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Bearer%20collector-key",
  };
  const processes = [
    await serve(stage, {
      args: ["--role", "worker"],
      env: { ...env, FAMILIARD_DATA_DIR: join(stage.folder, "w") },
    }),
    await serve(stage, { args: ["--role", "web"], env }),
  ];
  const issue = await stage.alice.openIssue({ title: "PRIVATE-title", body: "PRIVATE-body" });
  await stage.alice.assign(issue, LOGIN);
  await expect.poll(() => said(issue).join()).toContain("Cody opened");
  // What is still in a batch is sent as a process ends.
  for (const { child } of processes) child.kill("SIGTERM");
  await Promise.all(processes.map(({ child }) => child));

  const all = collector.received
    .flatMap(({ body }) => JSON.parse(body).resourceSpans)
    .flatMap(({ resource, scopeSpans }) =>
      scopeSpans[0].spans.map((span) => ({
        ...span,
        ...valuesOf(resource.attributes),
        ...valuesOf(span.attributes),
      })),
    );
  const publish = all.find(({ name }) => name === "publish");
  const spans = all.filter(({ traceId }) => traceId === publish.traceId);
  const pathOf = ({ name, parentSpanId }) =>
    parentSpanId ? `${pathOf(spans.find(({ spanId }) => spanId === parentSpanId))} > ${name}` : name;
  expect(spans.map(pathOf)).toEqual(
    expect.arrayContaining(
      ["run > prepare", "run > agent > chat scripted", "run > verify", "publish"].map(
        (path) => `delivery > dispatch > request > ${path}`,
      ),
    ),
  );
  expect(new Set(spans.map((span) => span["process.pid"])).size).toBe(2);
  expect(publish).toMatchObject({
    "familiard.repository": "acme/app",
    "vcs.change.id": "2",
    "service.name": "familiard",
  });
  expect(spans.find(({ name }) => name === "chat scripted")).toMatchObject({
    kind: 3,
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "scripted",
    "gen_ai.usage.output_tokens": expect.toSatisfy((tokens) => tokens > 0),
  });
  expect(JSON.stringify(all)).not.toMatch(new RegExp(`PRIVATE|${stage.variables.MODEL_KEY}`));
  expect(collector.received[0]).toMatchObject({
    url: "/v1/traces",
    headers: { authorization: "Bearer collector-key" },
  });
});

test("spans go as protobuf by default, and a collector that is down stops no run", async () => {
  const collector = await startCollector();
  const down = `http://127.0.0.1:${await freePort()}`;
  const stage = await startStage({ variables: () => ({ OTEL_EXPORTER_OTLP_ENDPOINT: down }) });
  expect(statusOn(await stage.assigned())).toContain("Cody opened");
  await stage.stop();

  await stage.start({ OTEL_EXPORTER_OTLP_ENDPOINT: collector.url });
  await stage.assigned();
  await stage.stop();
  expect(collector.received[0].headers["content-type"]).toBe("application/x-protobuf");
  expect(Buffer.concat(collector.received.map(({ body }) => body)).includes("acme/app")).toBe(true);
});

test("while tracing is off, its library is not loaded", async () => {
  const count = 'Object.keys(require.cache).filter((path) => path.includes("@opentelemetry")).length';
  const script = `import("${ROOT}dist/app.js").then(() => console.log(${count})).then(() => import("${ROOT}dist/host/otlp.js")).then(() => console.log(${count} > 0))`;
  expect((await start(process.execPath, ["-e", script])).stdout).toBe("0\ntrue");
});

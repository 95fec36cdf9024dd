import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { messageOf } from "../host/errors.ts";
import type { Receive } from "../webhooks/receiver.ts";
import { apiRoutes } from "./api.ts";
import { dashboardRoutes } from "./dashboard/routes.ts";
import { explain } from "./errors.ts";
import { describeMetrics } from "./metrics.ts";
import type { Needs } from "./needs.ts";

export const WEBHOOK_PATH = "/api/github/webhooks";

/** GitHub sends nothing larger. */
const MAX_DELIVERY_BYTES = 25 * 1024 * 1024;

type Intake = { receive: Receive; isDraining(): boolean };

export function createWebServer({ receive, isDraining, ...needs }: Needs & Intake): Server {
  const { store, log } = needs;
  const app = new Hono();

  const withinLimit = bodyLimit({
    maxSize: MAX_DELIVERY_BYTES,
    onError: (c) => c.json({ error: "The body is larger than 25 MB." }, 413),
  });

  app.post(WEBHOOK_PATH, withinLimit, async (c) => {
    const {
      "x-github-delivery": id,
      "x-github-event": name,
      "x-hub-signature-256": signature,
    } = c.req.header();
    if (!signature)
      return c.json({ error: "The delivery is not signed. Give the App a webhook secret." }, 401);
    if (!id || !name) return c.json({ error: "X-GitHub-Delivery and X-GitHub-Event are required." }, 400);

    const receipt = await receive({ id, name, signature, payload: await c.req.text() });
    return receipt.status === 200 ? c.text("ok\n") : c.json({ error: receipt.error }, receipt.status);
  });

  app.get("/healthz", (c) => c.text("ok\n"));

  app.get("/readyz", async (c) => {
    if (isDraining()) return c.json({ error: "Stopping." }, 503);
    try {
      await store.ping();
      return c.text("ok\n");
    } catch (error) {
      return c.json({ error: `Redis: ${messageOf(error)}` }, 503);
    }
  });

  app.get("/metrics", async (c) => {
    await store.reachable();
    return c.text(await describeMetrics(store), 200, { "content-type": "text/plain; version=0.0.4" });
  });

  app.route("/api/v1", apiRoutes(needs));
  app.all("/api/*", (c) => c.json({ error: `Not found. Deliveries go to POST ${WEBHOOK_PATH}.` }, 404));
  app.post("/", (c) => c.json({ error: `Deliveries go to POST ${WEBHOOK_PATH}.` }, 404));
  app.route("/", dashboardRoutes(needs));

  app.onError((error, c) => {
    const { status, message } = explain(error, c, log);
    return c.json({ error: message }, status);
  });

  return createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
}

import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { WebDeps } from "../deps.ts";
import { handleDelivery, isDelivery, WEBHOOK_PATH } from "../webhooks/endpoint.ts";
import type { Receive } from "../webhooks/receiver.ts";
import { apiRoutes } from "./api.ts";
import { dashboardRoutes } from "./dashboard/routes.ts";
import { toHttpError } from "./errors.ts";
import { healthRoutes } from "./health.ts";
import { renderMetrics } from "./metrics.ts";
import { requireToken } from "./sessions.ts";

type WebhookIntake = { receive: Receive; isDraining(): boolean };

export function createWebServer({ receive, isDraining, ...deps }: WebDeps & WebhookIntake): Server {
  const { env, store, log } = deps;
  const app = new Hono();

  app.route("/", healthRoutes(store, isDraining));

  app.get("/metrics", requireToken(env, ["FAMILIARD_METRICS_TOKEN", "FAMILIARD_ADMIN_TOKEN"]), async (c) => {
    await store.reachable();
    return c.text(await renderMetrics(store), 200, { "content-type": "text/plain; version=0.0.4" });
  });

  app.route("/api/v1", apiRoutes(deps));
  app.all("/api/*", (c) => c.json({ error: `Not found. Deliveries go to POST ${WEBHOOK_PATH}.` }, 404));
  app.post("/", (c) => c.json({ error: `Deliveries go to POST ${WEBHOOK_PATH}.` }, 404));
  app.route("/", dashboardRoutes(deps));

  app.onError((error, c) => {
    const { status, message } = toHttpError(error, c, log);
    return c.json({ error: message }, status);
  });

  const handleRequest = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  return createServer((request, response) =>
    isDelivery(request) ? handleDelivery(request, response, receive) : handleRequest(request, response),
  );
}

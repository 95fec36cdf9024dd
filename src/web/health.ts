// The routes that a load balancer or an orchestrator probes.

import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { messageOf } from "../host/errors.ts";
import type { Store } from "../store/store.ts";

export function healthRoutes(store: Pick<Store, "ping">, isDraining: () => boolean): Hono {
  const app = new Hono();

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

  return app;
}

/** For a worker, which serves nothing else. */
export function createHealthServer(store: Pick<Store, "ping">, isDraining: () => boolean): Server {
  const { fetch } = healthRoutes(store, isDraining);
  return createServer(getRequestListener(fetch, { overrideGlobalObjects: false }));
}

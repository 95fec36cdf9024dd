import { Hono } from "hono";
import type { WebDeps } from "../deps.ts";
import { isRunAction, principalFor, RUN_ACTIONS } from "../dispatch/run-actions.ts";
import { isModerationVerb, moderateMemory, searchMemory } from "../memory/admin.ts";
import { ENTRY_ID } from "../memory/edits.ts";
import { locate } from "../memory/locations.ts";
import { describeEdit } from "../memory/wording.ts";
import { TransientError } from "../run/errors.ts";
import { summaryOf } from "../run/view.ts";
import { detailsOf, lastDays, searchRuns, usageOn } from "../store/run-queries.ts";
import { USAGE_DAYS } from "../store/spending.ts";
import { redactData } from "../text/redactor.ts";
import { notFound } from "./errors.ts";
import { parseQuery, QUERIES } from "./queries.ts";
import { isSameSecret } from "./sessions.ts";

const OPERATOR = { kind: "operator", name: "the operator" } as const;

/** The routes of `/api/v1`. Each list is `{ items, next }`, where `next` is the `cursor` of the next page, or null. */
export function apiRoutes(deps: WebDeps): Hono {
  const { env, store, redact } = deps;
  const json = (data: object, status = 200) =>
    Response.json(redactData(data, redact), { status, headers: { "cache-control": "no-store" } });
  const page = ({ items, next }: { items: unknown[]; next?: string }) => json({ items, next: next ?? null });
  const runOf = async (id: string) => (await store.runs.get(id)) ?? notFound();

  return new Hono()
    .use(async (c, next) => {
      // hono/bearer-auth answers 400 to a token with characters outside RFC 6750, which an admin token may have.
      const [, token = ""] = /^bearer +(.+)$/i.exec(c.req.header("authorization") ?? "") ?? [];
      if (!isSameSecret(token, env.FAMILIARD_ADMIN_TOKEN))
        return c.json({ error: "Send FAMILIARD_ADMIN_TOKEN as a bearer token." }, 401, {
          "www-authenticate": "Bearer",
        });
      await store.reachable();
      return next();
    })
    .get("/runs", async (c) => {
      const { items, next } = await searchRuns(parseQuery(c, QUERIES.runs.strict()), store);
      return page({ items: items.map(summaryOf), next });
    })
    .get("/runs/:id", async (c) => json(await detailsOf(await runOf(c.req.param("id")), store)))
    .get("/runs/:id/log", async (c) => {
      const { limit, cursor } = parseQuery(c, QUERIES.stream.strict());
      const lines = await store.logs.read((await runOf(c.req.param("id"))).id, cursor);
      return page({
        items: lines.slice(0, limit),
        next: lines.length > limit ? lines[limit - 1]?.cursor : undefined,
      });
    })
    .post("/runs/:id/:verb", async (c) => {
      const { id, verb } = c.req.param();
      const act = isRunAction(verb) ? RUN_ACTIONS[verb] : notFound();
      const { isDone, message, run } = await act(await runOf(id), principalFor(OPERATOR), store);
      return isDone ? json({ message, run }) : json({ error: message }, 409);
    })
    .get("/memory", async (c) => {
      const { q, ...query } = parseQuery(c, QUERIES.memory.strict());
      return page(
        await searchMemory({ ...query, words: q, namespaces: await store.memories.namespaces() }, deps),
      );
    })
    .post("/memory/:id/:verb", async (c) => {
      const { id, verb } = c.req.param();
      if (!isModerationVerb(verb) || !ENTRY_ID.test(id)) return notFound();
      const location = await locate(id, deps).catch((error) =>
        error instanceof TransientError ? Promise.reject(error) : notFound(),
      );
      const result = await moderateMemory(
        verb,
        location,
        { by: OPERATOR, at: new Date().toISOString() },
        deps,
      );
      return result.kind === "refused"
        ? json({ error: result.reason }, 409)
        : json({ message: describeEdit(result) });
    })
    .get("/usage", async (c) => {
      const { limit, cursor } = parseQuery(c, QUERIES.usage.strict());
      const days = lastDays(limit, cursor ? Date.parse(cursor) : undefined);
      const oldest = days.at(-1) ?? "";
      return page({
        items: await usageOn(days, store),
        next: oldest > (lastDays(USAGE_DAYS).at(-1) ?? "") ? oldest : undefined,
      });
    })
    .get("/audit", async (c) => page(await store.audit.page(parseQuery(c, QUERIES.stream.strict()))))
    .all("*", notFound);
}

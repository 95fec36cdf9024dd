import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { z } from "zod";
import type { WebDeps } from "../deps.ts";
import { type ActionResult, isRunAction, principalFor, RUN_ACTIONS } from "../dispatch/run-actions.ts";
import { answerQuestion, newTask, startTask, taskWords } from "../dispatch/tasks.ts";
import { listRuns, waitOf } from "../dispatch/waiting.ts";
import { findRepository, notInstalled } from "../github/repositories.ts";
import { isModerationVerb, moderateMemory, searchMemory } from "../memory/admin.ts";
import { ENTRY_ID } from "../memory/edits.ts";
import { locate } from "../memory/locations.ts";
import { describeEdit } from "../memory/wording.ts";
import { TransientError } from "../run/errors.ts";
import { fullViewOf, summaryOf } from "../run/view.ts";
import { DAY_SECONDS } from "../store/documents.ts";
import { detailsOf, findRun } from "../store/run-queries.ts";
import { dayOf, USAGE_DAYS } from "../store/spending.ts";
import type { Store } from "../store/store.ts";
import { redactData } from "../text/redactor.ts";
import { notFound } from "./errors.ts";
import { knownRepositories } from "./known-repositories.ts";
import { parseFields, parseQuery, QUERIES } from "./queries.ts";
import { requireToken } from "./sessions.ts";
import { byRepository, daysOf, matching, summarize, usageDuring } from "./usage.ts";

const OPERATOR = { kind: "operator", name: "the operator" } as const;
const STATUS_OF_START = { started: 201, repeated: 200, mistake: 400, refused: 409 };
const MAX_BODY_BYTES = 1024 * 1024;

/** The routes of `/api/v1`. Each list is `{ items, next }`, where `next` is the `cursor` of the next page, or null. */
export function apiRoutes(deps: WebDeps): Hono {
  const { env, github, store, redact } = deps;
  const json = (data: object, status = 200) =>
    Response.json(redactData(data, redact), { status, headers: { "cache-control": "no-store" } });
  const page = ({ items, next }: { items: unknown[]; next?: string }) => json({ items, next: next ?? null });
  const result = ({ isDone, message, run }: ActionResult) =>
    isDone ? json({ message, run }) : json({ error: message }, 409);
  const runOf = async (id: string) => {
    const run = await findRun(id, store);
    return typeof run === "string" ? notFound(run) : run;
  };

  return new Hono()
    .use(requireToken(env, ["FAMILIARD_ADMIN_TOKEN"]), async (_, next) => {
      await store.reachable();
      return next();
    })
    .use(bodyLimit({ maxSize: MAX_BODY_BYTES }))
    .get("/runs", async (c) => {
      const { items, next } = await listRuns(parseQuery(c, QUERIES.runs.strict()), store);
      return page({ items: items.map(({ run, waitsFor }) => ({ ...summaryOf(run), waitsFor })), next });
    })
    .post("/runs", async (c) => {
      const asked = parseFields(await c.req.json().catch(() => undefined), newTask);
      const repository = await findRepository(github, asked.repository);
      if (!repository) return json({ error: notInstalled(asked.repository).message }, 404);
      const principal = principalFor(OPERATOR);
      const source = c.req.header("idempotency-key") || principal.source;
      const started = await startTask(asked, repository, { ...principal, source }, deps);
      const status = STATUS_OF_START[started.kind];
      return "run" in started
        ? json(fullViewOf(started.run), status)
        : json({ error: started.message }, status);
    })
    .post("/runs/:id/answer", async (c) => {
      const { answer } = parseFields(
        await c.req.json().catch(() => undefined),
        z.strictObject({ answer: taskWords }),
      );
      return result(
        await answerQuestion(await runOf(c.req.param("id")), answer, principalFor(OPERATOR), deps),
      );
    })
    .get("/runs/:id", async (c) => {
      const run = await runOf(c.req.param("id"));
      return json({ ...(await detailsOf(run, store)), waitsFor: await waitOf(run, store) });
    })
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
      return result(await act(await runOf(id), principalFor(OPERATOR), deps));
    })
    .get("/memory", async (c) => {
      const { q, ...query } = parseQuery(c, QUERIES.memory.strict());
      return page(
        await searchMemory(
          { ...query, words: q, namespaces: await store.memories.inUse(await store.memories.namespaces()) },
          deps,
        ),
      );
    })
    .post("/memory/:id/:verb", async (c) => {
      const { id, verb } = c.req.param();
      if (!isModerationVerb(verb) || !ENTRY_ID.test(id)) return notFound();
      const location = await locate(id, deps).catch((error) =>
        error instanceof TransientError ? Promise.reject(error) : notFound(),
      );
      const stamp = { by: OPERATOR, at: new Date().toISOString() };
      const edit = await moderateMemory(verb, location, { stamp, rank: "operator" }, deps);
      return edit.kind === "refused"
        ? json({ error: edit.reason }, 409)
        : json({ message: describeEdit(edit) });
    })
    .get("/usage", async (c) => json(await usageFor(parseQuery(c, QUERIES.usage.strict()), store)))
    .get("/audit", async (c) => page(await store.audit.page(parseQuery(c, QUERIES.audit.strict()))))
    .all("*", () => notFound());
}

/** One item for each day and repository, newest first. With `month`, that month's days, and its totals. */
async function usageFor({ month, limit, cursor, ...filter }: z.output<typeof QUERIES.usage>, store: Store) {
  const daysAgo = (count: number, from = Date.now()) => dayOf(from - count * DAY_SECONDS * 1000);
  const latest = (index: number) => (cursor ? daysAgo(index + 1, Date.parse(cursor)) : daysAgo(index));
  const days = month ? daysOf(month).reverse() : Array.from({ length: limit }, (_, index) => latest(index));
  const known = await knownRepositories(store);
  const rowsOf = async (period: string) => matching(await usageDuring(period, store, known), filter);
  const itemsOn = async (day: string) =>
    byRepository(await rowsOf(day)).map((item) => ({
      day,
      familiar: filter.familiar,
      ...item,
    }));

  const items = (await Promise.all(days.map(itemsOn))).flat();
  if (month) return { items, next: null, ...summarize(await rowsOf(month)) };
  const oldest = days.at(-1) ?? "";
  return { items, next: oldest > daysAgo(USAGE_DAYS - 1) ? oldest : null };
}

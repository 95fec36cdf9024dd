import { type Context, Hono } from "hono";
import { streamSSE } from "hono/streaming";
import type { WebDeps } from "../../deps.ts";
import { isRunAction, principalFor, RUN_ACTIONS } from "../../dispatch/run-actions.ts";
import type { RepoRole } from "../../github/people.ts";
import { isSettled, statusOf } from "../../run/run.ts";
import { notFound } from "../errors.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import { readSession } from "../sessions.ts";
import { Viewer } from "../viewer.ts";
import { readCookie, redirectWithNotice, SESSION_COOKIE } from "./cookies.ts";
import type { SignedIn } from "./layout.ts";
import { runPage } from "./run-page.ts";

const POLL_MS = 500;

export function runRoutes(deps: WebDeps): Hono<SignedIn> {
  const { store } = deps;
  const runOf = async (c: Context<SignedIn>, level: RepoRole["level"]) => {
    const run = await store.runs.get(c.req.param("id") ?? "");
    return run && c.var.viewer.mayOn(level, run.repository) ? run : notFound();
  };

  return new Hono<SignedIn>()
    .get("/", (c) => c.redirect("/"))
    .get("/:id", async (c) => c.html(runPage(c, await runOf(c, "read"), deps)))
    .get("/:id/log", async (c) => {
      const { id } = await runOf(c, "write");
      let { cursor } = parseQuery(c, QUERIES.stream);
      c.header("x-accel-buffering", "no");
      return streamSSE(c, async (stream) => {
        while (!stream.aborted) {
          // Access is checked on every poll, because it can be revoked while the stream is open.
          const [session, run] = await Promise.all([
            readSession(readCookie(c, SESSION_COOKIE), deps),
            store.runs.get(id),
          ]);
          if (!session || !run || !new Viewer(session).mayOn("write", run.repository)) return;
          for (const line of await store.logs.read(id, cursor)) {
            await stream.writeSSE({ event: "line", data: JSON.stringify(line) });
            cursor = line.cursor;
          }
          await stream.writeSSE({ event: "state", data: statusOf(run) });
          if (isSettled(run)) return;
          await stream.sleep(POLL_MS);
        }
      });
    })
    .post("/:id/:verb", async (c) => {
      const { id, verb } = c.req.param();
      const { actor, userId } = c.var.viewer;
      const act = isRunAction(verb) ? RUN_ACTIONS[verb] : notFound();
      const { message, run = id } = await act(await runOf(c, "write"), principalFor(actor, userId), store);
      return redirectWithNotice(c, `/runs/${run}`, message, deps);
    });
}

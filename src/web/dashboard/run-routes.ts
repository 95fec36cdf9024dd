import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type Context, Hono } from "hono";
import { streamSSE } from "hono/streaming";
import { z } from "zod";
import type { WebDeps } from "../../deps.ts";
import { type ActionResult, isRunAction, principalFor, RUN_ACTIONS } from "../../dispatch/run-actions.ts";
import { answerQuestion, taskWords } from "../../dispatch/tasks.ts";
import { pictureTypeOf } from "../../evidence/pictures.ts";
import type { RepoRole } from "../../github/people.ts";
import { candidateOf, isActive, isSettled } from "../../run/run.ts";
import { findRun } from "../../store/run-queries.ts";
import { notFound } from "../errors.ts";
import { parseFields, parseQuery, QUERIES } from "../queries.ts";
import { readSession } from "../sessions.ts";
import { Viewer } from "../viewer.ts";
import { readCookie, SESSION_COOKIE } from "./cookies.ts";
import { keptChangeOf } from "./diff-view.ts";
import { acceptForm, refuseForm } from "./forms.ts";
import type { SignedIn } from "./layout.ts";
import { logItem } from "./log-view.ts";
import { filePage, runPage } from "./run-page.ts";
import { runsPage } from "./runs-page.ts";
import { taskRoutes } from "./task-page.ts";

const POLL_MS = 500;

export function runRoutes(deps: WebDeps): Hono<SignedIn> {
  const { store } = deps;
  const runOf = async (c: Context<SignedIn>, level: RepoRole["level"]) => {
    const run = await findRun(c.req.param("id") ?? "", store, ({ repository }) =>
      c.var.viewer.mayOn(level, repository),
    );
    return typeof run === "string" ? notFound() : run;
  };
  const respond = (c: Context<SignedIn>, id: string, { isDone, message, run = id }: ActionResult) =>
    isDone ? acceptForm(c, `/runs/${run}`, message, deps) : refuseForm(message);
  const asFile = (name: string) => ({
    "content-type": "application/octet-stream",
    "content-disposition": `attachment; filename="${name}"`,
  });

  return new Hono<SignedIn>()
    .get("/", (c) => c.html(runsPage(c, deps)))
    .route("/new", taskRoutes(deps))
    .get("/:id", async (c) => c.html(runPage(c, await runOf(c, "read"), deps)))
    .get("/:id/files/:index{\\d+}", async (c) => {
      const { from } = parseQuery(c, z.object({ from: z.coerce.number().int().min(0).default(0) }));
      const part = { index: Number(c.req.param("index")), start: from };
      return c.html(filePage(c, await runOf(c, "read"), part, deps));
    })
    .get("/:id/change.patch", async (c) => {
      const { id } = await runOf(c, "read");
      const diff = await store.diffs.get(id);
      return diff?.isWhole ? c.body(diff.text, 200, asFile(`${id}.patch`)) : notFound();
    })
    .get("/:id/change.bundle", async (c) => {
      const run = await runOf(c, "read");
      const change = await keptChangeOf(run, store);
      const bundle = candidateOf(run)?.bundle;
      if (!change?.isClean || !bundle) return notFound();
      const content = Readable.toWeb(Readable.from(store.blobs.read(bundle)));
      return new Response(content, { headers: asFile(`${run.id}.bundle`) });
    })
    .get("/:id/pictures/:index{\\d+}/:side{before|after}", async (c) => {
      const run = await runOf(c, "read");
      const picture = isActive(run) ? undefined : run.outcome.pictures?.[Number(c.req.param("index"))];
      const key = (c.req.param("side") === "before" ? picture?.before : picture?.blob) ?? notFound();
      const bytes = await buffer(store.blobs.read(key));
      return new Response(bytes, { headers: { "content-type": (await pictureTypeOf(bytes)) ?? notFound() } });
    })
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
            await stream.writeSSE({
              event: "line",
              data: JSON.stringify({ ...line, html: String(logItem(line)) }),
            });
            cursor = line.cursor;
          }
          await stream.writeSSE({ event: "state", data: run.state });
          if (isSettled(run)) return;
          await stream.sleep(POLL_MS);
        }
      });
    })
    .post("/:id/answer", async (c) => {
      const { actor, userId } = c.var.viewer;
      const asking = await runOf(c, "write");
      const { answer } = parseFields(c.var.sent, z.object({ answer: taskWords }));
      return respond(c, asking.id, await answerQuestion(asking, answer, principalFor(actor, userId), deps));
    })
    .post("/:id/:verb", async (c) => {
      const verb = c.req.param("verb");
      const { actor, userId } = c.var.viewer;
      const { nonce, round } = c.var.sent ?? {};
      // Made before the run is read, so that a hold which comes after that is not released.
      const principal = principalFor(actor, userId, nonce && `${c.req.path} ${nonce}`);
      const shown = await runOf(c, "write");
      const act = isRunAction(verb) ? RUN_ACTIONS[verb] : notFound();
      // Within one round, a held run has one commit and one reason.
      if (verb !== "retry" && shown.state === "held" && round !== String(shown.round))
        return refuseForm(
          `Nothing was ${verb === "release" ? "released" : "discarded"}: the change is no longer the one that you saw. Read it again.`,
        );
      return respond(c, shown.id, await act(shown, principal, deps));
    });
}

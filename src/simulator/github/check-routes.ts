import { Hono } from "hono";
import { z } from "zod";
import { authorizeRepo, type Simulation } from "./authorize.ts";
import { commitOf } from "./git-storage.ts";
import { orNotFound, paginate, parseBody, refuse } from "./http.ts";
import { checkState } from "./limits.ts";
import { APP } from "./world.ts";

const newCheck = checkState.extend({
  name: z.string(),
  head_sha: z.string(),
  external_id: z.string().optional(),
});

export function checkRoutes(simulation: Simulation): Hono {
  return new Hono()
    .basePath("/repos/:owner/:repo")
    .post("/check-runs", async (c) => {
      const { repo, json } = authorizeRepo(c, simulation, ["checks", "write"]);
      const check = { id: simulation.world.nextId(), ...(await parseBody(c, newCheck)) };
      if (!(await commitOf(repo, check.head_sha))) refuse(422, `No commit found for SHA: ${check.head_sha}`);
      repo.checkRuns.push(check);
      return c.json(json.checkRun(check), 201);
    })
    .patch("/check-runs/:id", async (c) => {
      const { repo, json, id } = authorizeRepo(c, simulation, ["checks", "write"]);
      const check = orNotFound(repo.checkRuns.find((each) => each.id === id));
      return c.json(json.checkRun(Object.assign(check, await parseBody(c, checkState))));
    })
    .get("/check-runs/:id/annotations", (c) => {
      const { repo, id } = authorizeRepo(c, simulation, ["checks", "read"]);
      return c.json(
        paginate(c, orNotFound(repo.checkRuns.find((each) => each.id === id)).output?.annotations ?? []),
      );
    })
    .get("/actions/runs", (c) => {
      const { repo } = authorizeRepo(c, simulation, ["actions", "read"]);
      const job = repo.checkRuns.find(
        ({ check_suite }) => check_suite?.id === Number(c.req.query("check_suite_id")),
      );
      const workflow_runs = job ? [{ workflow_id: job.workflowId }] : [];
      return c.json({ total_count: workflow_runs.length, workflow_runs });
    })
    .get("/commits/:ref/check-runs", async (c) => {
      const { repo, json } = authorizeRepo(c, simulation, ["checks", "read"]);
      const commit = await commitOf(repo, c.req.param("ref"));
      const appId = Number(c.req.query("app_id"));
      const all = repo.checkRuns.filter(
        ({ head_sha, app = APP }) => head_sha === commit && (!appId || app.id === appId),
      );
      const shown =
        c.req.query("filter") === "all"
          ? all
          : [...new Map(all.map((check) => [`${check.workflowId} ${check.name}`, check])).values()];
      return c.json({ total_count: shown.length, check_runs: paginate(c, shown).map(json.checkRun) });
    })
    .get("/commits/:ref/status", async (c) => {
      const { repo } = authorizeRepo(c, simulation, ["statuses", "read"]);
      const commit = await commitOf(repo, c.req.param("ref"));
      const latest = new Map(
        repo.statuses.filter(({ sha }) => sha === commit).map((status) => [status.context, status]),
      );
      return c.json({ statuses: [...latest.values()] });
    })
    .get("/actions/jobs/:id/logs", (c) =>
      c.redirect(
        `${simulation.world.url}/storage/logs/${authorizeRepo(c, simulation, ["actions", "read"]).id}`,
      ),
    );
}

/** Simulates the separate hosts that serve job logs and attachments, and that must never be sent a token. */
export function storageRoutes({ world }: Simulation): Hono {
  return new Hono()
    .use("/storage/:kind{logs|user}/*", (c, next) =>
      c.req.header("authorization") ? refuse(400, "A token was sent to the storage host.") : next(),
    )
    .get("/storage/logs/:id", (c) => {
      const checks = world.repositories.flatMap(({ checkRuns }) => checkRuns);
      return c.text(orNotFound(checks.find(({ id }) => id === Number(c.req.param("id")))?.log));
    })
    .get("/storage/user/1/files/:id", (c) =>
      c.req.query("jwt") === "signed"
        ? new Response(orNotFound(world.attachments.get(c.req.param("id"))))
        : refuse(404, "Not Found"),
    );
}

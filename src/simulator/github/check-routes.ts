import { Hono } from "hono";
import { z } from "zod";
import { commitOf } from "./git-storage.ts";
import { bodyOf, found, page, refuse } from "./http.ts";
import { checkState } from "./limits.ts";
import { type Parts, scopeOf } from "./scope.ts";

const newCheck = checkState.extend({
  name: z.string(),
  head_sha: z.string(),
  external_id: z.string().optional(),
});

export function checkRoutes(parts: Parts): Hono {
  return new Hono()
    .basePath("/repos/:owner/:repo")
    .post("/check-runs", async (c) => {
      const { repo, json } = scopeOf(c, parts, ["checks", "write"]);
      const check = { id: parts.world.nextId(), ...(await bodyOf(c, newCheck)) };
      if (!(await commitOf(repo, check.head_sha))) refuse(422, `No commit found for SHA: ${check.head_sha}`);
      repo.checkRuns.push(check);
      return c.json(json.checkRun(check), 201);
    })
    .patch("/check-runs/:id", async (c) => {
      const { repo, json, id } = scopeOf(c, parts, ["checks", "write"]);
      const check = found(repo.checkRuns.find((each) => each.id === id));
      return c.json(json.checkRun(Object.assign(check, await bodyOf(c, checkState))));
    })
    .get("/commits/:ref/check-runs", async (c) => {
      const { repo, json } = scopeOf(c, parts, ["checks", "read"]);
      const commit = await commitOf(repo, c.req.param("ref"));
      const all = repo.checkRuns.filter(({ head_sha }) => head_sha === commit);
      const shown =
        c.req.query("filter") === "all"
          ? all
          : [...new Map(all.map((check) => [check.name, check])).values()];
      return c.json({ total_count: shown.length, check_runs: page(c, shown).map(json.checkRun) });
    })
    .get("/actions/jobs/:id/logs", (c) =>
      c.redirect(`${parts.world.url}/storage/logs/${scopeOf(c, parts, ["actions", "read"]).id}`),
    );
}

/** Stands for the other host on which logs lie. */
export function storageRoutes({ world }: Parts): Hono {
  return new Hono().get("/storage/logs/:id", (c) => {
    if (c.req.header("authorization")) refuse(400, "A token was sent to the storage host.");
    const checks = world.repositories.flatMap(({ checkRuns }) => checkRuns);
    return c.text(found(checks.find(({ id }) => id === Number(c.req.param("id")))?.log));
  });
}

import type { Context } from "hono";
import type { Auth, Need } from "./auth.ts";
import { found } from "./http.ts";
import { jsonOf } from "./json.ts";
import type { Webhooks } from "./webhooks.ts";
import { isPull, type World } from "./world.ts";

/** What the API's routes work with. */
export type Parts = { world: World; auth: Auth; webhooks: Webhooks };

export function tokenOf(c: Context): string | undefined {
  return /^(?:token|bearer) (.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
}

/** The repository that a request names, once its token has been found to allow `need` there. */
export function scopeOf(c: Context, { world, auth }: Parts, need: Need) {
  const repo = found(world.repository(c.req.param("owner"), c.req.param("repo")));
  const require = (more: Need) => auth.requireAccess(tokenOf(c), repo, more);
  require(need);
  return {
    repo,
    require,
    json: jsonOf(world, repo),
    id: Number(c.req.param("id")),
    issue: () => found(repo.issues.find(({ number }) => number === Number(c.req.param("number")))),
  };
}

export function pullOf(c: Context, parts: Parts, level: Need[1]) {
  const scope = scopeOf(c, parts, ["pull_requests", level]);
  return { ...scope, issue: found([scope.issue()].find(isPull)) };
}

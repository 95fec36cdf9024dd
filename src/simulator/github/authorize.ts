import type { Context } from "hono";
import type { Auth, Permission } from "./auth.ts";
import { orNotFound, refuse } from "./http.ts";
import { jsonOf } from "./json.ts";
import type { Webhooks } from "./webhooks.ts";
import { type Issue, isPull, type World } from "./world.ts";

/** The state and services that the routes share. */
export type Simulation = { world: World; auth: Auth; webhooks: Webhooks };

export function tokenOf(c: Context): string | undefined {
  return /^(?:token|bearer) (.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
}

/** Finds the repository in a request's path, and checks that the token has the permission `need` there. */
export function authorizeRepo(c: Context, { world, auth }: Simulation, need: Permission) {
  const repo = orNotFound(world.repository(c.req.param("owner"), c.req.param("repo")));
  const require = (more: Permission) => auth.requireAccess(tokenOf(c), repo, more);
  require(need);
  return {
    repo,
    require,
    json: jsonOf(world, repo),
    id: Number(c.req.param("id")),
    issue() {
      const issue = orNotFound(repo.issues.find(({ number }) => number === Number(c.req.param("number"))));
      return issue.isDeleted ? refuse(410, "This issue was deleted") : issue;
    },
  };
}

/** An App cannot write on a locked thread. */
export function requireUnlocked({ isLocked }: Issue): void {
  if (isLocked) refuse(403, "Unable to create comment because issue is locked.");
}

/** Like `authorizeRepo`, for the pull request in the path. */
export function authorizePull(c: Context, simulation: Simulation, level: Permission[1]) {
  const authorized = authorizeRepo(c, simulation, ["pull_requests", level]);
  return { ...authorized, issue: orNotFound([authorized.issue()].find(isPull)) };
}

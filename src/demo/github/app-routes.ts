import { type Context, Hono } from "hono";
import { MANIFEST, tokenRequest } from "./auth.ts";
import { bodyOf, page, refuse } from "./http.ts";
import { type Parts, scopeOf, tokenOf } from "./scope.ts";
import { APP } from "./world.ts";

const PERMISSION_OF_ROLE = {
  admin: "admin",
  maintain: "write",
  write: "write",
  triage: "read",
  read: "read",
};

/** The App, its tokens, and who may do what. */
export function appRoutes(parts: Parts): Hono {
  const { world, auth } = parts;
  const metadata = (c: Context) => scopeOf(c, parts, ["metadata", "read"]);

  return new Hono()
    .get("/app", (c) => {
      auth.requireApp(c.req.header("authorization"));
      return c.json({
        id: APP.id,
        slug: APP.slug,
        permissions: MANIFEST.default_permissions,
        events: MANIFEST.default_events,
      });
    })
    .get("/app/installations", (c) => {
      auth.requireApp(c.req.header("authorization"));
      return c.json(
        page(c, [...world.installations]).map(([owner, id]) => ({ id, account: world.user(owner) })),
      );
    })
    .post("/app/installations/:id/access_tokens", async (c) => {
      auth.requireApp(c.req.header("authorization"));
      return c.json(auth.mint(Number(c.req.param("id")), await bodyOf(c, tokenRequest)), 201);
    })
    .get("/users/:login", (c) => {
      auth.requireToken(tokenOf(c));
      return c.json(world.user(c.req.param("login")));
    })
    .get("/repos/:owner/:repo", (c) => c.json(metadata(c).json.repository()))
    .get("/repos/:owner/:repo/collaborators/:login", (c) =>
      metadata(c).repo.roles[c.req.param("login")] ? c.body(null, 204) : refuse(404, "Not Found"),
    )
    .get("/repos/:owner/:repo/collaborators/:login/permission", (c) => {
      const { repo } = metadata(c);
      const login = c.req.param("login");
      if (login === "Copilot") refuse(404, "Copilot is not a user");
      const role = repo.roles[login] ?? (repo.isPrivate ? undefined : "read");
      return c.json({
        permission: role ? PERMISSION_OF_ROLE[role] : "none",
        role_name: role ?? "",
        user: world.user(login),
      });
    });
}

import { type Context, Hono } from "hono";
import { tokenRequest } from "./auth.ts";
import { authorizeRepo, type Simulation, tokenOf } from "./authorize.ts";
import { orNotFound, paginate, parseBody, refuse } from "./http.ts";
import { jsonOf } from "./json.ts";
import { APP } from "./world.ts";

const PERMISSION_OF_ROLE = {
  admin: "admin",
  maintain: "write",
  write: "write",
  triage: "read",
  read: "read",
};

/** Real delivery ids are too large for a JavaScript number, so these are too. */
const FIRST_DELIVERY_ID = 2n ** 61n + 1n;

/** The routes for the App, its deliveries and tokens, users, and repository permissions. */
export function appRoutes(simulation: Simulation): Hono {
  const { world, auth, webhooks } = simulation;
  const metadata = (c: Context) => authorizeRepo(c, simulation, ["metadata", "read"]);
  const deliveryOf = (c: Context) => {
    auth.requireApp(c.req.header("authorization"));
    return orNotFound(webhooks.attempts[Number(BigInt(c.req.param("id") ?? 0) - FIRST_DELIVERY_ID)]).delivery;
  };

  return new Hono()
    .get("/app", (c) => {
      auth.requireApp(c.req.header("authorization"));
      return c.json({
        id: APP.id,
        slug: APP.slug,
        html_url: `${world.url}/github-apps/${APP.slug}`,
        permissions: world.granted,
        events: world.events,
      });
    })
    .get("/app/hook/deliveries", (c) => {
      auth.requireApp(c.req.header("authorization"));
      const all = webhooks.attempts.map(({ delivery, status, at }, index) => ({
        id: `${FIRST_DELIVERY_ID + BigInt(index)}`,
        guid: delivery.id,
        event: delivery.event,
        status_code: status,
        delivered_at: at,
      }));
      const from = Number(c.req.query("cursor") ?? all.length);
      const to = Math.max(from - Number(c.req.query("per_page") ?? 30), 0);
      if (to > 0) c.header("link", `<${world.url}${c.req.path}?per_page=100&cursor=${to}>; rel="next"`);
      const json = JSON.stringify(all.slice(to, from).reverse()).replace(/"id":"(\d+)"/g, '"id":$1');
      return c.body(json, 200, { "content-type": "application/json" });
    })
    .get("/app/hook/deliveries/:id", (c) => c.json({ request: { payload: deliveryOf(c).payload } }))
    .post("/app/hook/deliveries/:id/attempts", (c) => {
      webhooks.send(deliveryOf(c)).catch(() => {});
      return c.json({}, 202);
    })
    .get("/app/installations", (c) => {
      auth.requireApp(c.req.header("authorization"));
      return c.json(
        paginate(c, [...world.installations]).map(([owner, id]) => ({
          id,
          account: world.user(owner),
          permissions: world.granted,
        })),
      );
    })
    .post("/app/installations/:id/access_tokens", async (c) => {
      auth.requireApp(c.req.header("authorization"));
      return c.json(auth.mint(Number(c.req.param("id")), await parseBody(c, tokenRequest)), 201);
    })
    .get("/users/:login", (c) => {
      const login = c.req.param("login");
      return world.knows(login) ? c.json(world.user(login)) : refuse(404, "Not Found");
    })
    .get("/installation/repositories", (c) => {
      const { installationId } = auth.requireToken(tokenOf(c));
      const all = world.repositories.filter((repo) => world.installationOf(repo) === installationId);
      return c.json({
        total_count: all.length,
        repositories: paginate(c, all).map((repo) => jsonOf(world, repo).repository()),
      });
    })
    .get("/repos/:owner/:repo/assignees/:login", (c) =>
      metadata(c).repo.roles[c.req.param("login")] ? c.body(null, 204) : refuse(404, "Not Found"),
    )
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

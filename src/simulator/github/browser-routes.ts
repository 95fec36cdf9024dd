import { randomUUID } from "node:crypto";
import { type Context, Hono } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import { type Simulation, tokenOf } from "./authorize.ts";
import { orNotFound, paginate, parseBody, refuse } from "./http.ts";
import { jsonOf } from "./json.ts";
import { APP } from "./world.ts";

export const OAUTH_CLIENT = { client_id: "Iv1.simulated", client_secret: randomUUID() };

const tokenExchange = z.object({
  client_id: z.literal(OAUTH_CLIENT.client_id),
  client_secret: z.literal(OAUTH_CLIENT.client_secret),
  code: z.string(),
});

const manifest = z.object({
  url: z.url(),
  redirect_url: z.url(),
  name: z.string().max(34),
  public: z.boolean(),
  callback_urls: z.array(z.url()),
  hook_attributes: z.object({ url: z.url() }),
});

/** The pages for OAuth sign-in and for registering an App, and the API calls that follow them. */
export function browserRoutes({ world, auth, webhooks }: Simulation, api: string): Hono {
  const codes = new Map<string, string>();
  const logins = new Map<string, string>();

  const redirectWithCode = (to: string, state: string, subject: string) => {
    const code = randomUUID();
    codes.set(code, subject);
    return `${to}?${new URLSearchParams({ code, state })}`;
  };
  const redeem = (code: string) => {
    const subject = codes.get(code);
    codes.delete(code);
    return subject;
  };
  const maySignIn = (login: string) =>
    (world.privateTo ?? login) === login ||
    world.repositories.some(({ owner, roles }) => owner === world.privateTo && roles[login]);
  const loginOf = (c: Context) => logins.get(tokenOf(c) ?? "") ?? refuse(401, "Bad credentials");
  const visibleRepositories = (c: Context) =>
    world.repositories.filter((repo) => repo.roles[loginOf(c)] && world.installationOf(repo));

  return new Hono()
    .get("/login/oauth/authorize", (c) => {
      // An App that was not registered here has its callback where its deliveries go.
      const callback = world.callbackUrl ?? new URL("/sign-in/callback", webhooks.url).href;
      const { redirect_uri = callback, state = "" } = c.req.query();
      if ((world.callbackUrl ?? redirect_uri) !== redirect_uri)
        refuse(400, "The redirect_uri is not associated with this application.");
      if (world.signedIn && !maySignIn(world.signedIn)) refuse(404, "Not Found");
      if (world.signedIn) return c.redirect(redirectWithCode(redirect_uri, state, world.signedIn));
      const people = new Set(world.repositories.flatMap(({ roles }) => Object.keys(roles)));
      const links = [...people].map(
        (login) =>
          html`<li><a href="${redirectWithCode(redirect_uri, state, login)}">Continue as ${login}</a></li>`,
      );
      return c.html(html`<h1>Simulated GitHub</h1><ul>${links}</ul>`);
    })
    .post("/login/oauth/access_token", async (c) => {
      const login = redeem((await parseBody(c, tokenExchange)).code);
      if (!login) return c.json({ error: "bad_verification_code" });
      const access_token = `ghu_${randomUUID().replaceAll("-", "")}`;
      logins.set(access_token, login);
      return c.json({ access_token, token_type: "bearer" });
    })
    .get(`${api}/user`, (c) => c.json(world.user(loginOf(c))))
    .get(`${api}/user/installations`, (c) => {
      const all = [...new Set(visibleRepositories(c).map((repo) => world.installationOf(repo)))];
      return c.json({ total_count: all.length, installations: paginate(c, all).map((id) => ({ id })) });
    })
    .get(`${api}/user/installations/:id/repositories`, (c) => {
      const all = visibleRepositories(c).filter(
        (repo) => world.installationOf(repo) === Number(c.req.param("id")),
      );
      const repositories = paginate(c, all).map((repo) => {
        const role = repo.roles[loginOf(c)] ?? "read";
        const permissions = {
          admin: role === "admin",
          push: ["admin", "maintain", "write"].includes(role),
          pull: true,
        };
        return { ...jsonOf(world, repo).repository(), permissions };
      });
      return c.json({ total_count: all.length, repositories });
    })
    .on("POST", ["/settings/apps/new", "/organizations/:org/settings/apps/new"], async (c) => {
      const text = String((await c.req.parseBody()).manifest);
      const { name, redirect_url, public: isPublic, callback_urls } = manifest.parse(JSON.parse(text));
      world.privateTo = isPublic ? undefined : (c.req.param("org") ?? world.signedIn);
      [world.callbackUrl] = callback_urls;
      const to = redirectWithCode(redirect_url, c.req.query("state") ?? "", text);
      return c.html(html`<h1>${name}</h1><pre>${text}</pre><a href="${to}">Create GitHub App</a>`);
    })
    .post(`${api}/app-manifests/:code/conversions`, async (c) => {
      orNotFound(redeem(c.req.param("code")));
      await webhooks.greet();
      const secrets = { pem: auth.privateKey, webhook_secret: webhooks.secret, ...OAUTH_CLIENT };
      return c.json({ ...APP, html_url: `${world.url}/github-apps/${APP.slug}`, ...secrets }, 201);
    });
}

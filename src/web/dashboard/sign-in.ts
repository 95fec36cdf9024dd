import { randomUUID } from "node:crypto";
import { type Context, Hono } from "hono";
import { deleteCookie } from "hono/cookie";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { redeemCode } from "../../github/people.ts";
import { messageOf } from "../../host/errors.ts";
import { SESSION_SECONDS } from "../../store/session.ts";
import { notFound } from "../errors.ts";
import { isSameSecret, openSession } from "../sessions.ts";
import { readCookie, SESSION_COOKIE, writeCookie } from "./cookies.ts";
import { alert, type Html, hiddenInputs, page, type SignedIn } from "./layout.ts";
import { currentPath, localPath } from "./paths.ts";

export const CALLBACK_PATH = "/sign-in/callback";

const STATE_COOKIE = "familiard_state";
const STATE_SECONDS = 10 * 60;

const safeRedirectPath = (next: unknown) => localPath(next) ?? "/";

type Attempt = { problem?: string; next?: unknown };

export function signInPage(
  c: Context<SignedIn>,
  { env }: WebDeps,
  { problem, next: wanted = currentPath(c) }: Attempt = {},
): Html {
  const next = safeRedirectPath(wanted);
  const withGitHub =
    env.GITHUB_CLIENT_ID &&
    html`<a class="button primary" href="/sign-in/github?next=${encodeURIComponent(next)}">Sign in with GitHub</a>`;
  const withToken =
    env.FAMILIARD_ADMIN_TOKEN &&
    html`<form method="post" action="/sign-in">${hiddenInputs({ next })}
      <label>Operator's admin token<input type="password" name="token" autocomplete="current-password" required></label>
      <button>Sign in as the operator</button>
    </form>`;
  const neither = html`<p>Nobody can sign in yet. The operator sets <code>FAMILIARD_ADMIN_TOKEN</code>, or <code>GITHUB_CLIENT_ID</code> and <code>GITHUB_CLIENT_SECRET</code>.</p>`;
  return page(
    c,
    "Sign in",
    html`<div class="card sign-in"><h1>Sign in</h1>${problem && alert(problem)}${withGitHub}${withToken}${!withGitHub && !withToken && neither}</div>`,
  );
}

export function signInRoutes(deps: WebDeps): Hono<SignedIn> {
  const { env, github, redact } = deps;
  const { GITHUB_CLIENT_ID: client_id, GITHUB_CLIENT_SECRET: client_secret = "" } = env;
  const signIn = async (c: Context, next: unknown, githubToken?: string) => {
    writeCookie(c, [SESSION_COOKIE, await openSession(deps, githubToken)], SESSION_SECONDS, deps);
    return c.redirect(safeRedirectPath(next), 303);
  };

  return new Hono<SignedIn>()
    .get("/", (c) => c.html(signInPage(c, deps)))
    .post("/", async (c) => {
      const { token, next } = await c.req.parseBody();
      if (isSameSecret(String(token).trim(), env.FAMILIARD_ADMIN_TOKEN)) return signIn(c, next);
      return c.html(signInPage(c, deps, { problem: "That is not the admin token.", next }), 401);
    })
    .get("/github", (c) => {
      const next = safeRedirectPath(c.req.query("next"));
      const state = `${randomUUID()} ${c.req.query("again") ? "again" : "first"} ${next}`;
      writeCookie(c, [STATE_COOKIE, state], STATE_SECONDS, deps);
      const callback = new URL(CALLBACK_PATH, env.FAMILIARD_PUBLIC_URL ?? c.req.url);
      // The App may know this machine as `localhost`. Without `redirect_uri`, GitHub takes the callback that it has.
      const isLoopbackIp = ["127.0.0.1", "[::1]"].includes(callback.hostname) && !env.FAMILIARD_PUBLIC_URL;
      const query = {
        client_id: client_id ?? notFound(),
        state,
        ...(!isLoopbackIp && { redirect_uri: callback.href }),
      };
      return c.redirect(`${github.site.origin}/login/oauth/authorize?${new URLSearchParams(query)}`);
    })
    .get("/callback", async (c) => {
      const state = readCookie(c, STATE_COOKIE);
      const { code, state: given = "" } = c.req.query();
      const [, attempt, next] = given.split(" ");
      deleteCookie(c, STATE_COOKIE);
      // A sign-in that began under another host name for this server has no state cookie here. Restart it, once.
      if (!state && code && attempt === "first")
        return c.redirect(
          `/sign-in/github?${new URLSearchParams({ next: safeRedirectPath(next), again: "1" })}`,
        );
      if (!client_id || !code || !isSameSecret(given, state || undefined))
        return c.html(
          signInPage(c, deps, {
            problem: "The sign-in was not finished, or was begun in another browser. Try again.",
            next,
          }),
          400,
        );
      try {
        return await signIn(
          c,
          next,
          await redeemCode(env.GITHUB_API_URL, { client_id, client_secret, code }),
        );
      } catch (error) {
        return c.html(signInPage(c, deps, { problem: redact(messageOf(error)), next }), 502);
      }
    });
}

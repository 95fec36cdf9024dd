import { readFileSync } from "node:fs";
import { type Context, Hono, type Next } from "hono";
import { bodyLimit } from "hono/body-limit";
import { deleteCookie, getCookie } from "hono/cookie";
import { csrf } from "hono/csrf";
import { html } from "hono/html";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import type { WebDeps } from "../../deps.ts";
import { notFound, toHttpError } from "../errors.ts";
import { closeSession, derive, isSameSecret, readSession } from "../sessions.ts";
import { Viewer } from "../viewer.ts";
import { auditPage } from "./audit-page.ts";
import { NOTICE_COOKIE, readCookie, SESSION_COOKIE } from "./cookies.ts";
import { emptyState, page, type SignedIn } from "./layout.ts";
import { memoryRoutes } from "./memory-routes.ts";
import { referringPath } from "./paths.ts";
import { policyPage } from "./policy-page.ts";
import { runRoutes } from "./run-routes.ts";
import { runsPage } from "./runs-page.ts";
import { signInPage, signInRoutes } from "./sign-in.ts";
import { usagePage } from "./usage-page.ts";

const ASSETS = {
  "base.css": "text/css",
  "lists.css": "text/css",
  "details.css": "text/css",
  "code.css": "text/css",
  "live-log.js": "text/javascript",
  "icon.svg": "image/svg+xml",
};
/** A task can be as long as a comment, and a form encodes one character in up to nine bytes. */
const MAX_FORM_BYTES = 640 * 1024;
const SELF = ["'self'"];
const NONE = ["'none'"];

export function dashboardRoutes(deps: WebDeps): Hono<SignedIn> {
  const { env, store, log } = deps;
  const app = new Hono<SignedIn>().use(
    secureHeaders({
      contentSecurityPolicy: {
        defaultSrc: NONE,
        scriptSrc: SELF,
        styleSrc: SELF,
        imgSrc: SELF,
        connectSrc: SELF,
        formAction: SELF,
        baseUri: NONE,
        frameAncestors: NONE,
      },
      referrerPolicy: "same-origin",
      strictTransportSecurity: false,
    }),
  );
  for (const [name, type] of Object.entries(ASSETS)) {
    const content = readFileSync(new URL(`../../../assets/${name}`, import.meta.url), "utf8");
    app.get(`/assets/${name}`, (c) =>
      c.body(content, 200, { "content-type": type, "cache-control": "max-age=300" }),
    );
  }

  const isOwnOrigin = (origin: string, c: Context) =>
    [env.FAMILIARD_PUBLIC_URL, new URL(c.req.url).origin].includes(origin);
  app.use(bodyLimit({ maxSize: MAX_FORM_BYTES }), csrf({ origin: isOwnOrigin }), async (c, next) => {
    c.header("cache-control", "no-store");
    await store.reachable();
    await next();
  });
  app.route("/sign-in", signInRoutes(deps));

  // This reads no session, since that can need GitHub.
  app.post("/sign-out", async (c) => {
    await checkForm(c);
    await closeSession(readCookie(c, SESSION_COOKIE), deps);
    deleteCookie(c, SESSION_COOKIE);
    return c.redirect("/", 303);
  });

  // Every route below needs a session.
  app.use((c, next) => requireSession(c, next, deps));
  app.get("/", (c) => c.html(runsPage(c, deps)));
  app.route("/runs", runRoutes(deps));
  app.route("/memory", memoryRoutes(deps));
  app.get("/policy", (c) => c.html(policyPage(c, deps)));
  app.get("/usage", (c) => c.html(usagePage(c, deps)));
  app.get("/audit", (c) => c.html(auditPage(c, deps)));
  app.all("*", () => notFound());

  return app.onError((error, c) => {
    const { status, message } = toHttpError(error, c, log);
    const back = referringPath(c) ?? "/";
    return c.html(
      page(
        c,
        "Error",
        emptyState(
          status === 400 ? "That request has a mistake" : message,
          html`${status === 400 && `${message}. `}<a href="${back}">${back === "/" ? "Back to the runs" : "Go back"}</a>`,
        ),
      ),
      status,
    );
  });
}

async function requireSession(
  c: Context<SignedIn>,
  next: Next,
  deps: WebDeps,
): Promise<Response | undefined> {
  const cookie = readCookie(c, SESSION_COOKIE);
  const isForChange = c.req.method === "POST";
  const session = await readSession(cookie, deps, { isForChange });
  if (!session) return c.html(signInPage(c, deps), c.req.path === "/" ? 200 : 401);

  if (isForChange) await checkForm(c);
  c.set("viewer", new Viewer(session));
  c.set("csrf", derive("form", cookie));
  if (getCookie(c, NOTICE_COOKIE)) c.set("notice", deleteCookie(c, NOTICE_COOKIE));
  await next();
  return undefined;
}

async function checkForm(c: Context): Promise<void> {
  const cookie = readCookie(c, SESSION_COOKIE);
  if (cookie && !isSameSecret(String((await c.req.parseBody()).csrf), derive("form", cookie)))
    throw new HTTPException(403, { message: "That form is out of date. Go back, reload it, and try again." });
}

import { readFileSync } from "node:fs";
import { type Context, Hono, type Next } from "hono";
import { bodyLimit } from "hono/body-limit";
import { deleteCookie } from "hono/cookie";
import { csrf } from "hono/csrf";
import { html } from "hono/html";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import type { WebDeps } from "../../deps.ts";
import { notFound, toHttpError } from "../errors.ts";
import { QUERIES } from "../queries.ts";
import { closeSession, derive, isSameSecret, readSession } from "../sessions.ts";
import { Viewer } from "../viewer.ts";
import { auditPage } from "./audit-page.ts";
import { readCookie, SESSION_COOKIE } from "./cookies.ts";
import { readForm, showRefusal, takeNotice } from "./forms.ts";
import { homePage } from "./home-page.ts";
import { emptyState, page, type SignedIn } from "./layout.ts";
import { memoryRoutes } from "./memory-routes.ts";
import { currentPath, originPath } from "./paths.ts";
import { policyPage } from "./policy-page.ts";
import { runRoutes } from "./run-routes.ts";
import { signInPage, signInRoutes } from "./sign-in.ts";
import { usagePage } from "./usage-page.ts";

const ASSETS = {
  "base.css": "text/css",
  "lists.css": "text/css",
  "details.css": "text/css",
  "code.css": "text/css",
  "drafts.js": "text/javascript",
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
    // Only now, so that a refusal never shows a text that another site has sent.
    if (c.req.method === "POST") c.set("sent", await readForm(c));
    await store.reachable();
    await next();
  });
  app.route("/sign-in", signInRoutes(deps));

  // This reads no session, since that can need GitHub.
  app.post("/sign-out", async (c) => {
    checkForm(c);
    await closeSession(readCookie(c, SESSION_COOKIE), deps);
    deleteCookie(c, SESSION_COOKIE);
    return c.redirect("/", 303);
  });

  // Every route below needs a session.
  app.use((c, next) => requireSession(c, next, deps));
  app.get("/", (c) => {
    const isRunSearch = Object.keys(QUERIES.runs.shape).some((name) => c.req.query(name) !== undefined);
    return isRunSearch ? c.redirect(`/runs${new URL(c.req.url).search}`) : c.html(homePage(c, deps));
  });
  app.route("/runs", runRoutes(deps));
  app.route("/memory", memoryRoutes(deps));
  app.get("/policy", (c) => c.html(policyPage(c, deps)));
  app.get("/usage", (c) => c.html(usagePage(c, deps)));
  app.get("/audit", (c) => c.html(auditPage(c, deps)));
  app.all("*", () => notFound());

  return app.onError((error, c) => {
    const { status, message } = toHttpError(error, c, log);
    if (c.var.sent) return showRefusal(c, app, { status, message });
    const back = (c.env.refusal ? currentPath(c) : originPath(c)) ?? "/";
    return c.html(
      page(
        c,
        "Error",
        emptyState(
          status === 400 ? "That request has a mistake" : message,
          html`${status === 400 && `${message}. `}<a href="${back}">Go back</a>`,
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
  if (!session && isForChange)
    throw new HTTPException(401, { message: "Your sign-in has ended. Sign in, and then try again." });
  if (!session) return c.html(signInPage(c, deps), c.req.path === "/" ? 200 : 401);

  if (isForChange) checkForm(c);
  c.set("viewer", new Viewer(session));
  c.set("csrf", derive("form", cookie));
  if (!isForChange && !c.env.refusal) c.set("notice", takeNotice(c));
  await next();
  return undefined;
}

function checkForm(c: Context<SignedIn>): void {
  const cookie = readCookie(c, SESSION_COOKIE);
  if (cookie && !isSameSecret(c.var.sent?.csrf ?? "", derive("form", cookie)))
    throw new HTTPException(403, { message: "That form was out of date. Try again." });
}

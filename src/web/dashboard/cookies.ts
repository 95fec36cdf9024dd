import type { Context } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import type { WebDeps } from "../../deps.ts";
import { cut } from "../../text/markdown.ts";

export const SESSION_COOKIE = "familiard_session";
export const NOTICE_COOKIE = "familiard_notice";

export function readCookie(c: Context, name: string): string {
  return getCookie(c, name) ?? "";
}

/** Sets an HttpOnly cookie. It is Secure when the browser reached us over HTTPS. */
export function writeCookie(
  c: Context,
  [name, value]: [string, string],
  seconds: number,
  { env }: WebDeps,
): void {
  const secure =
    env.FAMILIARD_PUBLIC_URL?.startsWith("https:") &&
    c.req.header("host") === new URL(env.FAMILIARD_PUBLIC_URL).host;
  setCookie(c, name, value, {
    httpOnly: true,
    sameSite: "Lax",
    secure: secure || c.req.header("x-forwarded-proto") === "https",
    maxAge: seconds,
  });
}

/** Redirects after a form, with a notice for the next page to show once. */
export function redirectWithNotice(c: Context, path: string, notice: string, deps: WebDeps): Response {
  writeCookie(c, [NOTICE_COOKIE, cut(notice.replaceAll("`", ""), 400)], 60, deps);
  return c.redirect(path, 303);
}

import type { Context } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import type { WebDeps } from "../../deps.ts";
import { cut } from "../../text/markdown.ts";

export const SESSION = "familiard_session";
export const NOTICE = "familiard_notice";

export function cookieNamed(c: Context, name: string): string {
  return getCookie(c, name) ?? "";
}

export function keep(c: Context, [name, value]: [string, string], seconds: number, { env }: WebDeps): void {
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

/** Sends the browser on after a form, with a sentence for the next page. */
export function thenShow(c: Context, path: string, notice: string, deps: WebDeps): Response {
  keep(c, [NOTICE, cut(notice.replaceAll("`", ""), 400)], 60, deps);
  return c.redirect(path, 303);
}

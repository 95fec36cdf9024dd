import type { Context } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import type { WebDeps } from "../../deps.ts";

export const SESSION_COOKIE = "familiard_session";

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

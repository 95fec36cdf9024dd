// Where to send someone back to. Only a local path is accepted, to prevent an open redirect.

import type { Context } from "hono";

export function localPath(path: unknown): string | undefined {
  return typeof path === "string" && /^\/((?!sign-)\w[\w/.]*)?(\?[!-~]{0,1500})?$/.test(path)
    ? path
    : undefined;
}

/** The page on which a link or a button was pressed. A form names it, and our pages send `Referer` only to the same origin. */
export function originPath(c: Context): string | undefined {
  return localPath(c.var.sent?.back) ?? pathOf(c.req.header("referer") ?? "");
}

/** The page that a request is for or, for a form, the one that it was sent from. */
export function currentPath(c: Context): string | undefined {
  return c.req.method === "GET" ? pathOf(c.req.url) : originPath(c);
}

function pathOf(address: string): string | undefined {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return localPath(url && url.pathname + url.search);
}

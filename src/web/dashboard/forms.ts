// Every form that changes something is made and answered here, so that none can lose what was typed.
//
// A form that succeeds is answered with a redirect and a notice. One that fails, for whatever reason, is answered with the
// page that it came from, the refusal, and the text that was sent. `assets/drafts.js` puts that text back in its fields.

import type { Context, Hono } from "hono";
import { deleteCookie } from "hono/cookie";
import { html } from "hono/html";
import { HTTPException } from "hono/http-exception";
import type { WebDeps } from "../../deps.ts";
import { cut } from "../../text/markdown.ts";
import { readCookie, writeCookie } from "./cookies.ts";
import { type Fields, type Html, hiddenInputs, type Notice, type SignedIn } from "./layout.ts";
import { currentPath, originPath } from "./paths.ts";

const NOTICE_COOKIE = "familiard_notice";
const HIDDEN = ["csrf", "form", "back", "nonce", "round", "space", "id", "shown", "replaces"] as const;
/** All other fields are typed by a person, and are shown again if their form fails. */
const NEVER_SHOWN = new Set<string>([...HIDDEN, "next", "token"]);

type FormOptions = {
  /** Names what the form is about, on whichever page it is. Its draft is kept under this name. */
  name: string;
  action: string;
  hidden?: Partial<Record<(typeof HIDDEN)[number], string>>;
  look?: string;
  label?: string;
};

export function form(c: Context<SignedIn>, options: FormOptions, content: unknown): Html {
  const { name, action, hidden, look, label } = options;
  const fields = {
    csrf: c.var.csrf,
    form: name,
    back: currentPath(c),
    nonce: crypto.randomUUID(),
    ...hidden,
  };
  return html`<form method="post" action="${action}" class="${look}" data-form="${name}" ${label && html`aria-label="${label}"`}>${hiddenInputs(fields)}${content}</form>`;
}

export async function readForm(c: Context): Promise<Fields> {
  const entries = Object.entries(await c.req.parseBody());
  // A browser sends a text's line ends as CRLF.
  return Object.fromEntries(
    entries.flatMap(([name, value]) =>
      typeof value === "string" ? [[name, value.replaceAll("\r\n", "\n")]] : [],
    ),
  );
}

/** Answers a form that has succeeded. The next page shows the notice once, and drops the form's draft. */
export function acceptForm(c: Context<SignedIn>, path: string, message: string, deps: WebDeps): Response {
  const name = cut(c.var.sent?.form ?? "", 100);
  writeCookie(c, [NOTICE_COOKIE, `${name}\n${cut(message, 400)}`], 60, deps);
  return c.redirect(path, 303);
}

export function takeNotice(c: Context): Notice | undefined {
  const [form = "", ...lines] = readCookie(c, NOTICE_COOKIE).split("\n");
  if (lines.length === 0) return undefined;
  deleteCookie(c, NOTICE_COOKIE);
  return { form, message: lines.join("\n") };
}

/** 400 is for what the form itself gets wrong, and 409 for what is not possible now. */
export function refuseForm(message: string, status: 400 | 409 = 409): never {
  throw new HTTPException(status, { message });
}

/** Answers a form that has failed. If its own page cannot be shown either, the sign-in or error page takes its place. */
export async function showRefusal(
  c: Context<SignedIn>,
  pages: Hono<SignedIn>,
  { status, message }: { status: number; message: string },
): Promise<Response> {
  const { form = "", ...fields } = c.var.sent ?? {};
  const typed = Object.entries(fields).flatMap(([name, text]) =>
    NEVER_SHOWN.has(name) || !text?.trim() ? [] : { name, text },
  );
  // A page checks its session with GitHub less often than a form does, and could still take it for valid.
  const cookie = status === 401 ? "" : (c.req.header("cookie") ?? "");
  const request = new Request(new URL(originPath(c) ?? "/", c.req.url), { headers: { cookie } });
  const { body, headers } = await pages.fetch(request, { refusal: { form, message, typed } });
  return new Response(body, { status, headers });
}

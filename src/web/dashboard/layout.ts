import type { Context } from "hono";
import { html, raw } from "hono/html";
import { renderMarkdown } from "../../text/markdown.ts";
import type { Viewer } from "../viewer.ts";

// The page frame, and components that pages share. `html` escapes every value, except one that `html` itself made.

export type Html = ReturnType<typeof html>;

/** The Hono context variables of a signed-in request. Every form must include `csrf`. */
export type SignedIn = { Variables: { viewer: Viewer; csrf: string; notice?: string } };

const PAGES = [
  ["/", "Runs"],
  ["/memory", "Memory"],
  ["/policy", "Policy"],
  ["/usage", "Usage"],
  ["/audit", "Audit"],
];

export function page(c: Context<SignedIn>, title: string, content: Html): Html {
  const { viewer, csrf, notice }: Partial<SignedIn["Variables"]> = c.var;
  const section = c.req.path.startsWith("/runs") ? "/" : `/${c.req.path.split("/")[1]}`;
  const links = PAGES.map(
    ([href, name]) =>
      html`<a href="${href}" aria-current="${href === section ? "page" : "false"}">${name}</a>`,
  );
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · familiard</title>
  ${["base", "lists", "details", "code"].map((name) => html`<link rel="stylesheet" href="/assets/${name}.css">`)}
  <link rel="icon" href="/assets/icon.svg">
</head>
<body>
  <a class="skip" href="#main">Skip to the content</a>
  <header>
    <a class="brand" href="/"><img src="/assets/icon.svg" alt="" width="22" height="22">familiard</a>
    ${
      viewer &&
      html`<nav aria-label="Main">${links}</nav>
    <form method="post" action="/sign-out">${hiddenInputs({ csrf })}<span>${viewer.actor.name}</span><button class="quiet">Sign out</button></form>`
    }
  </header>
  <main id="main">${notice && html`<p class="notice" role="status">${notice}</p>`}${content}</main>
</body>
</html>`;
}

export function hiddenInputs(fields: Record<string, string | undefined>): Html[] {
  return Object.entries(fields).map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`,
  );
}

export function card(heading: string, content: unknown): Html {
  return html`<section class="card"><h2>${heading}</h2>${content}</section>`;
}

/** A drop-down list. `any` labels the option that filters nothing, and "" leaves that option out. */
export function select(
  name: string,
  label: string,
  values: readonly string[],
  chosen?: string,
  any = "any",
): Html {
  const options = values.map((value) => html`<option ${value === chosen && "selected"}>${value}</option>`);
  return html`<label>${label}<select name="${name}">${any && html`<option value="">${any}</option>`}${options}</select></label>`;
}

const MAX_SUGGESTIONS = 500;

/** A text field that suggests the repositories that are `seen` on the page, and the viewer's own. */
export function repositoryField(
  { roles = [] }: Viewer,
  value: string | undefined,
  seen: string[] = [],
): Html {
  const own = roles.slice(0, MAX_SUGGESTIONS).map(({ repo }) => `${repo.owner}/${repo.name}`);
  return html`<label class="wide">Repository<input name="repository" value="${value}" placeholder="owner/name" list="repositories" autocapitalize="off"></label>
    <datalist id="repositories">${[...new Set([...seen, ...own])].map((name) => html`<option value="${name}"></option>`)}</datalist>`;
}

export function emptyState(heading: string, advice: string | Html): Html {
  return html`<div class="card empty"><h2>${heading}</h2><p>${advice}</p></div>`;
}

/** A `caveat`, such as "verify failed", replaces a state that would look like success. */
export function badge(state: string, caveat?: string): Html {
  return html`<span class="badge ${caveat ? "held" : state}">${caveat ?? state}</span>`;
}

/** `data-label` is for narrow screens, where each row becomes a card with labelled cells. */
export function table(headings: string[], rows: unknown[][], kind = ""): Html {
  const cells = (row: unknown[]) =>
    row.map((cell, index) => html`<td data-label="${headings[index]}"><div>${cell}</div></td>`);
  return html`<table class="card ${kind}">
    <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table>`;
}

export function time(iso: string): Html {
  const minutes = Math.floor((Date.now() - Date.parse(iso)) / 60_000);
  const exact = `${iso.slice(0, 19).replace("T", " ")} UTC`;
  const ago =
    minutes < 1 ? "just now" : minutes < 60 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} h ago`;
  return html`<time datetime="${iso}" title="${exact}">${minutes < 24 * 60 ? ago : iso.slice(0, 10)}</time>`;
}

/** A link to the next page of results, if there is one. */
export function nextPageLink(
  c: Context,
  cursor: string | undefined,
  fields: Record<string, string> = {},
): Html | undefined {
  return cursor
    ? html`<p class="more"><a href="?${new URLSearchParams({ ...c.req.query(), ...fields, cursor }).toString()}" rel="next">Next page</a></p>`
    : undefined;
}

/** Renders a harness's Markdown. Its HTML is shown as text, and it can load no resource. */
export function markdown(text: string): Html {
  return html`<div class="markdown">${raw(renderMarkdown(text))}</div>`;
}

export const NEEDS_WRITE_ACCESS = emptyState(
  "This page needs write access",
  "You have none on the repositories where the App is installed.",
);

/** Renders one of familiard's own messages, whose only markup is `code` in backticks. */
export function withInlineCode(text: string): Html {
  return html`${text.split("`").map((part, index) => (index % 2 === 1 ? html`<code>${withVisible(part)}</code>` : part))}`;
}

/** Characters that take no room, or that reorder or break the text around them. */
const INVISIBLE = /(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Escapes text, and shows each invisible character as its code point. */
export function withVisible(text: string): Html {
  const markOf = (character: string) => {
    const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return character === "\r" ? '<mark class="faint">CR</mark>' : `<mark>U+${code}</mark>`;
  };
  return raw(String(html`${text}`).replace(INVISIBLE, markOf));
}

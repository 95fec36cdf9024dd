import type { Context } from "hono";
import { html, raw } from "hono/html";
import { renderMarkdown } from "../../text/markdown.ts";
import type { Viewer } from "../viewer.ts";
import { currentPath } from "./paths.ts";

// The page frame, and components that pages share. `html` escapes every value, except one that `html` itself made.

export type Html = ReturnType<typeof html>;

/** A form's fields, as they were sent. */
export type Fields = Partial<Record<string, string>>;

/** What is said of the form that was just sent. `form` is its name. */
export type Notice = { form: string; message: string };

type Refusal = Notice & { typed: { name: string; text: string }[] };

/** The Hono context of a signed-in request. A page has a `refusal` when it is shown in answer to a form that failed. */
export type SignedIn = {
  Bindings: { refusal?: Refusal };
  Variables: { viewer: Viewer; csrf: string; notice?: Notice; sent?: Fields };
};

const PAGES = [
  ["/", "Needs you"],
  ["/runs", "Runs"],
  ["/memory", "Memory"],
  ["/policy", "Policy"],
  ["/usage", "Usage"],
  ["/audit", "Audit"],
];

export function page(c: Context<SignedIn>, title: string, content: Html): Html {
  const { viewer, csrf, notice }: Partial<SignedIn["Variables"]> = c.var;
  const { refusal } = c.env;
  const section = `/${c.req.path.split("/")[1]}`;
  const links = PAGES.map(
    ([href, name]) =>
      html`<a href="${href}" aria-current="${href === section ? "page" : "false"}">${name}</a>`,
  );
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${refusal && "Not done: "}${title} · familiard</title>
  ${["base", "lists", "details", "code"].map((name) => html`<link rel="stylesheet" href="/assets/${name}.css">`)}
  <link rel="icon" href="/assets/icon.svg">
  <script type="module" src="/assets/drafts.js" blocking="render"></script>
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
  <main id="main" data-viewer="${viewer?.actor.name}" data-path="${currentPath(c) ?? c.req.path}">
    <div id="messages">${notice && noticeView(notice)}${refusal && refusalView(refusal)}</div>
    ${content}
  </main>
</body>
</html>`;
}

function noticeView({ form, message }: Notice): Html {
  return html`<p class="notice done" role="status" data-accepted="${form}">${withInlineCode(message)}</p>`;
}

function refusalView({ form, message, typed }: Refusal): Html {
  // A browser drops the first line break in a text field.
  const texts = typed.map(
    ({ name, text }) => html`<label>${name}<textarea readonly>\n${text}</textarea></label>`,
  );
  return html`<p class="notice failed" role="alert" tabindex="-1" autofocus data-refused="${form}"><strong>Not done.</strong> ${withInlineCode(message)}</p>
    ${typed.length > 0 && html`<section class="card fields typed"><h2>What you typed</h2>${texts}</section>`}`;
}

export function alert(message: string): Html {
  return html`<p class="notice failed" role="alert">${withInlineCode(message)}</p>`;
}

export function hiddenInputs(fields: Fields): Html[] {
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
    ? html`<p class="more"><a href="${c.req.path}?${new URLSearchParams({ ...c.req.query(), ...fields, cursor }).toString()}" rel="next">Next page</a></p>`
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

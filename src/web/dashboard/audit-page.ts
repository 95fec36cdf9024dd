import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import { emptyState, NEEDS_WRITE_ACCESS, nextPageLink, page, type SignedIn, table, time } from "./layout.ts";

export async function auditPage(c: Context<SignedIn>, { store }: WebDeps) {
  if (!c.var.viewer.hasAnyWriteAccess) return page(c, "Audit", html`<h1>Audit</h1>${NEEDS_WRITE_ACCESS}`);

  const { items, next } = await store.audit.page({
    ...parseQuery(c, QUERIES.stream),
    keep: (event) => c.var.viewer.may("write", event),
  });
  const rows = items.map(({ at, by, action, subject, thread, run }) => [
    html`<code>${action}</code><small>${subject}</small>`,
    html`${by.name} <span class="badge">${by.kind}</span>`,
    run ? html`<a href="/runs/${run}">${thread}</a>` : thread,
    time(at),
  ]);
  const placeholder = emptyState(
    "Nothing has happened yet",
    "Runs, releases and changes to memory are recorded here, for people with write access.",
  );
  return page(
    c,
    "Audit",
    html`<h1>Audit</h1>${rows.length > 0 ? table(["What", "By", "Where", "When"], rows) : placeholder}${nextPageLink(c, next)}`,
  );
}

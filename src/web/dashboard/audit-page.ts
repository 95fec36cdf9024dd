import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { QUERIES, queryOf } from "../queries.ts";
import { empty, FOR_WRITERS, more, page, type Signed, table, time } from "./layout.ts";

export async function auditPage(c: Context<Signed>, { store }: WebDeps) {
  if (!c.var.viewer.writesAnywhere) return page(c, "Audit", html`<h1>Audit</h1>${FOR_WRITERS}`);

  const { items, next } = await store.audit.page({
    ...queryOf(c, QUERIES.stream),
    keep: (event) => c.var.viewer.may("write", event),
  });
  const rows = items.map(({ at, by, action, subject, thread, run }) => [
    html`<code>${action}</code><small>${subject}</small>`,
    html`${by.name} <span class="badge">${by.kind}</span>`,
    run ? html`<a href="/runs/${run}">${thread}</a>` : thread,
    time(at),
  ]);
  const nothing = empty(
    "Nothing has happened yet",
    "Runs, releases and changes to memory are recorded here, for people with write access.",
  );
  return page(
    c,
    "Audit",
    html`<h1>Audit</h1>${rows.length > 0 ? table(["What", "By", "Where", "When"], rows) : nothing}${more(c, next)}`,
  );
}

import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { isModerationVerb, type ListedEntry, moderateMemory, searchMemory } from "../../memory/admin.ts";
import { locateInNamespace } from "../../memory/locations.ts";
import { describeEdit } from "../../memory/wording.ts";
import { namespaceId, type Stamp } from "../../store/memory-records.ts";
import { notFound, QUERIES, queryOf } from "../queries.ts";
import { thenShow } from "./cookies.ts";
import { badge, empty, FOR_WRITERS, type Html, hidden, more, page, type Signed, time } from "./layout.ts";

const HEADINGS = { pending: "Waiting for approval", approved: "Remembered" };

export function memoryRoutes(deps: WebDeps): Hono<Signed> {
  const { memories } = deps.store;
  const spacesOf = async ({ var: { viewer } }: Context<Signed>) =>
    (await memories.namespaces()).filter((namespace) => viewer.governs(namespace));

  return new Hono<Signed>()
    .get("/", async (c) => {
      if (!c.var.viewer.writesAnywhere) return c.html(page(c, "Memory", html`<h1>Memory</h1>${FOR_WRITERS}`));

      const { q, state: only, ...paging } = queryOf(c, QUERIES.memory);
      const namespaces = await spacesOf(c);
      const sections = [];
      for (const state of only ? [only] : (["pending", "approved"] as const)) {
        const { items, next } = await searchMemory({ ...paging, namespaces, state, words: q }, deps);
        if (items.length > 0)
          sections.push(
            html`<h2>${HEADINGS[state]}</h2>${items.map((item) => entryOf(item, c.var.csrf))}${more(c, next, { state })}`,
          );
      }
      const nothing = q
        ? empty("Nothing matches", html`<a href="/memory">Clear the search</a>`)
        : empty(
            "Nothing is remembered yet",
            html`With <code>memory.enabled</code> in the policy, what familiars propose waits here for people with write access.`,
          );
      const search = html`<form class="filters" role="search"><label class="wide">Search keys and texts<input type="search" name="q" value="${q}"></label><button>Search</button></form>`;
      return c.html(
        page(c, "Memory", html`<h1>Memory</h1>${search}${sections.length > 0 ? sections : nothing}`),
      );
    })
    .post("/:verb", async (c) => {
      const verb = c.req.param("verb");
      const form = await c.req.parseBody();
      const namespace = (await spacesOf(c)).find((each) => namespaceId(each) === form.space);
      if (!namespace || !isModerationVerb(verb)) return notFound();
      const stamp = { by: c.var.viewer.actor, at: new Date().toISOString() };
      const verdict = await moderateMemory(
        verb,
        await locateInNamespace(namespace, String(form.id), deps.github),
        stamp,
        deps,
      );
      return thenShow(c, "/memory", describeEdit(verdict), deps);
    });
}

function entryOf(
  { id, key, state, text, space, proposed, approved, expiresAt }: ListedEntry,
  csrf: string,
): Html {
  const buttons = approved
    ? html`<details><summary class="button">Forget…</summary><p class="muted">This erases it, and denies its key until the operator runs <code>familiard memory allow</code>.</p><button class="danger" formaction="/memory/forget">Forget it</button></details>`
    : html`<button class="primary" formaction="/memory/approve">Approve</button><button formaction="/memory/reject">Reject</button>`;
  return html`<article class="card entry">
    <div><h3><code>${key}</code> ${(state === "denied" || state === "expired") && badge(state, `${state} by the policy`)}</h3><p class="text">${text}</p>
      <small>${id} · ${stampOf("proposed", proposed)}${approved && html` · ${stampOf("approved", approved)}`}${expiresAt && ` · expires ${expiresAt.slice(0, 10)}`}</small></div>
    <form method="post" class="actions">${hidden({ csrf, space, id })}${buttons}</form>
  </article>`;
}

function stampOf(deed: string, { by, at, thread, run }: Stamp): Html {
  return html`${deed} by ${by.name} ${time(at)}${thread && ` on ${thread}`}${run && html` in <a href="/runs/${run}">a run</a>`}`;
}

import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { isModerationVerb, type ListedEntry, moderateMemory, searchMemory } from "../../memory/admin.ts";
import { locateInNamespace } from "../../memory/locations.ts";
import { describeEdit } from "../../memory/wording.ts";
import { namespaceId, type Stamp } from "../../store/memory-records.ts";
import { notFound } from "../errors.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import { redirectWithNotice } from "./cookies.ts";
import {
  badge,
  emptyState,
  type Html,
  hiddenInputs,
  NEEDS_WRITE_ACCESS,
  nextPageLink,
  page,
  type SignedIn,
  time,
} from "./layout.ts";

const HEADINGS = { pending: "Waiting for approval", approved: "Remembered" };

export function memoryRoutes(deps: WebDeps): Hono<SignedIn> {
  const { memories } = deps.store;
  const visibleNamespaces = async ({ var: { viewer } }: Context<SignedIn>) =>
    (await memories.namespaces()).filter((namespace) => viewer.mayModerate(namespace));

  return new Hono<SignedIn>()
    .get("/", async (c) => {
      if (!c.var.viewer.hasAnyWriteAccess)
        return c.html(page(c, "Memory", html`<h1>Memory</h1>${NEEDS_WRITE_ACCESS}`));

      const { q, state: onlyState, ...paging } = parseQuery(c, QUERIES.memory);
      const namespaces = await visibleNamespaces(c);
      const sections = [];
      for (const state of onlyState ? [onlyState] : (["pending", "approved"] as const)) {
        const { items, next } = await searchMemory({ ...paging, namespaces, state, words: q }, deps);
        if (items.length > 0)
          sections.push(
            html`<h2>${HEADINGS[state]}</h2>${items.map((item) => entryCard(item, c.var.csrf))}${nextPageLink(c, next, { state })}`,
          );
      }
      const placeholder = q
        ? emptyState("Nothing matches", html`<a href="/memory">Clear the search</a>`)
        : emptyState(
            "Nothing is remembered yet",
            html`With <code>memory.enabled</code> in the policy, what familiars propose waits here for people with write access.`,
          );
      const search = html`<form class="filters" role="search"><label class="wide">Search keys and texts<input type="search" name="q" value="${q}"></label><button>Search</button></form>`;
      return c.html(
        page(c, "Memory", html`<h1>Memory</h1>${search}${sections.length > 0 ? sections : placeholder}`),
      );
    })
    .post("/:verb", async (c) => {
      const verb = c.req.param("verb");
      const form = await c.req.parseBody();
      const namespace = (await visibleNamespaces(c)).find((each) => namespaceId(each) === form.space);
      if (!namespace || !isModerationVerb(verb)) return notFound();
      const stamp = { by: c.var.viewer.actor, at: new Date().toISOString() };
      const result = await moderateMemory(
        verb,
        await locateInNamespace(namespace, String(form.id), deps.github),
        stamp,
        deps,
      );
      return redirectWithNotice(c, "/memory", describeEdit(result), deps);
    });
}

function entryCard(
  { id, key, state, text, space, proposed, approved, expiresAt }: ListedEntry,
  csrf: string,
): Html {
  const buttons = approved
    ? html`<details><summary class="button">Forget…</summary><p class="muted">This erases it, and denies its key until the operator runs <code>familiard memory allow</code>.</p><button class="danger" formaction="/memory/forget">Forget it</button></details>`
    : html`<button class="primary" formaction="/memory/approve">Approve</button><button formaction="/memory/reject">Reject</button>`;
  return html`<article class="card entry">
    <div><h3><code>${key}</code> ${(state === "denied" || state === "expired") && badge(state, `${state} by the policy`)}</h3><p class="text">${text}</p>
      <small>${id} · ${stampText("proposed", proposed)}${approved && html` · ${stampText("approved", approved)}`}${expiresAt && ` · expires ${expiresAt.slice(0, 10)}`}</small></div>
    <form method="post" class="actions">${hiddenInputs({ csrf, space, id })}${buttons}</form>
  </article>`;
}

function stampText(action: string, { by, at, thread, run }: Stamp): Html {
  return html`${action} by ${by.name} ${time(at)}${thread && ` on ${thread}`}${run && html` in <a href="/runs/${run}">a run</a>`}`;
}

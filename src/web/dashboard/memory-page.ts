import type { Context } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import type { WebDeps } from "../../deps.ts";
import { type ListedEntry, searchDenials, searchMemory } from "../../memory/admin.ts";
import { LIFTERS, mayLift, rankOf } from "../../memory/edits.ts";
import { type Denial, type Namespace, namespaceId, type Stamp } from "../../store/memory-records.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import type { Viewer } from "../viewer.ts";
import {
  badge,
  emptyState,
  type Html,
  hiddenInputs,
  NEEDS_WRITE_ACCESS,
  nextPageLink,
  page,
  repositoryField,
  type SignedIn,
  select,
  time,
  withInlineCode,
} from "./layout.ts";

const HEADINGS = {
  pending: "Waiting for approval",
  stale: "Stale",
  approved: "Remembered",
  denied: "Denied",
};
const STATES = ["pending", "stale", "approved", "denied"] as const;

const query = QUERIES.memory.extend({ state: z.enum(STATES).optional() });

export async function visibleNamespaces(viewer: Viewer, { store }: WebDeps): Promise<Namespace[]> {
  return (await store.memories.namespaces()).filter((namespace) => viewer.mayModerate(namespace));
}

export async function memoryPage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer, csrf } = c.var;
  if (!viewer.hasAnyWriteAccess) return page(c, "Memory", html`<h1>Memory</h1>${NEEDS_WRITE_ACCESS}`);

  const { q, state: onlyState, ...paging } = parseQuery(c, query);
  const search = {
    ...paging,
    words: q,
    namespaces: await deps.store.memories.inUse(await visibleNamespaces(viewer, deps)),
  };
  const section = async (state: (typeof STATES)[number]) => {
    const { cards, next } =
      state === "denied"
        ? await searchDenials(search, deps).then(({ items, next }) => ({
            next,
            cards: items.map((item) => denialCard(item, viewer, csrf)),
          }))
        : await searchMemory({ ...search, state }, deps).then(({ items, next }) => ({
            next,
            cards: items.map((item) => entryCard(item, csrf)),
          }));
    return cards.length > 0
      ? html`<h2 class="section">${HEADINGS[state]}</h2>${cards}${nextPageLink(c, next, { state })}`
      : [];
  };
  const sections = (
    await Promise.all((onlyState ? [onlyState] : STATES.filter((state) => state !== "stale")).map(section))
  ).flat();

  const placeholder =
    q || onlyState
      ? emptyState("Nothing matches", html`<a href="/memory">Clear the search</a>`)
      : emptyState(
          "Nothing is remembered yet",
          html`With <code>memory.enabled</code> in the policy, what familiars propose waits here for people with write access.`,
        );
  return page(
    c,
    "Memory",
    html`<div class="title"><h1>Memory</h1><a class="button" href="/memory/new">Add an entry</a></div>
    <form class="filters" role="search"><label class="wide">Search keys and texts<input type="search" name="q" value="${q}"></label>
      ${select("state", "State", STATES, onlyState)}<button>Search</button></form>
    ${sections.length > 0 ? sections : placeholder}`,
  );
}

function entryCard(entry: ListedEntry, csrf: string): Html {
  const { id, key, state, text, space, approved, stale, files, replaces } = entry;
  // No line may be out of sight when it is approved.
  const rows = text.split("\n").length + Math.ceil(text.length / 30);
  const body = approved
    ? html`<p class="text">${text}</p>`
    : html`<div class="comparison">
        ${replaces && html`<div><small>Remembered now. Approving erases it</small><p class="text removed">${replaces.text}</p></div>`}
        <label>Proposed. You can edit it<textarea name="text" rows="${rows}" required>${text}</textarea></label></div>`;
  const buttons = approved
    ? html`<details><summary class="button">Forget…</summary><p class="muted">This erases it, and denies its key until you, or someone above you, lift the denial.</p><button class="danger" formaction="/memory/forget">Forget it</button></details>`
    : html`<button class="primary" formaction="/memory/approve">Approve</button><button formaction="/memory/reject" formnovalidate>Reject</button>`;
  return html`<form method="post" class="card entry">${hiddenInputs({ csrf, space, id, replaces: replaces?.id })}
    <div><h3><code>${key}</code> ${stale && badge("held", "stale")} ${(state === "denied" || state === "expired") && badge(state, `${state} by the policy`)}</h3>${body}
      ${files && html`<p class="files ${stale ? "warning" : "muted"}">It rests on ${files.map((path, index) => html`${index > 0 && ", "}<code>${path}</code>`)}${stale && ", which changed since"}.</p>`}
      <small>${historyOf(entry)}</small></div>
    <div class="actions">${stale && html`<button formaction="/memory/confirm">Still true</button>`}${buttons}</div>
  </form>`;
}

function historyOf({ id, proposed, approved, expiresAt, lastGiven }: ListedEntry): Html {
  const given = lastGiven
    ? html`last given to <a href="/runs/${lastGiven.run}">a run</a> ${time(lastGiven.at)}`
    : "not yet given to a run";
  return html`${id} · ${stampText("proposed", proposed)}${approved && html` · ${stampText("approved", approved)} · ${given}`}${expiresAt && ` · expires ${expiresAt.slice(0, 10)}`}`;
}

function denialCard(
  { denial, namespace }: { denial: Denial; namespace: Namespace },
  viewer: Viewer,
  csrf: string,
): Html {
  const action = mayLift(denial, viewer.rankIn(namespace))
    ? html`<button>Lift the denial</button>`
    : html`<small>Only ${LIFTERS[rankOf(denial)]} can lift this.</small>`;
  return html`<form method="post" action="/memory/allow" class="card entry">${hiddenInputs({ csrf, space: namespaceId(namespace), id: denial.key })}
    <div><h3><code>${denial.key}</code></h3><small>${stampText("forgotten", denial.stamp)}</small></div>
    <div class="actions">${action}</div>
  </form>`;
}

function stampText(action: string, { by, at, thread, run }: Stamp): Html {
  return html`${action} by ${by.name} ${time(at)}${thread && ` on ${thread}`}${run && html` in <a href="/runs/${run}">a run</a>`}`;
}

export function newEntryPage(
  c: Context<SignedIn>,
  form: Partial<Record<string, string>>,
  problem?: string,
): Html {
  const { viewer, csrf } = c.var;
  const content = html`${problem && html`<p class="notice failed" role="alert">${withInlineCode(problem)}</p>`}
    <form method="post" class="card fields">${hiddenInputs({ csrf })}
      <div class="filters">${repositoryField(viewer, form.repository)}
        <label class="wide">Name<input name="name" value="${form.name}" placeholder="style/errors" required autocapitalize="off"></label></div>
      <label>What familiars should know<textarea name="text" rows="6" required>${form.text}</textarea></label>
      <label>Files that it rests on, if any. When one changes, it is marked stale<input name="files" value="${form.files}" placeholder="src/errors.ts, package.json" autocapitalize="off"></label>
      <div><button class="primary">Remember it</button></div>
    </form>`;
  return page(
    c,
    "Add an entry",
    html`<h1>Add an entry</h1>${viewer.hasAnyWriteAccess ? content : NEEDS_WRITE_ACCESS}`,
  );
}

import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { type AuditEvent, actionLabel } from "../../store/audit.ts";
import { type KnownRepositories, knownRepositories } from "../known-repositories.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import {
  emptyState,
  NEEDS_WRITE_ACCESS,
  nextPageLink,
  page,
  repositoryField,
  type SignedIn,
  select,
  table,
  time,
} from "./layout.ts";

const ACTIONS = [
  ...["", ".requested", ".cancelled", ".released", ".pushed", ".ended"].map((action) => `run${action}`),
  ...[
    "",
    ".proposed",
    ".approved",
    ".rejected",
    ".edited",
    ".corrected",
    ".stale",
    ".confirmed",
    ".forgotten",
    ".allowed",
    ".flagged",
  ].map((action) => `memory${action}`),
];
const DETAILS_SHOWN = 5;

export async function auditPage(c: Context<SignedIn>, { store }: WebDeps) {
  const { viewer } = c.var;
  if (!viewer.hasAnyWriteAccess) return page(c, "Audit", html`<h1>Audit</h1>${NEEDS_WRITE_ACCESS}`);

  const query = parseQuery(c, QUERIES.audit);
  const { person, action, repository } = query;
  const known = await knownRepositories(store);
  const { items, next } = await store.audit.acts({
    ...query,
    nameOf: known.nameOf,
    isVisible:
      viewer.roles &&
      ((owner) => viewer.may("write", owner) || viewer.may("write", known.presentOwnerOf(owner))),
  });
  const placeholder =
    person || action || repository || next
      ? emptyState(
          next ? "Nothing recent matches" : "Nothing matches",
          html`<a href="/audit">Clear the filters</a>`,
        )
      : emptyState(
          "Nothing has happened yet",
          "Runs, releases and changes to memory are recorded here, for people with write access.",
        );
  return page(
    c,
    "Audit",
    html`<h1>Audit</h1>
    <form class="filters" role="search">
      <label>Person<input name="person" value="${person}" autocapitalize="off"></label>
      ${select("action", "Action", [...new Set([...ACTIONS, action ?? []].flat())], action)} ${repositoryField(viewer, repository)}<button>Filter</button>
    </form>
    ${
      items.length > 0
        ? table(
            ["What", "By", "Where", "When"],
            items.map((events) => rowOf(events, known)),
          )
        : placeholder
    }${nextPageLink(c, next)}`,
  );
}

/** One row for the events of one act, newest first. The newest names the act, and the others are its details. */
function rowOf([act, ...rest]: AuditEvent[], known: KnownRepositories): unknown[] {
  if (!act) return [];
  const { at, by, action, subject, thread, run } = act;
  const others = rest.filter((event) => event.action !== "memory.proposed" || event.id !== act.id);
  const details = others
    .slice(0, DETAILS_SHOWN)
    .map(
      (event) => html`<small>${actionLabel(event.action).replace("memory.", "")} ${event.subject}</small>`,
    );
  return [
    html`<code>${actionLabel(action)}</code><small>${subject}</small>${details}${others.length > DETAILS_SHOWN && html`<small>and ${others.length - DETAILS_SHOWN} more</small>`}`,
    html`${by.name} <span class="badge">${by.kind}</span>`,
    run ? html`<a href="/runs/${run}">${thread}</a>` : (thread ?? known.nameOf(act)),
    time(at),
  ];
}

import type { Context } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import type { WebDeps } from "../../deps.ts";
import { hasWords, searchDenials, searchMemory } from "../../memory/admin.ts";
import { policyDenialsIn } from "../../memory/namespaces.ts";
import type { Entry, Namespace } from "../../store/memory-records.ts";
import { namesRepository } from "../../store/references.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import type { Viewer } from "../viewer.ts";
import {
  emptyState,
  NEEDS_WRITE_ACCESS,
  nextPageLink,
  page,
  repositoryField,
  type SignedIn,
  select,
} from "./layout.ts";
import { denialCard, entryCard, policyDenialCard } from "./memory-cards.ts";
import { policyInForce, writableNamespaces } from "./repositories.ts";

const HEADINGS = {
  pending: "Waiting for approval",
  stale: "Stale",
  approved: "Remembered",
  denied: "Denied",
};
const STATES = ["pending", "stale", "approved", "denied"] as const;

/** Where all sections are shown, an entry is only in the first that it fits. */
const ONLY_ONCE = {
  pending: undefined,
  stale: ({ approved }: Entry) => approved !== undefined,
  approved: ({ stale }: Entry) => !stale,
};

/** Each costs a few requests to GitHub. With more repositories than this, the viewer has to choose one. */
const MAX_POLICIES_READ = 5;

const query = QUERIES.memory.extend({
  state: z.enum(STATES).optional(),
  repository: QUERIES.runs.shape.repository,
});

export async function visibleNamespaces(viewer: Viewer, { store }: WebDeps): Promise<Namespace[]> {
  return (await store.memories.namespaces()).filter((namespace) => viewer.mayModerate(namespace));
}

export async function memoryPage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer } = c.var;
  if (!viewer.hasAnyWriteAccess) return page(c, "Memory", html`<h1>Memory</h1>${NEEDS_WRITE_ACCESS}`);

  const { q, state: onlyState, repository, ...paging } = parseQuery(c, query);
  const isChosen = (namespace: Namespace) =>
    !repository || (namespace.scope === "repo" && namesRepository(repository, namespace.names[0]));
  const namespaces = await deps.store.memories.inUse(
    (await visibleNamespaces(viewer, deps)).filter(isChosen),
  );
  const { off, denials } = await readPolicies(viewer, isChosen, deps);
  const search = { ...paging, words: q, namespaces };

  const cardsOf = async (state: (typeof STATES)[number]) => {
    if (state !== "denied") {
      const keep = onlyState ? undefined : ONLY_ONCE[state];
      const { items, next } = await searchMemory({ ...search, state, keep }, deps);
      return { cards: items.map((item) => entryCard(c, item)), next };
    }
    const { items, next } = await searchDenials(search, deps);
    const byPolicy = paging.cursor ? [] : denials.filter(({ key }) => hasWords(key, q));
    const cards = [
      ...items.map((item) => denialCard(c, item)),
      ...byPolicy.map(({ key, name }) => policyDenialCard(key, name)),
    ];
    return { cards, next };
  };
  const section = async (state: (typeof STATES)[number]) => {
    const { cards, next } = await cardsOf(state);
    return cards.length > 0
      ? html`<h2 class="section">${HEADINGS[state]}</h2>${cards}${nextPageLink(c, next, { state })}`
      : [];
  };
  const sections = (await Promise.all((onlyState ? [onlyState] : STATES).map(section))).flat();

  const placeholder =
    q || onlyState || repository
      ? emptyState("Nothing matches", html`<a href="/memory">Clear the search</a>`)
      : emptyState(
          "Nothing is remembered yet",
          html`With <code>memory.enabled</code> in the policy, what familiars propose waits here for people with write access.`,
        );
  const chosen = repository && `?${new URLSearchParams({ repository })}`;
  return page(
    c,
    "Memory",
    html`<div class="title"><h1>Memory</h1>
      <div class="actions"><a class="button" href="/memory/new${chosen}">Add an entry</a><a class="button" href="/memory/forget${chosen}">Forget a key</a></div></div>
    <form class="filters" role="search" action="/memory"><label class="wide">Search keys and texts<input type="search" name="q" value="${q}"></label>
      ${repositoryField(viewer, repository)} ${select("state", "State", STATES, onlyState)}<button>Search</button></form>
    ${off.length > 0 && html`<p class="warning">Memory is off in ${off.join(", ")}, so runs there are given none. The operator, or an admin of the installation, can set <code>memory.enabled</code>.</p>`}
    ${sections.length > 0 ? sections : placeholder}`,
  );
}

/** The chosen repositories in which memory is off, and the keys that their policies deny. */
async function readPolicies(viewer: Viewer, isChosen: (namespace: Namespace) => boolean, deps: WebDeps) {
  const chosen = (await writableNamespaces(viewer, deps)).filter(isChosen);
  const read = await Promise.all(
    (chosen.length > MAX_POLICIES_READ ? [] : chosen).map(async (namespace) => {
      // The stored namespace also has the repository's former names, which a denial may use.
      const { policy, namespace: stored = namespace } = (await policyInForce(namespace, deps)) ?? {};
      const denied = policyDenialsIn(stored, policy?.["memory.denied"] ?? []);
      return { name: namespace.names[0], isOff: policy?.["memory.enabled"] === false, denied };
    }),
  );
  return {
    off: read.filter(({ isOff }) => isOff).map(({ name }) => name),
    denials: read.flatMap(({ name, denied }) => denied.map((key) => ({ key, name }))),
  };
}

// The pages on which memory is added, and on which it is forgotten by key.

import type { Context } from "hono";
import { html } from "hono/html";
import { covers, denialProblem, scopeOf } from "../../config/memory-keys.ts";
import type { WebDeps } from "../../deps.ts";
import { NO_SETTINGS } from "../../memory/memory-set.ts";
import { fullKey, isInNamespace, rootsOf } from "../../memory/namespaces.ts";
import { readMemorySet } from "../../memory/storage.ts";
import { namespaceId } from "../../store/memory-records.ts";
import { cut } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { form } from "./forms.ts";
import {
  alert,
  badge,
  type Html,
  NEEDS_WRITE_ACCESS,
  page,
  repositoryField,
  type SignedIn,
} from "./layout.ts";
import { filesField } from "./memory-cards.ts";
import { visibleNamespaces } from "./memory-page.ts";
import { findWritable, firstWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

const ENTRIES_NAMED = 50;
const PREVIEW_LENGTH = 200;

const repositoryOf = (c: Context<SignedIn>) =>
  c.req.query("repository")?.trim() ?? firstWritable(c.var.viewer);

export function newEntryPage(c: Context<SignedIn>): Html {
  const { viewer } = c.var;
  const content = form(
    c,
    { name: "new entry", action: "/memory/new", look: "card fields" },
    html`<div class="filters">${repositoryField(viewer, repositoryOf(c))}
        <label class="wide">Name, if you want to choose it<input name="name" placeholder="style/errors" autocapitalize="off"></label></div>
      <label>What familiars should know<textarea name="text" rows="6" required></textarea></label>
      ${filesField()}
      <div><button class="primary">Remember it</button></div>`,
  );
  return page(
    c,
    "Add an entry",
    html`<h1>Add an entry</h1>${viewer.hasAnyWriteAccess ? content : NEEDS_WRITE_ACCESS}`,
  );
}

/** A prefix can cover many entries, so they are listed before the button that erases them. */
export async function forgetPage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer } = c.var;
  const key = c.req.query("key")?.trim();
  const content = html`<form class="filters" action="/memory/forget">${repositoryField(viewer, repositoryOf(c))}
      <label class="wide">Key. End it with / for all that is under it<input name="key" value="${key}" placeholder="customers/" required autocapitalize="off"></label>
      <button>Show what it erases</button></form>
    ${key && viewer.hasAnyWriteAccess && (await confirmation(c, key, deps))}`;
  return page(
    c,
    "Forget a key",
    html`<h1>Forget a key</h1>${viewer.hasAnyWriteAccess ? content : NEEDS_WRITE_ACCESS}`,
  );
}

async function confirmation(c: Context<SignedIn>, typed: string, deps: WebDeps): Promise<Html> {
  const { viewer } = c.var;
  const { memories } = deps.store;
  const isShared = (scopeOf(typed) ?? "repo") !== "repo";
  const repo = isShared ? undefined : await findWritable(repositoryOf(c) ?? "", viewer, deps);
  const namespace = repo
    ? await memories.namespaceOf(repo)
    : (await visibleNamespaces(viewer, deps)).find((each) => isInNamespace(each, typed));
  if (!namespace)
    return alert(isShared ? "There is no such memory, or you may not change it." : NO_SUCH_REPOSITORY);

  const key = fullKey(namespace, typed);
  const [root] = rootsOf(namespace);
  const problem = denialProblem(key) ?? (covers(root, key) ? undefined : `must start with \`${root}\``);
  if (problem) return alert(`The key ${problem}.`);

  const { entries } = await readMemorySet(memories, namespace, NO_SETTINGS);
  const covered = entries.filter((entry) => covers(key, entry.key));
  const rows = covered
    .slice(0, ENTRIES_NAMED)
    .map(
      (entry) =>
        html`<li><code>${entry.key}</code> ${!entry.approved && badge("pending")}<div class="muted">${cut(entry.text, PREVIEW_LENGTH)}</div></li>`,
    );
  const hidden = { space: namespaceId(namespace), id: key, back: "/memory" };
  return form(
    c,
    { name: "forget", action: "/memory/forget", hidden, look: "card fields" },
    html`<p>This erases ${count(covered.length, "entry", "entries")}, and denies <code>${key}</code> until you, or someone above you, lift the denial.</p>
      ${rows.length > 0 && html`<ul>${rows}${covered.length > rows.length && html`<li>and ${covered.length - rows.length} more</li>`}</ul>`}
      <div><button class="danger">Forget it</button></div>`,
  );
}

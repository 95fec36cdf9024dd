// One entry or denial, with all that the viewer can do to it.

import type { Context } from "hono";
import { html } from "hono/html";
import type { ListedEntry } from "../../memory/admin.ts";
import { versionOf } from "../../memory/corrections.ts";
import { LIFTERS, mayLift, rankOf } from "../../memory/edits.ts";
import { MEMORY_IS_OFF } from "../../memory/wording.ts";
import { type Denial, type Namespace, namespaceId, type Stamp } from "../../store/memory-records.ts";
import { count } from "../../text/plain.ts";
import { form } from "./forms.ts";
import { badge, type Html, type SignedIn, time, withInlineCode } from "./layout.ts";

const DENIED_BY_POLICY = "`memory.denied` in the policy covers this key, so no run is given it.";

export function filesField(files: string[] = []): Html {
  return html`<label>Files that it rests on, if any. When one changes, it is marked stale<input name="files" value="${files.join(", ")}" placeholder="src/errors.ts, package.json" autocapitalize="off"></label>`;
}

export function entryCard(c: Context<SignedIn>, entry: ListedEntry): Html {
  const { id, key, state, space, approved, stale, files, replaces, isOff } = entry;
  const isBarred = state === "denied" || state === "expired";
  const mayEdit = !isBarred && !isOff;
  const warnings = [state === "denied" && DENIED_BY_POLICY, isOff && MEMORY_IS_OFF];
  const restsOn =
    files &&
    (approved || stale || !mayEdit) &&
    html`<p class="${stale ? "warning" : "muted"}">It rests on ${files.map((path, index) => html`${index > 0 && ", "}<code>${path}</code>`)}${stale && ", which changed since"}.</p>`;
  const stillTrue = stale && !isBarred && html`<button formaction="/memory/confirm">Still true</button>`;
  const buttons = approved
    ? [mayEdit && correction(entry), stillTrue, forgetting(entry)]
    : [
        mayEdit && html`<button class="primary" formaction="/memory/approve">Approve</button>`,
        stillTrue,
        html`<button formaction="/memory/reject" formnovalidate>Reject</button>`,
      ];
  return form(
    c,
    {
      name: id,
      action: "/memory/correct",
      hidden: { space, id, shown: versionOf(entry), replaces: replaces?.id },
      look: "card entry",
      label: key,
    },
    html`<h3><code>${key}</code> ${stale && badge("held", "stale")} ${isBarred && badge(state, `${state} by the policy`)}</h3>
      ${!approved && mayEdit ? proposal(entry) : html`<p class="text">${entry.text}</p>`} ${restsOn}
      ${warnings.map((warning) => warning && html`<p class="warning">${withInlineCode(warning)}</p>`)}
      <small>${historyOf(entry)}</small>
      <div class="actions">${buttons}</div>`,
  );
}

function textField(label: string, text: string): Html {
  // No line may be out of sight when it is approved.
  const rows = text.split("\n").length + Math.ceil(text.length / 30);
  return html`<label>${label}<textarea name="text" rows="${rows}" required>${text}</textarea></label>`;
}

/** Only a repository's entries can rest on files. */
function filesOf({ space, files }: ListedEntry): Html | undefined {
  return space.startsWith("repo:") ? filesField(files) : undefined;
}

function proposal(entry: ListedEntry): Html {
  const { replaces, text } = entry;
  return html`<div class="comparison">
    ${replaces && html`<div><small>Remembered now. Approving erases it</small><p class="text removed">${replaces.text}</p></div>`}
    ${textField("Proposed. You can edit it", text)}</div>${filesOf(entry)}`;
}

function correction(entry: ListedEntry): Html {
  return html`<details><summary class="button">Correct…</summary>
    <div class="fields">${textField("Corrected text", entry.text)}${filesOf(entry)}<div><button class="primary">Save the correction</button></div></div></details>`;
}

function forgetting({ corrections = [] }: ListedEntry): Html {
  const others =
    corrections.length > 0 &&
    html` <strong>It also erases ${count(corrections.length, "correction")} waiting for approval: ${corrections.join(", ")}.</strong>`;
  return html`<details><summary class="button">Forget…</summary>
    <p>This erases it, and denies its key until you, or someone above you, lift the denial.${others}</p>
    <button class="danger" formaction="/memory/forget" formnovalidate>Forget it</button></details>`;
}

function historyOf({ id, proposed, approved, expiresAt, lastGiven }: ListedEntry): Html {
  const given = lastGiven
    ? html`last given to <a href="/runs/${lastGiven.run}">a run</a> ${time(lastGiven.at)}`
    : "not yet given to a run";
  return html`${id} · ${stampText("proposed", proposed)}${approved && html` · ${stampText("approved", approved)} · ${given}`}${expiresAt && ` · expires ${expiresAt.slice(0, 10)}`}`;
}

export function denialCard(
  c: Context<SignedIn>,
  { denial, namespace }: { denial: Denial; namespace: Namespace },
): Html {
  const { key, stamp } = denial;
  const action = mayLift(denial, c.var.viewer.rankIn(namespace))
    ? html`<div class="actions"><button>Lift the denial</button></div>`
    : html`<small>Only ${LIFTERS[rankOf(denial)]} can lift this.</small>`;
  const hidden = { space: namespaceId(namespace), id: key };
  return form(
    c,
    { name: `denial ${key}`, action: "/memory/allow", hidden, look: "card entry", label: key },
    html`<h3><code>${key}</code></h3><small>${stampText("forgotten", stamp)}</small>${action}`,
  );
}

export function policyDenialCard(key: string, repository: string): Html {
  return html`<div class="card entry"><h3><code>${key}</code></h3>
    <small>Denied by <code>memory.denied</code>. To lift that, change <a href="/policy?repository=${repository}">the policy</a>.</small></div>`;
}

function stampText(action: string, { by, at, thread, run }: Stamp): Html {
  return html`${action} by ${by.name} ${time(at)}${thread && ` on ${thread}`}${run && html` in <a href="/runs/${run}">a run</a>`}`;
}

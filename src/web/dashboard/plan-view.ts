import { html } from "hono/html";
import { describeCounts } from "../../publish/render/facts.ts";
import type { PlanReport } from "../../run/plan-report.ts";
import { type Html, table, withInlineCode } from "./layout.ts";

export function planView({ commit, jobs, notRun, notes, policy }: PlanReport): Html {
  const rows = jobs.map(({ name, source, toolchains, services, checks, result, reason, seconds, tests }) => [
    html`<div class="text">${name}</div><small>${source}</small>`,
    html`${[...toolchains, ...services].map((each) => html`<div>${each}</div>`)}`,
    html`${checks.map((check) => html`<div class="text"><code>${check}</code></div>`)}`,
    result
      ? html`<div>${result}, in ${seconds} s${tests && `: ${describeCounts(tests)}`}</div><small>${withInlineCode(reason ?? "")}</small>`
      : html`<span class="muted">not run yet</span>`,
  ]);
  const others = notRun.map(({ name, reason }) => html`<li>${name}: ${withInlineCode(reason)}</li>`);
  return html`<h2>How work is checked</h2>
    ${jobs.length > 0 ? table(["Job", "With", "Runs", commit ? `Result on ${commit.slice(0, 7)}` : "Result"], rows, "policy") : html`<p>No tests were found, in the workflows or in any manifest.</p>`}
    ${notes.map((note) => html`<p>${withInlineCode(note)}</p>`)}
    ${others.length > 0 && html`<details><summary>Not run here: ${others.length}</summary><ul>${others}</ul></details>`}
    ${jobs.length > 0 && html`<details><summary>As a familiars.yml to start from</summary><pre>${policy}</pre></details>`}
    <h2>Settings</h2>`;
}

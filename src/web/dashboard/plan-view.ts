import { html } from "hono/html";
import { describeCounts } from "../../publish/render/facts.ts";
import type { PlanReport } from "../../run/plan-report.ts";
import { type Html, withInlineCode } from "./layout.ts";

/** Paths and commands are long, so each job has the page's whole width. */
function jobView(job: PlanReport["jobs"][number], commit: string | undefined): Html {
  const { name, source, toolchains, services, checks, result, reason, seconds, tests } = job;
  const tools = [...toolchains, ...services];
  const state = result && { passes: "passed", "passes in part": "held", fails: "failed" }[result];
  const outcome = result
    ? html`<span class="${state}">${result}, in ${seconds} s${tests && `: ${describeCounts(tests)}`}</span> <small>on ${commit?.slice(0, 7)}</small>`
    : html`<span class="muted">not run yet</span>`;
  return html`<li><div class="job"><h3>${name}</h3><div>${outcome}</div></div>
    <small>${source}${tools.length > 0 && ` · with ${tools.join(", ")}`}</small>
    ${reason && html`<p class="warning">${withInlineCode(reason)}</p>`}
    ${checks.length > 0 && html`<pre tabindex="0">${checks.join("\n")}</pre>`}</li>`;
}

export function planView({ commit, jobs, notRun, notes, policy }: PlanReport): Html {
  const others = notRun.map(({ name, reason }) => html`<li>${name}: ${withInlineCode(reason)}</li>`);
  return html`<h2>How work is checked</h2>
    ${jobs.length > 0 ? html`<ul class="card items">${jobs.map((job) => jobView(job, commit))}</ul>` : html`<p>No tests were found, in the workflows or in any manifest.</p>`}
    ${notes.map((note) => html`<p>${withInlineCode(note)}</p>`)}
    ${others.length > 0 && html`<details><summary>Not run here: ${others.length}</summary><ul>${others}</ul></details>`}
    ${jobs.length > 0 && html`<details><summary>As a familiars.yml to start from</summary><pre tabindex="0">${policy}</pre></details>`}
    <h2>Settings</h2>`;
}

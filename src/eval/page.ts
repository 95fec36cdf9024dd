// The report as one page, which loads nothing and runs no script.

import { readFileSync } from "node:fs";
import { html, raw } from "hono/html";
import { describeCost, describeDuration } from "../publish/render/facts.ts";
import { linesOf, splitDiff } from "../text/diff.ts";
import { cut } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { plotOf } from "./plot.ts";
import type { Report } from "./report.ts";
import { DROP_REASONS } from "./task.ts";
import {
  ABOUT_ESCALATION,
  COLUMNS,
  cellsOf,
  describeChain,
  describeComparison,
  describeUncounted,
} from "./wording.ts";

const TESTS_SHOWN = 20;

export async function pageOf(report: Report, repository: string): Promise<string> {
  const { tasks, dropped, familiars, comparisons, escalations, notes } = report;
  const style = readFileSync(new URL("../../assets/eval.css", import.meta.url), "utf8");
  const title = `${count(familiars.length, "familiar")} on ${count(tasks.length, "task")} from ${repository}`;
  const page = await html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title><style>${raw(style)}</style>
<main><h1>${title}</h1>
${table(
  ["Familiar", "Harness and model", ...COLUMNS],
  familiars.map((row) => [row.id, [row.harness, row.model].filter(Boolean).join(", "), ...cellsOf(row)]),
)}
${list([...comparisons.map(describeComparison), ...describeUncounted(report)])}
<figure>${plotOf(report)}<figcaption>Up and to the left is better. A line is a 95% interval, and a ring is a familiar that escalates.</figcaption></figure>
${
  escalations.length > 0 &&
  html`<h2>With escalation</h2><p>${ABOUT_ESCALATION}</p>
${table(
  ["Familiars", "Escalated", ...COLUMNS],
  escalations.map((row) => [describeChain(row), String(row.escalated), ...cellsOf(row)]),
)}`
}
<h2>Tasks</h2>${list(notes)}${tasks.map((task) => taskView(task, report))}
${
  dropped.length > 0 &&
  html`<h2>Dropped</h2>${table(
    ["Change", "Why", "Detail"],
    dropped.map(({ id, reason, detail = "" }) => [id, DROP_REASONS[reason], detail]),
  )}`
}
</main></html>`;
  return page.toString();
}

function table(columns: string[], rows: string[][]) {
  return html`<div class="scrolls" tabindex="0"><table><thead><tr>${columns.map((column) => html`<th>${column}</th>`)}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody></table></div>`;
}

function list(items: string[]) {
  return items.length > 0 && html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;
}

function taskView({ instance_id, problem_statement, FAIL_TO_PASS }: Report["tasks"][number], report: Report) {
  const attempts = report.attempts.filter(({ task }) => task === instance_id);
  const more = FAIL_TO_PASS.length > TESTS_SHOWN ? [`and ${FAIL_TO_PASS.length - TESTS_SHOWN} more`] : [];
  return html`<details><summary>${cut(problem_statement.split("\n")[0] ?? "", 100)} <small>${instance_id}</small>
<span class="badges">${attempts.map(({ familiar, status }) => badge(status, familiar))}</span></summary>
<pre tabindex="0">${problem_statement}</pre>
<p>These tests must pass:</p><pre tabindex="0">${[...FAIL_TO_PASS.slice(0, TESTS_SHOWN), ...more].join("\n")}</pre>
${attempts.map(attemptView)}</details>`;
}

function badge(status: string, text: string) {
  const [kind, sign] =
    status === "solved" ? [status, "✓"] : status === "unsolved" ? [status, "✗"] : ["uncounted", "–"];
  return html`<span class="badge ${kind}" title="${status}">${sign} ${text}</span>`;
}

function attemptView({ familiar, status, reason, cost, seconds, diff }: Report["attempts"][number]) {
  const facts =
    seconds > 0 &&
    [cost === null ? "unpriced" : describeCost(cost), describeDuration(1000 * seconds)].join(", ");
  const files = splitDiff(diff).map(
    (file) =>
      html`<p><code>${file.path}</code></p><pre tabindex="0">${linesOf(file).map(({ kind, text }) => html`<span class="${kind}">${text}\n</span>`)}</pre>`,
  );
  // A diff that is too long is a list of its files.
  const change = files.length > 0 ? files : diff && html`<pre tabindex="0">${diff}</pre>`;
  return html`<h3>${badge(status, `${familiar}: ${status}`)} <small>${facts}</small></h3>${reason && html`<p>${reason}</p>`}${change}`;
}

import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { actionsOn } from "../../dispatch/run-actions.ts";
import { describeBlocked, describeCost, describeDuration } from "../../publish/render/facts.ts";
import { describeExit, hasPassed } from "../../run/outcome.ts";
import { isSettled, type Run } from "../../run/run.ts";
import { TASKS } from "../../run/task.ts";
import { LOG_RETENTION_DAYS, type LogLine } from "../../store/run-logs.ts";
import { type Details, detailsOf } from "../../store/run-queries.ts";
import { withoutTerminalCodes } from "../../text/plain.ts";
import { diffLines } from "./diff-lines.ts";
import {
  badge,
  type Html,
  hiddenInputs,
  markdown,
  page,
  type SignedIn,
  time,
  withInlineCode,
} from "./layout.ts";

const BUTTONS = { cancel: ["Cancel", "danger"], release: ["Release", "primary"], retry: ["Retry", ""] };

/** The log and the brief can contain memory, so only viewers with write access see them. */
export async function runPage(c: Context<SignedIn>, run: Run, { store, github }: WebDeps) {
  const { viewer, csrf } = c.var;
  const mayWrite = viewer.mayOn("write", run.repository);
  const details = await detailsOf(run, store);
  const { id, title, state, repository, number, pullRequest } = details;
  const buttons = (mayWrite ? actionsOn(run) : []).map(
    (verb) =>
      html`<form method="post" action="/runs/${id}/${verb}">${hiddenInputs({ csrf })}<button class="${BUTTONS[verb][1]}">${BUTTONS[verb][0]}</button></form>`,
  );

  return page(
    c,
    title,
    html`<div class="title">
      <div><h1>${title}</h1>
        <p>${badge(state, details.caveat)} ${TASKS[details.task].title} on <a href="${github.site.origin}/${repository}/issues/${number}">${repository}#${number}</a>
        ${pullRequest && html` · <a href="${pullRequest.url}">pull request #${pullRequest.number}</a>`}</p></div>
      <div class="actions">${buttons}</div>
    </div>
    <div class="columns">
      <div>
        ${result(details)} ${verification(details)} ${diff(details)}
        ${mayWrite && log(run, state, await store.logs.read(id))}
        ${mayWrite && details.brief !== undefined && html`<details class="card"><summary>Brief</summary><pre>${JSON.stringify(details.brief, null, 2)}</pre></details>`}
      </div>
      <aside>${facts(details)} ${timeline(details)} ${usage(details)}</aside>
    </div>`,
  );
}

function card(heading: string, content: unknown): Html {
  return html`<section class="card"><h2>${heading}</h2>${content}</section>`;
}

function output(text: string | undefined): Html | undefined {
  return text?.trim() ? html`<pre>${withoutTerminalCodes(text).trim()}</pre>` : undefined;
}

function result({ outcome, landing }: Details): Html | undefined {
  if (!outcome) return undefined;
  const failure = "cause" in outcome ? outcome : undefined;
  const kept = landing?.kind === "kept" ? landing : undefined;
  const warnings = [
    failure?.cause,
    ...(kept?.reason?.split("\n\n") ?? []),
    ...(outcome.notes ?? []),
    ...describeBlocked(outcome),
  ];
  const findings = (outcome.findings ?? []).map(
    ({ severity, file, line, title, body }) =>
      html`<h3>${severity}: ${title} <code>${file}${line && `:${line}`}</code></h3>${markdown(body)}`,
  );
  return card("Result", [
    warnings.map((warning) => warning && html`<p class="warning">${withInlineCode(warning)}</p>`),
    output(failure?.detail ?? kept?.detail),
    outcome.text && markdown(outcome.text),
    findings,
  ]);
}

function verification({ outcome }: Details): Html | undefined {
  if (!outcome?.hasWork) return undefined;
  const results = outcome.verification?.map(
    (each) => html`<details ${!hasPassed(each) && "open"}>
      <summary>${badge(hasPassed(each) ? "passed" : "failed")} <code>${each.command}</code> <small>${describeExit(each)}</small></summary>
      ${output(each.output) ?? html`<p class="muted">It printed nothing.</p>`}</details>`,
  );
  return card(
    "Verify",
    results ??
      html`<p class="muted">This work is unverified. ${outcome.unverified ?? outcome.verifySkipped}</p>`,
  );
}

function diff({ diff }: Details): Html | undefined {
  if (!diff?.text) return undefined;
  const lines = diffLines(diff.text).map(({ kind, text }) => html`<span class="${kind}">${text}\n</span>`);
  return card(
    diff.isWhole ? "Diff" : "Files that changed",
    html`<pre class="diff" tabindex="0">${lines}</pre>`,
  );
}

function log(run: Run, status: string, lines: LogLine[]): Html {
  const { id } = run;
  const isLive = !isSettled(run);
  if (!isLive && lines.length === 0)
    return card(
      "Log",
      html`<p class="muted">There is none. Logs are kept for ${LOG_RETENTION_DAYS} days.</p>`,
    );
  const items = lines.map(
    ({ type, text, at }) =>
      html`<li class="${type}"><time>${at.slice(11, 19)}</time><span>${text}</span></li>`,
  );
  return card(isLive ? "Live log" : "Log", [
    html`<ol id="log" role="log" tabindex="0" data-source="/runs/${id}/log" data-cursor="${lines.at(-1)?.cursor}" data-state="${status}">${items}</ol>`,
    isLive && html`<script type="module" src="/assets/live-log.js"></script>`,
  ]);
}

function list(rows: [string, unknown][]): Html {
  return html`<dl>${rows.map(([term, value]) => value !== undefined && html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>`;
}

function facts({ id, familiar, actor, trust, harness, model, branch, requestedAt }: Details): Html {
  const code = (text?: string) => text && html`<code>${text}</code>`;
  return card(
    "Run",
    list([
      ["Id", code(id)],
      ["Familiar", familiar],
      ["Asked by", `${actor} (${trust})`],
      ["Asked", time(requestedAt)],
      ["Harness", harness],
      ["Model", model],
      ["Branch", code(branch)],
    ]),
  );
}

function timeline({ timeline }: Details): Html {
  const steps = timeline.map(({ state, at }, index) => {
    const end = timeline[index + 1]?.at;
    const ms = end ? Date.parse(end) - Date.parse(at) : 0;
    return html`<li><span>${state}</span><small>${ms >= 1000 && `${describeDuration(ms)} · `}${at.slice(11, 19)} UTC</small></li>`;
  });
  return card("Timeline", html`<ol class="timeline">${steps}</ol>`);
}

function usage({ usage }: Details): Html | undefined {
  if (!usage) return undefined;
  const figure = (count: number) => count.toLocaleString("en");
  return card(
    usage.isEstimate ? "Usage, partly estimated" : "Usage",
    list([
      ["Requests", figure(usage.requests)],
      ["Tokens in", figure(usage.input + usage.cacheWrite)],
      ["From cache", figure(usage.cacheRead)],
      ["Tokens out", figure(usage.output)],
      ["Cost", usage.cost === undefined ? undefined : describeCost(usage.cost)],
    ]),
  );
}

// The side column of a run's page.

import { html } from "hono/html";
import { describeCost, describeDuration } from "../../publish/render/facts.ts";
import type { Run } from "../../run/run.ts";
import type { Details } from "../../store/run-queries.ts";
import { formatNumber } from "../../text/plain.ts";
import { card, type Html, time } from "./layout.ts";

type Row = [string, unknown];

/** `siblings` are the other runs of its thread, schedule or task. */
export function runFacts(details: Details, siblings: Run[]): Html {
  const { id, familiar, actor, trust, harness, model, branch, requestedAt, releasedBy } = details;
  const { attempts, chosen = 0 } = details.outcome?.escalation ?? {};
  const code = (text?: string) => text && html`<code>${text}</code>`;
  const facts = list([
    ["Id", code(id)],
    ["Familiar", familiar],
    [
      "Escalated to",
      attempts
        ?.slice(1)
        .map(({ name }) => name)
        .join(", "),
    ],
    ["Written by", attempts?.[chosen]?.name],
    ["Asked by", `${actor} (${trust})`],
    ["Asked", time(requestedAt)],
    ["Released by", releasedBy],
    ...relatives(details, siblings),
    ["Harness", harness],
    ["Model", model],
    ["Branch", code(branch)],
  ]);
  return html`${card("Run", facts)} ${timeline(details)} ${usage(details)}`;
}

function relatives({ id, state, retries, resumes }: Details, siblings: Run[]): Row[] {
  const link = (run?: string) => run && html`<a href="/runs/${run}"><code>${run.slice(0, 8)}</code></a>`;
  const later = (term: string, runs: Run[]) =>
    runs.map((run): Row => [term, html`${link(run.id)}, by ${run.actor}`]);
  return [
    ["Retry of", link(retries)],
    ["Goes on from", link(resumes)],
    ...later(
      "Retried in",
      siblings.filter((run) => run.retries === id),
    ),
    ...later(
      state === "question" ? "Answered in" : "Goes on in",
      siblings.filter((run) => run.resumes === id),
    ),
  ];
}

function list(rows: Row[]): Html {
  return html`<dl>${rows.map(([term, value]) => value !== undefined && html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>`;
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
  return card(
    usage.isEstimate ? "Usage, partly estimated" : "Usage",
    list([
      ["Requests", formatNumber(usage.requests)],
      ["Tokens in", formatNumber(usage.input + usage.cacheWrite)],
      ["From cache", formatNumber(usage.cacheRead)],
      ["Tokens out", formatNumber(usage.output)],
      ["Cost", usage.cost === undefined ? "unpriced" : describeCost(usage.cost)],
    ]),
  );
}

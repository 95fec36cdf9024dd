import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { describeCost } from "../../publish/render/facts.ts";
import { lastDays, usageOn } from "../../store/run-queries.ts";
import type { DayUsage } from "../../store/spending.ts";
import { emptyState, type Html, page, type SignedIn, table } from "./layout.ts";

const DAYS = 30;
const MAX_REPOSITORIES = 50;

const formatCount = (count: number) => count.toLocaleString("en");

export async function usagePage(c: Context<SignedIn>, { store }: WebDeps) {
  const days = lastDays(DAYS).reverse();
  const rows = (await usageOn(days, store)).filter((row) => c.var.viewer.may("read", row));
  const heading = html`<h1>Usage <small>last ${DAYS} days, in UTC</small></h1>`;
  if (rows.length === 0)
    return page(
      c,
      "Usage",
      html`${heading}${emptyState("Nothing was used", "Requests to a model are counted here as they are made.")}`,
    );

  const { requests, tokens, cost } = totalOf(rows);
  const totals = [
    ["Tokens", formatCount(tokens)],
    ["Requests", formatCount(requests)],
    ["Cost", cost > 0 ? describeCost(cost) : "no prices set"],
  ];
  const byDay = totalsBy("day", rows);
  const byRepository = [...totalsBy("repository", rows)]
    .sort(([, a], [, b]) => b.tokens - a.tokens)
    .slice(0, MAX_REPOSITORIES);
  return page(
    c,
    "Usage",
    html`${heading}
    <dl class="totals">${totals.map(([name, value]) => html`<div class="card"><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
    ${chart(days.map((day) => ({ day, tokens: byDay.get(day)?.tokens ?? 0 })))}
    ${table(
      ["Repository", "Tokens", "Requests", "Cost"],
      byRepository.map(([name, total]) => [
        name,
        formatCount(total.tokens),
        formatCount(total.requests),
        total.cost > 0 ? describeCost(total.cost) : "",
      ]),
    )}`,
  );
}

function totalOf(rows: Pick<DayUsage, "requests" | "tokens" | "cost">[]) {
  const sum = (name: "requests" | "tokens" | "cost") => rows.reduce((total, row) => total + row[name], 0);
  return { requests: sum("requests"), tokens: sum("tokens"), cost: sum("cost") };
}

function totalsBy(field: "day" | "repository", rows: DayUsage[]) {
  const totals = new Map<string, ReturnType<typeof totalOf>>();
  for (const row of rows) totals.set(row[field], totalOf([row, totals.get(row[field]) ?? totalOf([])]));
  return totals;
}

function chart(days: { day: string; tokens: number }[]): Html {
  const peak = Math.max(...days.map(({ tokens }) => tokens), 1);
  const bars = days.map(({ day, tokens }, index) => {
    const height = Math.max((tokens / peak) * 100, 0.6);
    return html`<rect class="${tokens > 0 ? "" : "idle"}" x="${index + 0.12}" y="${100 - height}" width="0.76" height="${height}"><title>${day}: ${formatCount(tokens)} tokens</title></rect>`;
  });
  const screenReaderText = days
    .filter(({ tokens }) => tokens > 0)
    .map(({ day, tokens }) => `${day}: ${formatCount(tokens)}`);
  return html`<figure class="card">
    <figcaption><h2>Tokens a day</h2><small>at most ${formatCount(peak)}</small></figcaption>
    <svg role="img" aria-label="Tokens a day. ${screenReaderText.join("; ")}" viewBox="0 0 ${days.length} 100" preserveAspectRatio="none">${bars}</svg>
    <div class="axis"><small>${days[0]?.day}</small><small>today</small></div>
  </figure>`;
}

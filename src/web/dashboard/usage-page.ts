import type { Context } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import type { WebDeps } from "../../deps.ts";
import { describeCost } from "../../publish/render/facts.ts";
import { monthOf } from "../../store/spending.ts";
import { count, formatNumber } from "../../text/plain.ts";
import { knownRepositories } from "../known-repositories.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import {
  atLimit,
  daysOf,
  matching,
  summarize,
  type Totals,
  UNKNOWN_FAMILIAR,
  usageDuring,
} from "../usage.ts";
import {
  emptyState,
  type Html,
  nextPageLink,
  page,
  repositoryField,
  type SignedIn,
  select,
  table,
} from "./layout.ts";

const MONTHS = 13;
const PAGE_SIZE = 50;
const MAX_NAMED = 10;
/** A run stops in the middle of its work at the limit, so the warning comes before that. */
const NEAR_LIMIT = 0.9;
const COLUMNS = ["Runs", "Tokens", "Cost", "Merged", "Cost per merge"];

/** Here the cursor counts the repositories on earlier pages. */
const query = QUERIES.usage.extend({ cursor: z.coerce.number().int().min(0).default(0) });

const percent = (share: number) => `${Math.round(share * 100)}%`;

export async function usagePage(c: Context<SignedIn>, { config, store }: WebDeps) {
  const { viewer } = c.var;
  const { month = monthOf(Date.now()), cursor, familiar, repository } = parseQuery(c, query);
  const known = await knownRepositories(store);
  const all = await usageDuring(month, store, known);
  const rows = matching(all, { familiar, repository }).filter(
    (row) => viewer.may("read", row) || viewer.may("read", known.presentOwnerOf(row)),
  );
  const days = daysOf(month);
  const measure = rows.some(({ cost }) => cost > 0) ? "cost" : "tokens";
  // Redis adds up the days while we add up the rest.
  const [amounts, summary] = await Promise.all([store.spending.daily(days, measure, rows), summarize(rows)]);
  const { totals, accounts, familiars, repositories } = summary;
  const shown = repositories.slice(cursor, cursor + PAGE_SIZE);

  const names = new Set([...config.familiars.map(({ id }) => id), ...familiars.map((each) => each.familiar)]);
  const top = html`<h1>Usage <small>${month}, in UTC</small></h1>
    <form class="filters">${select("month", "Month", [...new Set([...lastMonths(), month])], month, "")}
      ${repositoryField(
        viewer,
        repository,
        shown.map((each) => each.repository),
      )}
      ${select("familiar", "Familiar", [...names], familiar)}<button>Show</button></form>`;
  if (rows.length === 0)
    return page(
      c,
      "Usage",
      html`${top}${emptyState("Nothing was used", "Runs, and their requests to a model, are counted here as they are made.")}`,
    );

  const linkTo = (field: string, name: string) =>
    html`<a href="?${new URLSearchParams({ month, familiar: familiar ?? "", repository: repository ?? "", [field]: name }).toString()}">${name}</a>`;
  const totalsTable = (heading: string, groups: [unknown, Totals][]) =>
    table(
      [heading, ...COLUMNS],
      groups.map(([name, each]) => [name, ...cellsOf(each)]),
      "figures",
    );
  const limited = month === monthOf(Date.now()) ? repositories : [];
  const stopped = atLimit(limited, all, 1);
  const near = atLimit(limited, all, NEAR_LIMIT).filter((each) => !stopped.includes(each));
  const beforeUpgrade = html`<small>from before the upgrade</small>`;
  return page(
    c,
    "Usage",
    html`${top}
    ${limitWarning(stopped, "has reached", "Unless that is raised, no run there can use a model until next month.")}
    ${limitWarning(near, `is over ${percent(NEAR_LIMIT)} of`, "A run there is stopped as soon as it reaches that.")}
    ${headline(totals)}
    ${totals.unpricedTokens > 0 && html`<p class="warning">Cost leaves out ${count(totals.unpricedTokens, "token")} of models that have no price. The operator can give those under <code>prices</code>.</p>`}
    ${chart(days, amounts, measure)}
    ${
      accounts.length > 1 &&
      totalsTable(
        "Account",
        accounts.slice(0, PAGE_SIZE).map((each) => [each.account, each]),
      )
    }
    ${totalsTable(
      "Familiar",
      familiars.map((each) => [
        [linkTo("familiar", each.familiar), each.familiar === UNKNOWN_FAMILIAR && beforeUpgrade],
        each,
      ]),
    )}
    ${totalsTable(
      "Repository",
      shown.map((each) => [
        [linkTo("repository", each.repository), !known.nameOf(each) && html`<small>removed</small>`],
        each,
      ]),
    )}
    ${nextPageLink(c, cursor + PAGE_SIZE < repositories.length ? String(cursor + PAGE_SIZE) : undefined)}`,
  );
}

function limitWarning(repositories: (Totals & { repository: string })[], how: string, effect: string) {
  if (repositories.length === 0) return undefined;
  const rest = repositories.length - MAX_NAMED;
  const named = repositories
    .slice(0, MAX_NAMED)
    .map(({ repository, limit }) => `${repository} ($${formatNumber(limit ?? 0)})`);
  const names = named.join(", ") + (rest > 0 ? ` and ${formatNumber(rest)} more` : "");
  return html`<p class="notice caution">The account's cost ${how} the <code>limits.cost_per_month</code> of ${names}. ${effect}</p>`;
}

function lastMonths(): string[] {
  const now = new Date();
  return Array.from({ length: MONTHS }, (_, index) =>
    monthOf(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - index)),
  );
}

/** The cells under `COLUMNS`. */
function cellsOf(totals: Totals): Html[] {
  const {
    runs,
    tokens,
    unpricedTokens,
    cost,
    limit,
    merged,
    closed,
    mergeRate,
    costPerMerged,
    roundsPerMerged,
  } = totals;
  const withNote = (value: string, note: unknown) => html`${value}${note && html`<small>${note}</small>`}`;
  const money = (amount: number) =>
    unpricedTokens === 0 ? describeCost(amount) : amount > 0 ? `over ${describeCost(amount)}` : "unpriced";
  return [
    html`${formatNumber(runs)}`,
    html`<span title="${formatNumber(tokens)}">${tokens.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 })}</span>`,
    withNote(
      money(cost),
      limit !== null && `${percent(limit > 0 ? cost / limit : 1)} of the $${formatNumber(limit)} limit`,
    ),
    withNote(
      mergeRate === null ? "–" : percent(mergeRate),
      mergeRate !== null && `${formatNumber(merged)} of ${formatNumber(merged + closed)}`,
    ),
    withNote(
      costPerMerged === null ? "–" : money(costPerMerged),
      roundsPerMerged !== null && `${roundsPerMerged.toFixed(1)} rounds each`,
    ),
  ];
}

function headline(totals: Totals): Html {
  const cards = cellsOf(totals).map(
    (cell, index) => html`<div class="card"><dt>${COLUMNS[index]}</dt><dd>${cell}</dd></div>`,
  );
  return html`<dl class="totals">${cards}</dl>`;
}

function chart(days: string[], amounts: number[], measure: "cost" | "tokens"): Html {
  const [title, describe] =
    measure === "cost" ? ["Cost a day", describeCost] : ["Tokens a day", formatNumber];
  const peak = Math.max(...amounts);
  const labels = amounts.map((amount, index) => `${days[index]}: ${describe(amount)}`);
  const bars = amounts.map((amount, index) => {
    const height = Math.max((amount / (peak || 1)) * 100, 0.6);
    return html`<rect class="${amount > 0 ? "" : "idle"}" x="${index + 0.12}" y="${100 - height}" width="0.76" height="${height}"><title>${labels[index]}</title></rect>`;
  });
  return html`<figure class="card">
    <figcaption><h2>${title}</h2><small>at most ${describe(peak)}</small></figcaption>
    <svg role="img" aria-label="${title}. ${labels.filter((_, index) => amounts[index]).join("; ")}" viewBox="0 0 ${days.length} 100" preserveAspectRatio="none">${bars}</svg>
    <div class="axis"><small>${days[0]}</small><small>${days.at(-1)}</small></div>
  </figure>`;
}

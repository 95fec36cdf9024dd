import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { type ListedRun, listRuns } from "../../dispatch/waiting.ts";
import { describeCost, describeDuration } from "../../publish/render/facts.ts";
import { TASKS } from "../../run/task.ts";
import { repoName } from "../../run/thread.ts";
import { caveatOf, placeOf, summaryOf } from "../../run/view.ts";
import { LISTED_STATES } from "../../store/run-index.ts";
import { cut } from "../../text/markdown.ts";
import { formatNumber } from "../../text/plain.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import {
  badge,
  emptyState,
  type Html,
  nextPageLink,
  page,
  repositoryField,
  type SignedIn,
  select,
  table,
  time,
} from "./layout.ts";

const TITLE_LENGTH = 200;

export async function runsPage(c: Context<SignedIn>, { config, store }: WebDeps) {
  const { viewer } = c.var;
  const query = parseQuery(c, QUERIES.runs);
  const { q, repository, familiar, state } = query;
  const { items, next } = await listRuns(
    query,
    store,
    viewer.roles?.map(({ repo }) => repo.id),
  );
  const runs = items.filter(({ run }) => viewer.mayOn("read", run.repository));
  const familiars = config.familiars.map(({ id }) => id);

  const placeholder =
    q || repository || familiar || state
      ? emptyState(
          next ? "No recent run matches" : "No run matches",
          html`<a href="/runs">Clear the filters</a>`,
        )
      : emptyState(
          "No runs yet",
          html`Comment <code>@${familiars[0]} fix this</code> on an issue, and its run will be here.`,
        );
  return page(
    c,
    "Runs",
    html`<div class="title"><h1>Runs</h1>${viewer.hasAnyWriteAccess && html`<a class="button" href="/runs/new">New task</a>`}</div>
    <form class="filters" role="search" action="/runs">
      <label class="wide">Search<input type="search" name="q" value="${q}" placeholder="title, person, app#7 or link"></label>
      ${repositoryField(
        viewer,
        repository,
        runs.map(({ run }) => repoName(run.repository)),
      )}
      ${select("familiar", "Familiar", familiars, familiar)} ${select("state", "State", LISTED_STATES, state)}
      <button>Filter</button>
    </form>
    ${runs.length > 0 ? table(["Run", "State", "Familiar", "Asked", "Took", "Cost"], runs.map(rowOf), "runs") : placeholder} ${nextPageLink(c, next)}`,
  );
}

/** A question or a plan stands out only while it is open. */
export function stateBadge({ run, waitsFor }: ListedRun): Html {
  if (waitsFor === "go") return badge("plan");
  if (run.state === "question" && !waitsFor) return html`<span class="badge">question closed</span>`;
  return badge(run.state, caveatOf(run));
}

function rowOf(listed: ListedRun) {
  const run = summaryOf(listed.run);
  const { id, title, task, actor, durationMs, usage } = run;
  return [
    html`<a href="/runs/${id}">${cut(title, TITLE_LENGTH)}</a><small>${placeOf(run)} · ${TASKS[task].title} · for ${actor}</small>`,
    stateBadge(listed),
    run.familiar,
    time(run.requestedAt),
    durationMs === undefined ? "" : describeDuration(durationMs),
    usage?.cost === undefined
      ? usage?.tokens
        ? `${formatNumber(usage.tokens)} tokens`
        : ""
      : describeCost(usage.cost),
  ];
}

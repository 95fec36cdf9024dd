import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { describeDuration } from "../../publish/render/facts.ts";
import { STATUSES } from "../../run/run.ts";
import { TASKS } from "../../run/task.ts";
import { type Summary, summaryOf } from "../../run/view.ts";
import { searchRuns } from "../../store/run-queries.ts";
import { parseQuery, QUERIES } from "../queries.ts";
import type { Viewer } from "../viewer.ts";
import { badge, emptyState, type Html, nextPageLink, page, type SignedIn, table, time } from "./layout.ts";

const MAX_SUGGESTIONS = 500;

export async function runsPage(c: Context<SignedIn>, { config, store }: WebDeps) {
  const { viewer } = c.var;
  const query = parseQuery(c, QUERIES.runs);
  const { items, next } = await searchRuns(
    query,
    store,
    viewer.roles?.map(({ repo }) => repo.id),
  );
  const runs = items.filter(({ repository }) => viewer.mayOn("read", repository)).map(summaryOf);
  const familiars = config.familiars.map(({ id }) => id);

  const placeholder =
    query.repository || query.familiar || query.state
      ? emptyState("No run matches", html`<a href="/">Clear the filters</a>`)
      : emptyState(
          "No runs yet",
          html`Comment <code>@${familiars[0]} fix this</code> on an issue, and its run will be here.`,
        );
  return page(
    c,
    "Runs",
    html`<h1>Runs</h1>
    <form class="filters">
      ${repositoryField(
        viewer,
        query.repository,
        runs.map(({ repository }) => repository),
      )}
      ${select("familiar", "Familiar", familiars, query.familiar)} ${select("state", "State", STATUSES, query.state)}
      <button>Filter</button>
    </form>
    ${runs.length > 0 ? table(["Run", "State", "Familiar", "Asked", "Took", "Tokens"], runs.map(rowOf), "runs") : placeholder} ${nextPageLink(c, next)}`,
  );
}

export function repositoryField({ roles = [] }: Viewer, value: string | undefined, seen: string[]): Html {
  const names = [
    ...new Set([...seen, ...roles.slice(0, MAX_SUGGESTIONS).map(({ repo }) => `${repo.owner}/${repo.name}`)]),
  ];
  return html`<label class="wide">Repository<input name="repository" value="${value}" placeholder="owner/name" list="repositories" autocapitalize="off"></label>
    <datalist id="repositories">${names.map((name) => html`<option value="${name}"></option>`)}</datalist>`;
}

function select(name: string, label: string, values: readonly string[], chosen: string | undefined): Html {
  const options = values.map((value) => html`<option ${value === chosen && "selected"}>${value}</option>`);
  return html`<label>${label}<select name="${name}"><option value="">any</option>${options}</select></label>`;
}

function rowOf({
  id,
  title,
  repository,
  number,
  task,
  actor,
  state,
  caveat,
  familiar,
  requestedAt,
  durationMs,
  usage,
}: Summary) {
  return [
    html`<a href="/runs/${id}">${title}</a><small>${repository}#${number} · ${TASKS[task].title} · for ${actor}</small>`,
    badge(state, caveat),
    familiar,
    time(requestedAt),
    durationMs === undefined ? "" : describeDuration(durationMs),
    usage?.tokens.toLocaleString("en"),
  ];
}

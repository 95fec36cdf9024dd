// The first page: what waits for this person, in the repositories where they can act on it.

import type { Context } from "hono";
import { html } from "hono/html";
import { usesAuto } from "../../config/policy.ts";
import type { WebDeps } from "../../deps.ts";
import { listRuns } from "../../dispatch/waiting.ts";
import { searchMemory } from "../../memory/admin.ts";
import type { PlanReport } from "../../run/plan-report.ts";
import { isSettled, type Run } from "../../run/run.ts";
import { placeOf, summaryOf } from "../../run/view.ts";
import type { Entry } from "../../store/memory-records.ts";
import { cut } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import type { Viewer } from "../viewer.ts";
import { emptyState, type Html, markdown, page, type SignedIn, time, withInlineCode } from "./layout.ts";
import { entryCard } from "./memory-cards.ts";
import { visibleNamespaces } from "./memory-page.ts";
import { policyInForce, writableNamespaces } from "./repositories.ts";

const RUNS_SHOWN = 10;
const ENTRIES_SHOWN = 5;
/** Each costs a few requests to GitHub. */
const REPOSITORIES_SHOWN = 5;
const TITLE_LENGTH = 200;
const EXCERPT_LENGTH = 240;

export async function homePage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer } = c.var;
  const namespaces = await deps.store.memories.inUse(await visibleNamespaces(viewer, deps));
  const memories = async (heading: string, state: "pending" | "stale") => {
    // A proposal that is stale is among the proposals.
    const keep = state === "stale" ? ({ approved }: Entry) => approved !== undefined : undefined;
    const { items, next } = await searchMemory({ namespaces, state, keep, limit: ENTRIES_SHOWN }, deps);
    const cards = items.map((entry) => entryCard(c, entry));
    return items.length > 0 && section(heading, cards, next && `/memory?state=${state}`);
  };
  const sections = await Promise.all([
    waitingRuns("Held work", "held", viewer, deps),
    waitingRuns("Open questions", "question", viewer, deps),
    waitingRuns("Plans to approve", "plan", viewer, deps),
    memories("Proposed memories", "pending"),
    memories("Stale memories", "stale"),
    brokenChecks(viewer, deps),
  ]);

  const advice = viewer.hasAnyWriteAccess
    ? "Held work, questions, plans and memories to approve will be here."
    : "Held work and questions wait for people with write access.";
  return page(
    c,
    "Needs you",
    html`<div class="title"><h1>Needs you</h1>${viewer.hasAnyWriteAccess && html`<a class="button" href="/runs/new">New task</a>`}</div>
    ${sections.some(Boolean) ? sections : emptyState("Nothing needs you", html`${advice} <a href="/runs">See the runs</a>`)}`,
  );
}

function section(heading: string, content: unknown, morePath?: string): Html {
  const more = morePath && html`<p class="more"><a href="${morePath}">More: ${heading.toLowerCase()}</a></p>`;
  return html`<section aria-label="${heading}"><h2 class="section">${heading}</h2>${content}${more}</section>`;
}

async function waitingRuns(
  heading: string,
  state: "held" | "question" | "plan",
  viewer: Viewer,
  { store }: WebDeps,
) {
  const writable = viewer.roles?.flatMap(({ repo }) => (viewer.mayOn("write", repo) ? repo.id : []));
  const { items, next } = await listRuns({ state, limit: RUNS_SHOWN }, store, writable);
  const rows = items.flatMap(({ run }) => (viewer.mayOn("write", run.repository) ? runRow(run) : []));
  if (rows.length === 0 && !next) return undefined;
  return section(heading, html`<ul class="card items">${rows}</ul>`, next && `/runs?state=${state}`);
}

function runRow(run: Run): Html {
  const summary = summaryOf(run);
  const why = run.state === "held" ? run.result.reason : isSettled(run) ? run.outcome.text : "";
  const opening = why.split(/\n\s*\n/).find((paragraph) => !paragraph.startsWith("#")) ?? "";
  const since = new Date(run.timeline.at(-1)?.at ?? 0).toISOString();
  return html`<li><a href="/runs/${run.id}">${cut(summary.title, TITLE_LENGTH)}</a>
    ${markdown(cut(opening, EXCERPT_LENGTH))}
    <small>${placeOf(summary)} · ${run.familiar}, for ${run.actor} · ${time(since)}</small></li>`;
}

/** What kept a repository's checks from running when a worker last tried them. Nothing, if all of its jobs ran. */
function troublesOf({ jobs, notRun }: PlanReport): string[] {
  const failing = jobs.filter(({ result }) => result === "fails");
  if (jobs.length > 0) return failing.map(({ name, reason }) => `${name}: ${reason}`);
  return [
    "No tests were found that can run here. Name the commands under `verify` in its policy.",
    ...notRun.map(({ name, reason }) => `${name}: ${reason}`),
  ];
}

async function brokenChecks(viewer: Viewer, deps: WebDeps) {
  const namespaces = await writableNamespaces(viewer, deps);
  const reports = await deps.store.planReports.getEach(namespaces.map(({ repoId }) => String(repoId)));
  const broken = namespaces.flatMap((namespace, index) => {
    const report = reports[index];
    const troubles = report ? troublesOf(report) : [];
    return troubles.length > 0 ? { namespace, troubles } : [];
  });

  const rows = await Promise.all(
    broken.slice(0, REPOSITORIES_SHOWN).map(async ({ namespace, troubles }) => {
      const policy = (await policyInForce(namespace, deps))?.policy;
      // If it has been given commands of its own since, no run will replace this report.
      if (policy && !usesAuto(policy)) await deps.store.planReports.remove(String(namespace.repoId));
      if (policy && policy.verify !== "auto") return [];
      const [name] = namespace.names;
      return html`<li><a href="/policy?repository=${name}">${name}</a>
        ${troubles.slice(0, 3).map((trouble) => html`<p>${withInlineCode(cut(trouble, 2 * EXCERPT_LENGTH))}</p>`)}
        <small>As its last run found it</small></li>`;
    }),
  );
  const others = broken.slice(REPOSITORIES_SHOWN).map(({ namespace }) => namespace.names[0]);
  if (rows.flat().length + others.length === 0) return undefined;
  const links = others.map((name) => html`<a href="/policy?repository=${name}">${name}</a>`);
  const rest =
    others.length > 0 &&
    html`<li><details><summary>${count(others.length, "more repository", "more repositories")}</summary><p class="links">${links}</p></details></li>`;
  return section("Checks that cannot run", html`<ul class="card items">${rows}${rest}</ul>`);
}

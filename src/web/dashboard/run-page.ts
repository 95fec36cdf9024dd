import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { actionsOn } from "../../dispatch/run-actions.ts";
import { awaitsAnswer } from "../../dispatch/tasks.ts";
import { describeBlocked } from "../../publish/render/facts.ts";
import { headlineOf } from "../../publish/render/second-opinion.ts";
import { inboxKeyOf } from "../../run/origin.ts";
import type { Finding } from "../../run/outcome.ts";
import { isNotPushed } from "../../run/publish-result.ts";
import { isSettled, type Run } from "../../run/run.ts";
import { TASKS } from "../../run/task.ts";
import { placeOf } from "../../run/view.ts";
import { type Details, detailsOf } from "../../store/run-queries.ts";
import { cut } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { diffView, keptChangeOf } from "./diff-view.ts";
import { evidenceView, picturesView } from "./evidence-view.ts";
import {
  badge,
  card,
  type Html,
  hiddenInputs,
  markdown,
  page,
  type SignedIn,
  withInlineCode,
} from "./layout.ts";
import { logView, outputView } from "./log-view.ts";
import { runFacts } from "./run-facts.ts";

const BUTTONS = { cancel: ["Cancel", "danger"], release: ["Release", "primary"], retry: ["Retry", ""] };
const HEADING_LENGTH = 160;

/** The log, a failure's output and the brief can contain memory, so only viewers with write access see them. */
export async function runPage(c: Context<SignedIn>, run: Run, deps: WebDeps) {
  const { store, github } = deps;
  const { viewer, csrf } = c.var;
  const mayWrite = viewer.mayOn("write", run.repository);
  const [details, change, siblings, lines, isAsking] = await Promise.all([
    detailsOf(run, store),
    // If the blob store fails, `details` says so.
    keptChangeOf(run, store).catch(() => undefined),
    store.inboxes.allRuns(inboxKeyOf(run)),
    mayWrite && store.logs.read(run.id),
    mayWrite && awaitsAnswer(run, deps),
  ]);
  const { id, request, brief } = details;
  const heading = headingOf(run, details);
  // Only a page that shows held work can release or discard it.
  const round = run.state === "held" ? String(run.round) : "";
  const fields = hiddenInputs({ csrf, nonce: crypto.randomUUID(), round });
  const buttons = (mayWrite ? actionsOn(run) : []).map((verb) => {
    const [label, look] = verb === "cancel" && run.state === "held" ? ["Discard", "danger"] : BUTTONS[verb];
    return html`<form method="post" action="/runs/${id}/${verb}">${fields}<button class="${look}">${label}</button></form>`;
  });
  const answerForm = html`<form method="post" action="/runs/${id}/answer" class="card fields">${fields}
    <label>Your answer<textarea name="answer" rows="4" required></textarea></label><div><button class="primary">Answer</button></div></form>`;

  return page(
    c,
    heading,
    html`<div class="title">
      <div><h1>${heading}</h1>${subtitle(details, heading, github.site.origin)}</div>
      <div class="actions">${buttons}</div>
    </div>
    <div class="columns">
      <div>
        ${request !== "" && request !== heading && html`<details class="card" ${request.length < 1000 && "open"}><summary>Request</summary>${markdown(request)}</details>`}
        ${resultView(details, mayWrite)} ${isAsking && answerForm} ${evidenceView(details)} ${picturesView(details)} ${secondOpinion(details)} ${diffView(details, change)}
        ${lines ? logView(run, lines) : !isSettled(run) && html`<p class="muted">This run is under way. Reload the page to see how far it has come.</p>`}
        ${mayWrite && brief !== undefined && html`<details class="card"><summary>Brief</summary><pre>${JSON.stringify(brief, null, 2)}</pre></details>`}
      </div>
      <aside>${runFacts(
        details,
        siblings.filter(({ repository }) => viewer.mayOn("read", repository)),
      )}</aside>
    </div>`,
  );
}

/** The request's first line. A run that has no words, or that resumes another on a thread, is named by its task and title. */
function headingOf({ task, resumes }: Run, { title, number }: Details): string {
  const [words = ""] = task.words.trim().split("\n", 1);
  const isOwn = words !== "" && (!resumes || number === 0);
  return cut(isOwn ? words : `${TASKS[task.kind].title}: ${title}`, HEADING_LENGTH);
}

function subtitle(details: Details, heading: string, site: string): Html {
  const { state, caveat, repository, number, title, pullRequest, pullRequestEnding: ending } = details;
  const ended = ending && `, ${ending.state} after ${count(ending.rounds, "round")}`;
  return html`<p>${badge(state, caveat)} <a href="${site}/${repository}${number > 0 && `/issues/${number}`}">${placeOf(details)}</a>
    ${number > 0 && !heading.includes(title) && cut(title, HEADING_LENGTH)}
    ${pullRequest && html` · <a href="${pullRequest.url}">pull request #${pullRequest.number}</a>${ended}`}</p>`;
}

function finding({ severity, file, line, title, body }: Finding): Html {
  return html`<h3>${severity}: ${title} <code>${file}${line && `:${line}`}</code></h3>${markdown(body)}`;
}

function resultView({ outcome, result }: Details, mayReadLog: boolean): Html | undefined {
  if (!outcome) return undefined;
  const failure = "cause" in outcome ? outcome : undefined;
  const kept = isNotPushed(result) ? result : undefined;
  const warnings = [
    failure?.cause,
    ...(kept?.reason?.split("\n\n") ?? []),
    ...(outcome.notes ?? []),
    ...describeBlocked(outcome),
  ];
  if (!warnings.some(Boolean) && !outcome.text && !outcome.findings) return undefined;
  return card(outcome.status === "question" ? "Question" : "Result", [
    warnings.map((warning) => warning && html`<p class="warning">${withInlineCode(warning)}</p>`),
    mayReadLog && outputView(failure?.detail ?? kept?.detail),
    outcome.text && markdown(outcome.text),
    outcome.findings?.map(finding),
  ]);
}

function secondOpinion({ outcome }: Details): Html | undefined {
  const opinion = outcome?.secondOpinion;
  return opinion && card("Review", [markdown(headlineOf(opinion)), opinion.findings.map(finding)]);
}

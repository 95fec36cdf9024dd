import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { actionsOn, type RunAction } from "../../dispatch/run-actions.ts";
import { type ListedRun, type Wait, waitOf } from "../../dispatch/waiting.ts";
import { describeBlocked } from "../../publish/render/facts.ts";
import { headlineOf } from "../../publish/render/second-opinion.ts";
import { inboxKeyOf, threadOf } from "../../run/origin.ts";
import type { Finding } from "../../run/outcome.ts";
import { isNotPushed } from "../../run/publish-result.ts";
import { isSettled, type Run } from "../../run/run.ts";
import { TASKS } from "../../run/task.ts";
import { placeOf } from "../../run/view.ts";
import { type Details, detailsOf } from "../../store/run-queries.ts";
import { cut } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { notFound } from "../errors.ts";
import { diffView, filePartView, keptChangeOf } from "./diff-view.ts";
import { evidenceView, picturesView } from "./evidence-view.ts";
import { form } from "./forms.ts";
import { card, type Html, markdown, page, type SignedIn, withInlineCode } from "./layout.ts";
import { logView, outputView } from "./log-view.ts";
import { releaseView } from "./release-view.ts";
import { runFacts } from "./run-facts.ts";
import { stateBadge } from "./runs-page.ts";

const BUTTONS: Record<RunAction, [label: string, look: string]> = {
  cancel: ["Cancel", "danger"],
  release: ["Release", "primary"],
  go: ["Carry out the plan", "primary"],
  retry: ["Retry", ""],
};
const CANCEL_LABELS: Record<Wait, string> = {
  release: "Discard",
  answer: "Close the question",
  go: "Drop the plan",
};
const OPEN_REQUEST_LENGTH = 1000;
const HEADING_LENGTH = 160;

/** The log, a failure's output and the brief can contain memory, so only viewers with write access see them. */
export async function runPage(c: Context<SignedIn>, run: Run, deps: WebDeps) {
  const { store, github } = deps;
  const { viewer } = c.var;
  const mayWrite = viewer.mayOn("write", run.repository);
  const [details, change, siblings, lines, waitsFor] = await Promise.all([
    detailsOf(run, store),
    // If the blob store fails, `details` says so.
    keptChangeOf(run, store).catch(() => undefined),
    store.inboxes.allRuns(inboxKeyOf(run)),
    mayWrite && store.logs.read(run.id),
    waitOf(run, store),
  ]);
  const { brief } = details;
  const heading = headingOf(run, details);

  return page(
    c,
    heading,
    html`<div class="title">
      <div><h1>${heading}</h1>${subtitle({ run, waitsFor }, details, heading, github.site.origin)}</div>
      <div class="actions">${mayWrite && buttons(c, { run, waitsFor })}</div>
    </div>
    ${mayWrite && (await releaseView(run, change, deps))}
    <div class="columns">
      <div>
        ${requestView(run, details, heading)}
        ${resultView(details, mayWrite)} ${mayWrite && replyForm(c, { run, waitsFor })} ${evidenceView(details)} ${picturesView(details)} ${secondOpinion(details)} ${diffView(details, change)}
        ${lines ? logView(run, lines) : !isSettled(run) && html`<p class="muted">This run is under way. Reload the page to see how far it has come.</p>`}
        ${mayWrite && brief !== undefined && html`<details class="card"><summary>Brief</summary><pre tabindex="0">${JSON.stringify(brief, null, 2)}</pre></details>`}
      </div>
      <aside>${runFacts(
        details,
        siblings.filter(({ repository }) => viewer.mayOn("read", repository)),
      )}</aside>
    </div>`,
  );
}

/** A part of one file's diff, for a change that is too long for the run's own page. */
export async function filePage(
  c: Context<SignedIn>,
  run: Run,
  part: { index: number; start: number },
  { store }: WebDeps,
) {
  const [details, change] = await Promise.all([detailsOf(run, store), keptChangeOf(run, store)]);
  const heading = headingOf(run, details);
  const view = filePartView(details, change, part) ?? notFound();
  return page(
    c,
    heading,
    html`<h1>${heading}</h1><p><a href="/runs/${run.id}">Back to the run</a></p>${view}`,
  );
}

function buttons(c: Context<SignedIn>, { run, waitsFor }: ListedRun): Html[] {
  // Only a page that shows held work can release or discard it.
  const round = run.state === "held" ? String(run.round) : "";
  return actionsOn(run, waitsFor).map((verb) => {
    const [usual, look] = BUTTONS[verb];
    const label = verb === "cancel" && waitsFor ? CANCEL_LABELS[waitsFor] : usual;
    const options = { name: `${verb} ${run.id}`, action: `/runs/${run.id}/${verb}`, hidden: { round } };
    return form(c, options, html`<button class="${look}">${label}</button>`);
  });
}

function replyForm(c: Context<SignedIn>, { run, waitsFor }: ListedRun): Html | undefined {
  if (waitsFor !== "answer" && waitsFor !== "go") return undefined;
  const [label, button] =
    waitsFor === "answer"
      ? ["Your answer", html`<button class="primary">Answer</button>`]
      : ["What should change in the plan", html`<button>Revise the plan</button>`];
  return form(
    c,
    { name: `answer ${run.id}`, action: `/runs/${run.id}/answer`, look: "card fields" },
    html`<label>${label}<textarea name="answer" rows="4" required></textarea></label>
      ${threadOf(run) && html`<p class="muted">This is not posted on GitHub. The run that it starts reports there as usual.</p>`}
      <div>${button}</div>`,
  );
}

/** The requester's words, and the thread's description as the run was given it. A release may vouch for that. */
function requestView(run: Run, { request }: Details, heading: string): Html | undefined {
  const thread = threadOf(run);
  const description = thread?.body.trim() ?? "";
  const words = request === heading || request.trim() === description ? "" : request;
  if (!words && !description) return undefined;
  const isOpen = run.state === "held" || words.length + description.length < OPEN_REQUEST_LENGTH;
  const source = `The description of #${thread?.number}${thread?.author ? `, by ${thread.author.login}` : ""}`;
  return html`<details class="card" ${isOpen && "open"}><summary>Request</summary>${words && markdown(words)}
    ${description && html`<p class="muted">${source}:</p>${markdown(description)}`}</details>`;
}

/** The request's first line. A run that has no words, or that resumes another on a thread, is named by its task and title. */
function headingOf({ task, resumes }: Run, { title, number }: Details): string {
  const [words = ""] = task.words.trim().split("\n", 1);
  const isOwn = words !== "" && (!resumes || number === 0);
  return cut(isOwn ? words : `${TASKS[task.kind].title}: ${title}`, HEADING_LENGTH);
}

function subtitle(listed: ListedRun, details: Details, heading: string, site: string): Html {
  const { repository, number, title, pullRequest, pullRequestEnding: ending } = details;
  const ended = ending && `, ${ending.state} after ${count(ending.rounds, "round")}`;
  return html`<p>${stateBadge(listed)} <a href="${site}/${repository}${number > 0 && `/issues/${number}`}">${placeOf(details)}</a>
    ${number > 0 && !heading.includes(title) && cut(title, HEADING_LENGTH)}
    ${pullRequest && html` · <a href="${pullRequest.url}">pull request #${pullRequest.number}</a>${ended}`}</p>`;
}

function finding({ severity, file, line, title, body }: Finding): Html {
  return html`<h3>${severity}: ${title} <code>${file}${line && `:${line}`}</code></h3>${markdown(body)}`;
}

function resultView({ outcome, result, task }: Details, mayReadLog: boolean): Html | undefined {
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
  return card(outcome.status === "question" ? "Question" : task === "plan" && !failure ? "Plan" : "Result", [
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

// Decides what a run changes about a pull request that exists: its title, its description, and the issues that it closes.

import { LIMITS } from "../github/writes.ts";
import type { Closing } from "../run/outcome.ts";
import type { EndedRun } from "../run/run.ts";
import { describeRequest } from "../run/task.ts";
import { inlineCode } from "../text/markdown.ts";
import { closingReferences } from "../text/sanitize.ts";
import { withClosingLine } from "./render/closing-line.ts";
import { summaryOf, titleText, withSummary } from "./render/pull-request.ts";

/** Leaves room for a later run's results. */
const LONGEST_BODY = LIMITS.body - 2000;

/** With `isOwn`, a familiar opened it. */
type PullRequestText = { title: string; body: string; isOwn: boolean };

/** `said` has a sentence for each change that was made, and for each that was reported and not made. */
export type Edited = { title: string; body: string; said: string[] };

/** Whether a harness has reported any change to the pull request's text. */
export function hasEdits(run: EndedRun): boolean {
  const { closes = [], refs = [] } = run.outcome.closing ?? {};
  const hasText = newTitleOf(run) !== undefined || run.outcome.description !== undefined;
  return run.task.kind !== "plan" && (hasText || closes.length + refs.length > 0);
}

export function editPullRequest(
  run: EndedRun,
  pull: PullRequestText,
  { isPushed }: { isPushed: boolean },
): Edited {
  const { outcome, access, actorKind } = run;
  const mayAsk = access.trust === "maintainer" && actorKind !== "system";
  const refusal = (what: string) =>
    `The ${what} is unchanged, since nobody with write access asked for that.`;
  const edited: Edited = { title: pull.title, body: pull.body, said: [] };

  const title = titleText(newTitleOf(run) ?? "", run);
  if (title && mayAsk) edited.title = title;
  if (title) edited.said.push(mayAsk ? `The title is now ${inlineCode(title)}.` : refusal("title"));

  const { closes, refs } = outcome.closing ?? NO_CHANGE;
  const closedBefore = closedBy(pull.body).filter((number) => !refs.includes(number));
  // A familiar keeps the description of its own work true, whoever asked for that work.
  const mayDescribe = mayAsk || (pull.isOwn && isPushed);
  if (outcome.description && !mayDescribe) edited.said.push(refusal("description"));
  if (!mayDescribe) return edited;

  if (outcome.description) {
    const summary = summaryOf(outcome.description, outcome, [...closedBefore, ...closes]);
    const body = pull.isOwn ? withSummary(pull.body, summary, { isForced: !isPushed }) : summary;
    const fits = body !== undefined && body.length <= LONGEST_BODY;
    if (fits) edited.body = body;
    edited.said.push(
      fits
        ? "The description is rewritten."
        : `The description is unchanged, since ${body ? "it would be too long" : "a person has edited it"}.`,
    );
  }

  const closedNow = closedBy(edited.body);
  const change = {
    closes: [...new Set([...closedBefore, ...closes])].filter((number) => !closedNow.includes(number)),
    refs: refs.filter((number) => closedBy(pull.body).includes(number)),
  };
  edited.body = withClosingLine(edited.body, change);
  const added = closes.filter((number) => !closedBefore.includes(number));
  if (added.length > 0) edited.said.push(`Merging it will close #${added.join(", #")}.`);
  if (change.refs.length > 0)
    edited.said.push(`Merging it will no longer close #${change.refs.join(", #")}.`);
  return edited;
}

const NO_CHANGE: Closing = { closes: [], refs: [] };

/** A harness's `title` also names its commit, or the pull request that it would open. It is then no new title, unless the request has it. */
function newTitleOf({
  task,
  outcome: { title, subject, hasWork, isReview },
  inputs,
}: EndedRun): string | undefined {
  const namesWork = inputs?.target.kind === "new_pull_request" || (hasWork && !subject && !isReview);
  return title && (!namesWork || isQuoted(title, describeRequest(task))) ? title : undefined;
}

/** "@cody fix the typo" has the commit's subject in it too, so a title counts only after a word that introduces it. */
function isQuoted(title: string, request: string): boolean {
  const [before = "", ...rest] = request.split(title);
  return rest.length > 0 && /(["“„«「'`:]|\bto) ?$/.test(before.slice(-4));
}

function closedBy(body: string): number[] {
  return closingReferences(body).flatMap((reference) => Number(/^#(\d+)$/.exec(reference)?.[1]) || []);
}

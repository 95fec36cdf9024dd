// Decides what a run changes about a pull request that exists: its title, its description, and the issues that it closes.

import { type Home, issuesClosedBy, referencesIn } from "../brief/references.ts";
import { LIMITS } from "../github/writes.ts";
import { threadOf } from "../run/origin.ts";
import type { Closing } from "../run/outcome.ts";
import type { EndedRun } from "../run/run.ts";
import { describeRequest, TASKS } from "../run/task.ts";
import { inlineCode } from "../text/markdown.ts";
import { closingReferences, disarmClosing } from "../text/sanitize.ts";
import { list } from "./gate.ts";
import { withClosingLine } from "./render/closing-line.ts";
import { summaryOf, titleText, withSummary } from "./render/pull-request.ts";

/** Leaves room for a later run's results. */
const LONGEST_BODY = LIMITS.body - 2000;

/** With `isOwn`, a familiar opened it. */
type PullRequestText = { title: string; body: string; isOwn: boolean };

/** `said` has a sentence for each change that was made, and for each that was reported and not made. */
export type Edited = { title: string; body: string; said: string[] };

/** With `isPushed`, the run has added commits to the pull request. */
type Context = { isPushed: boolean; home: Home };

/** Whether a harness has reported any change to the pull request's text. */
export function hasEdits(run: EndedRun): boolean {
  const { closes = [], refs = [] } = run.outcome.closing ?? {};
  const hasText = newTitleOf(run) !== undefined || run.outcome.description !== undefined;
  return TASKS[run.task.kind].changesFiles && (hasText || closes.length + refs.length > 0);
}

export function editPullRequest(run: EndedRun, pull: PullRequestText, context: Context): Edited {
  const obstacle = obstacleOf(run);
  const edited: Edited = { title: pull.title, body: pull.body, said: [] };
  const title = titleText(newTitleOf(run) ?? "", run);
  if (title && obstacle) edited.said.push(`The title is unchanged, since ${obstacle}.`);
  else if (title) {
    edited.title = title;
    edited.said.push(`The title is now ${inlineCode(title)}.`);
  }

  // A familiar keeps the description of its own work true, whoever asked for that work. The gate has passed it.
  const isUpkeep = pull.isOwn && context.isPushed;
  if (obstacle && !isUpkeep) {
    const said =
      run.outcome.description || !title ? [`The description is unchanged, since ${obstacle}.`] : [];
    return { ...edited, said: [...edited.said, ...said] };
  }
  const described = describe(run, pull, context);
  const closed = applyClosing(described.body, pull.body, run.outcome.closing ?? NO_CHANGE, context.home);
  return { ...edited, body: closed.body, said: [...edited.said, ...described.said, ...closed.said] };
}

const NO_CHANGE: Closing = { closes: [], refs: [] };

/** Why a harness's word is not enough for an edit. A pull request's author could make that edit themselves, so their texts do not count. */
function obstacleOf(run: EndedRun): string | undefined {
  const { access, actorKind, inputs, isApproved } = run;
  if (access.trust !== "maintainer" || actorKind === "system")
    return "nobody with write access asked for that";
  const outsiders = (inputs?.sources ?? []).filter(
    ({ trust, author, isVouched }) =>
      trust === "external" && !isVouched && author !== threadOf(run)?.author?.login,
  );
  const isHeldUp = outsiders.length > 0 && inputs?.policy.hold_untrusted && !isApproved;
  return isHeldUp
    ? `the run read text by people outside the project: ${list(outsiders.map(({ author }) => author))}`
    : undefined;
}

function describe(run: EndedRun, { body, isOwn }: PullRequestText, { isPushed, home }: Context) {
  const { outcome } = run;
  const unchanged = (why: string) => ({ body, said: [`The description is unchanged, since ${why}.`] });
  if (!outcome.description) return { body, said: [] };
  // With commits, a harness may offer one unasked.
  if (isPushed && !isOwn) return unchanged("a person wrote it. To have it rewritten, ask for that by itself");

  const closes = [...issuesClosedBy(body, home), ...(outcome.closing?.closes ?? [])];
  const summary = summaryOf(outcome.description, outcome, closes);
  const rewritten = isOwn ? withSummary(body, summary, { isForced: !isPushed }) : summary;
  if (rewritten === undefined) return unchanged("a person has edited it");
  return rewritten.length > LONGEST_BODY
    ? unchanged("it would be too long")
    : { body: rewritten, said: ["The description is rewritten."] };
}

/** Makes `body` close all that the `old` one did, and `closes` too, but not `refs`. */
function applyClosing(body: string, old: string, { closes, refs }: Closing, home: Home) {
  const numberOf = (reference: string) => referencesIn(reference, home)[0]?.number ?? 0;
  const [before, now] = [issuesClosedBy(old, home), issuesClosedBy(body, home)];
  const added = closes.filter((number) => !before.includes(number));
  const removed = refs.filter((number) => before.includes(number));
  const missing = [...new Set([...before, ...added])].filter(
    (number) => !now.includes(number) && !refs.includes(number),
  );
  const lostElsewhere = closingReferences(old).filter(
    (reference) => !numberOf(reference) && !body.includes(reference),
  );

  const withLine = withClosingLine(body, { closes: missing, refs: removed });
  const disarmed = disarmClosing(withLine, (reference) => removed.includes(numberOf(reference)));
  return {
    body: [disarmed, ...lostElsewhere.map((reference) => `Closes ${reference}`)].join("\n\n"),
    said: [
      ...(added.length > 0 ? [`Its description now has a closing keyword for #${added.join(", #")}.`] : []),
      ...(removed.length > 0
        ? [`Its description no longer has a closing keyword for #${removed.join(", #")}.`]
        : []),
    ],
  };
}

/**
 * `title` also names a pull request that the run would open, and a commit that has no `subject`. Then it renames this pull request only
 * if the request spells it out, as in `call it "X"` or `change the title to X`.
 */
function newTitleOf({
  task,
  outcome: { title, subject, hasWork, isReview },
  inputs,
}: EndedRun): string | undefined {
  const namesWork = inputs?.target.kind === "new_pull_request" || (hasWork && !subject && !isReview);
  const isSpelledOut = [..."\"“„«「'`", ": ", "to "].some((mark) =>
    describeRequest(task).includes(mark + title),
  );
  return !namesWork || isSpelledOut ? title : undefined;
}

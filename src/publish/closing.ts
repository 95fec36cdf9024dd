// Which issues a pull request closes. The harness understands what was asked, so it says which. The host checks that against
// the issues that a maintainer named.

import { type Home, issuesClosedBy, referencesIn } from "../brief/references.ts";
import { mayPublishCode } from "../run/access.ts";
import { withoutQuotes } from "../run/base.ts";
import { issueNumberOf, pullNumberOf, threadOf } from "../run/origin.ts";
import { type Closing, type Outcome, withNotes } from "../run/outcome.ts";
import type { Request } from "../run/request.ts";
import { describeRequest } from "../run/task.ts";

const MAX_ISSUES = 20;

/** Only for a harness that gives no list, such as a runtime that has no prompt. It can keep an issue open, and never close one. */
const KEEP_OPEN =
  /(\b(not|never|without)|n['’]t) (\S{1,20} ){0,2}(auto-?)?clos(e|ing)\b|\b(keep|leave) (\S{1,20} ){0,3}open\b/i;

type Context = {
  run: Request;
  /** Whether the work becomes a new pull request. */
  isNew: boolean;
  /** What was asked besides: in messages that steered the run, and for the plan that it carries out. */
  messages: string[];
  /** The text of that plan. It is part of the task, but a harness wrote it. */
  plan?: string;
  home: Home;
};

export function withClosing(outcome: Outcome, { run, isNew, messages, plan = "", home }: Context): Outcome {
  const words = withoutQuotes([requestersWords(run).replace(plan, ""), ...messages].join("\n\n"));
  const own = [issueNumberOf(run) ?? []].flat();
  const named = mayPublishCode(run.access.trust) ? referencesIn(words, home).map(({ number }) => number) : [];
  const closedAlready = pullNumberOf(run) && !isNew ? issuesClosedBy(threadOf(run)?.body ?? "", home) : [];

  const inText = issuesClosedBy([outcome.title, outcome.description, outcome.text].join("\n\n"), home);
  const byDefault = KEEP_OPEN.test(words) ? [] : [...(isNew ? own : []), ...inText];
  const claimed = distinct(outcome.closes ?? byDefault).filter(
    (number) => !outcome.keepOpen?.includes(number),
  );
  const allowed = claimed.filter((number) => [...own, ...named, ...closedAlready].includes(number));
  const closes = outcome.status === "done" ? allowed : [];
  const concerned = isNew ? [...own, ...allowed] : (outcome.keepOpen ?? []);
  const judged = {
    ...outcome,
    closing: { closes, refs: distinct(concerned).filter((number) => !closes.includes(number)) },
  };

  const refused = outcome.closes ? claimed.filter((number) => !allowed.includes(number)) : [];
  const note = `Left open, since no maintainer named it in the request: #${refused.join(", #")}.`;
  return refused.length > 0 ? withNotes(judged, note) : judged;
}

function distinct(issues: number[]): number[] {
  return [...new Set(issues)].slice(0, MAX_ISSUES);
}

/** A description counts only if its author made the request with it. */
function requestersWords(run: Request): string {
  const thread = threadOf(run);
  const isOwnDescription = run.handover && !run.actorKind && thread?.author?.login === run.actor;
  return [describeRequest(run.task), isOwnDescription ? thread.body : ""].join("\n\n");
}

/** A run of an older release has no `closing`. */
export function closingOf(run: Request & { outcome: Outcome }): Closing {
  const own = [issueNumberOf(run) ?? []].flat();
  return (
    run.outcome.closing ??
    (run.outcome.status === "done" ? { closes: own, refs: [] } : { closes: [], refs: own })
  );
}

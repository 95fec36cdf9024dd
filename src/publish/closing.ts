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

/** With `isNew`, the work becomes a new pull request. `messages` are those that steered the run. */
type Context = { run: Request; isNew: boolean; messages: string[]; home: Home };

export function withClosing(outcome: Outcome, { run, isNew, messages, home }: Context): Outcome {
  const words = withoutQuotes([requestersWords(run), ...messages].join("\n\n"));
  const own = [issueNumberOf(run) ?? []].flat();
  const closedAlready = pullNumberOf(run) && !isNew ? issuesClosedBy(threadOf(run)?.body ?? "", home) : [];
  const named = mayPublishCode(run.access.trust) ? referencesIn(words, home).map(({ number }) => number) : [];
  const allowed = new Set([...own, ...closedAlready, ...named]);

  const inText = issuesClosedBy([outcome.title, outcome.description, outcome.text].join("\n\n"), home);
  const byDefault = KEEP_OPEN.test(words) ? [] : [...(isNew ? own : []), ...inText];
  const claimed = [...new Set(outcome.closes ?? byDefault)].slice(0, MAX_ISSUES);
  const accepted = claimed.filter((number) => allowed.has(number));
  const closes =
    outcome.status === "done" ? accepted : accepted.filter((number) => closedAlready.includes(number));

  // On a pull request that exists, only a list that a person asked for takes an issue off.
  const isWholeList = isNew || (outcome.closes !== undefined && run.actorKind !== "system");
  const concerned = isWholeList ? [...new Set([...own, ...closedAlready, ...accepted])] : [];
  const closing = { closes, refs: concerned.filter((number) => !closes.includes(number)) };
  const refused = (outcome.closes ?? []).filter((number) => !allowed.has(number)).slice(0, MAX_ISSUES);
  const note = `Left open, since no maintainer named it in the request: ${refused.map((number) => `#${number}`).join(", ")}.`;
  return refused.length > 0 ? withNotes({ ...outcome, closing }, note) : { ...outcome, closing };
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

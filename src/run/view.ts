// Runs as the API, the command line and the dashboard show them. Programs rely on these shapes.

import { originFieldsOf, subjectOf } from "./origin.ts";
import { hasFailedVerify, successorOf, whyNotVerified } from "./outcome.ts";
import { isPushed } from "./publish-result.ts";
import { isActive, type Run, STATES } from "./run.ts";
import { describeRequest } from "./task.ts";
import { repoName } from "./thread.ts";

export type Summary = ReturnType<typeof summaryOf>;

const CAVEATS = ["not published", "verify failed", "not verified", "partial"] as const;

/** Every state that a list shows, and so can be filtered by. `done` includes the runs that have a caveat. */
export const SHOWN_STATES = [...STATES, ...CAVEATS] as const;

const iso = (ms: number) => new Date(ms).toISOString();

export function summaryOf(run: Run) {
  const { id, familiar, actor, task, timeline } = run;
  const { number, title } = subjectOf(run);
  const ended = isActive(run) ? undefined : run;
  return {
    id,
    state: run.state,
    caveat: caveatOf(run),
    familiar,
    repository: repoName(run.repository),
    ...originFieldsOf(run),
    number,
    title,
    task: task.kind,
    actor,
    requestedAt: iso(timeline[0]?.at ?? run.moment.receivedAt),
    proof: ended?.outcome.proof && { verdict: ended.outcome.proof.verdict },
    durationMs: ended?.outcome.durationMs,
    usage: ended?.outcome.usage,
    pullRequest: ended && isPushed(ended.result) ? ended.result.pullRequest : undefined,
  };
}

/** Where a run was asked for, for people: `acme/app#7`, or `acme/app, schedule nightly`. */
export function placeOf({ repository, number, schedule }: Summary): string {
  return number > 0 ? `${repository}#${number}` : `${repository}${schedule ? `, schedule ${schedule}` : ""}`;
}

/** All that the run's own record has. */
export function fullViewOf(run: Run) {
  const { access, inputs, timeline } = run;
  const ended = isActive(run) ? undefined : run;
  const author = (ended && successorOf(ended.outcome)) ?? inputs;
  return {
    ...summaryOf(run),
    request: describeRequest(run.task),
    retries: run.retries,
    resumes: run.resumes,
    releasedBy: run.releasedBy?.name,
    trust: access.trust,
    harness: author?.harness,
    model: author?.model,
    branch: inputs?.target.branch,
    evidence: ended?.outcome.evidence,
    outcome: ended?.outcome,
    result: ended?.result ?? undefined,
    brief: inputs?.brief,
    sources: inputs?.sources,
    timeline: timeline.map(({ state, at }) => ({ state, at: iso(at) })),
  };
}

/** Why a run that is done may not be what was asked for. */
export function caveatOf(run: Run): (typeof CAVEATS)[number] | undefined {
  if (run.state !== "done") return undefined;
  const { outcome, result } = run;
  if (result.kind === "unpublished") return "not published";
  if (hasFailedVerify(outcome)) return "verify failed";
  if (whyNotVerified(outcome)) return "not verified";
  return outcome.status === "partial" ? "partial" : undefined;
}

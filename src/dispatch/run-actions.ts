// What can be done to a run, whether from a thread, a button, the dashboard, the API or the command line.

import type { Deps } from "../deps.ts";
import { unlessGone } from "../github/errors.ts";
import { type Access, FULL_ACCESS, lowerAccess } from "../run/access.ts";
import { otherAttempts, supersedes } from "../run/attempts.ts";
import { findCancellation } from "../run/cancellation.ts";
import { predatesHold, wasReleasedAt } from "../run/lifecycle.ts";
import {
  describeOrigin,
  inboxKeyOf,
  type Provenance,
  scheduleOf,
  threadOf,
  withThreadText,
} from "../run/origin.ts";
import { type Actor, continuing, runIdOf } from "../run/request.ts";
import { isActive, isSettled, type Run } from "../run/run.ts";
import type { Thread } from "../run/thread.ts";
import { type Moment, momentAt } from "../run/trigger.ts";
import type { Store } from "../store/store.ts";
import { taskOfPlan } from "./plans.ts";
import { asShown } from "./requests.ts";
import { type Wait, waitOf } from "./waiting.ts";

/** Who acts, and when. */
export type Principal = {
  by: Actor;
  access: Access;
  moment: Moment;
  /** Identifies this one act, and is the same if it is delivered again. */
  source: string;
  /** For a command in a comment: the thread as its author saw it. */
  seen?: Thread;
};

/** `run` is the id of a new run. */
export type ActionResult = { isDone: boolean; message: string; run?: string };

type ActionDeps = Deps<"store" | "github" | "redactRequest">;

type Action = (run: Run, principal: Principal, deps: ActionDeps) => Promise<ActionResult>;

const done = (message: string): ActionResult => ({ isDone: true, message });
const refused = (message: string): ActionResult => ({ isDone: false, message });

/** Someone with write access or more, acting now. A form that is sent twice has the same `nonce`, and is one act. */
export function principalFor(by: Actor, userId?: number, nonce?: string): Principal {
  const source = nonce ? `${by.kind} ${by.name} ${nonce}` : crypto.randomUUID();
  return { by, access: { ...FULL_ACCESS, userId }, moment: momentAt(), source };
}

type CancelScope = { familiar?: string; run?: string };

/** Cancels one run of an origin, or all of a familiar's. Without write access, only one's own. */
export async function cancelRuns(
  where: Provenance,
  scope: CancelScope,
  { by, access, moment }: Principal,
  store: Store,
): Promise<"cancelled" | "too late" | "none"> {
  const actor = access.trust === "maintainer" ? undefined : by.name;
  const cancellation = { ...scope, moment, actor, reason: `${by.name} cancelled it.` };
  const key = inboxKeyOf(where);
  const findLate = async () =>
    (await store.inboxes.allRuns(key))
      .filter(
        (run) =>
          run.state === "publishing" &&
          run.outcome.status !== "cancelled" &&
          findCancellation(run, [cancellation]),
      )
      .map(({ id }) => id);
  const except = await findLate();
  const covered = await store.inboxes.cancel(key, { ...cancellation, except });
  // A run may have ended just before its worker could hear of this.
  const missed = (await findLate()).filter((id) => !except.includes(id));
  if (missed.length > 0) await store.inboxes.cancel(key, { ...cancellation, except: [...except, ...missed] });
  if (covered <= missed.length) return except.length + missed.length > 0 ? "too late" : "none";
  await auditCancellation(where, scope, by, store);
  return "cancelled";
}

/** `cancelRuns` does this for runs that are under way. Its caller does it for an ended run that something was waiting on. */
export function auditCancellation(
  where: Provenance,
  scope: CancelScope,
  by: Actor,
  store: Store,
): Promise<void> {
  return store.audit.record({
    by,
    at: new Date().toISOString(),
    action: "run.cancelled",
    thread: describeOrigin(where),
    installationId: where.repository.installationId,
    repoId: where.repository.id,
    run: scope.run,
    subject: scope.run ?? `the runs of ${scope.familiar}`,
  });
}

export const TOO_LATE = "it is too late to cancel: the work is done, and is being published.";

const discard: Action = async (run, { by, access, moment }, { store }) => {
  if (access.trust !== "maintainer") return refused("Only people with write access can discard a change.");
  if (run.state === "held" && predatesHold(run, moment))
    return refused(`Run ${run.id} was held after that was written, so its change is kept.`);
  const discarded = await store.runs.apply(run.id, {
    type: "discarded",
    reason: `${by.name} discarded its change.`,
  });
  if (!discarded) return refused(`Run ${run.id} is no longer held.`);
  await auditCancellation(run, { run: run.id }, by, store);
  await store.inboxes.resume(discarded);
  return done(`The change of run ${run.id} is discarded.`);
};

/** Closes a question or a plan. A schedule does not fire while its last run has a question. */
const stopWaiting: Action = async (run, principal, { store }) => {
  await cancelRuns(run, { run: run.id }, principal, store);
  if (await waitOf(run, store)) return refused(`Run ${run.id} is not yours to cancel.`);
  await auditCancellation(run, { run: run.id }, principal.by, store);
  if (scheduleOf(run) !== undefined) return done(`The schedule no longer waits for run ${run.id}.`);
  return done(
    run.state === "question"
      ? `Run ${run.id} no longer waits for an answer.`
      : `The plan of run ${run.id} is dropped.`,
  );
};

const cancel: Action = async (run, principal, deps) => {
  const { store } = deps;
  if (run.state === "held") return discard(run, principal, deps);
  if (await waitOf(run, store)) return stopWaiting(run, principal, deps);
  if (isSettled(run)) return refused(`Run ${run.id} has ended already.`);
  const result = isActive(run) ? await cancelRuns(run, { run: run.id }, principal, store) : "too late";
  if (result === "cancelled") return done(`Run ${run.id} is being cancelled.`);
  return refused(
    result === "too late" ? `For run ${run.id}, ${TOO_LATE}` : `Run ${run.id} is not yours to cancel.`,
  );
};

/** Starts the same request afresh, as a new run. While that one is under way, a further retry is the same run. */
const retry: Action = async (run, principal, deps) => {
  const { store } = deps;
  const { by, access, moment, source } = principal;
  await using _lease = await store.lease(`retry:${run.id}`);
  const others = await store.inboxes.allRuns(inboxKeyOf(run));
  const id =
    others.find((other) => other.retries === run.id && !isSettled(other))?.id ?? runIdOf(`retry ${source}`);
  const isRepeat = (await store.runs.get(id)) !== undefined;
  if (!isSettled(run) && !isRepeat) return refused(`Run ${run.id} has not ended yet.`);

  const { familiar, repository, base, resumes } = run;
  const requester = { actor: by.name, actorKind: by.kind, access: lowerAccess(run, access), moment };
  const text = await withCurrentText(run, principal, deps);
  if (!text)
    return refused(
      `${describeOrigin(run)} is gone: it has been deleted or transferred, so nothing was tried again.`,
    );
  const admission = await store.inboxes.submit({
    id,
    familiar,
    repository,
    base,
    resumes,
    retries: run.id,
    ...text,
    ...requester,
  });
  if (admission === "full") return refused("Too many requests are waiting on that thread.");
  if (admission === "joined") return done("It was added to the request that is waiting.");
  return { ...done(`It is tried again as run ${id}.`), run: id };
};

/** A run's origin and task, with its thread's title and description as whoever retries can see them, if it is still there. */
async function withCurrentText(run: Run, { seen }: Principal, { github, redactRequest }: ActionDeps) {
  const thread = threadOf(run);
  if (!thread) return { origin: run.origin, task: run.task };
  const { octokit, where } = github.client(run.repository);
  const current =
    seen ?? (await unlessGone(octokit.issues.get({ ...where, issue_number: thread.number })))?.data;
  // GitHub redirects to a transferred issue, which has a new number in its new repository.
  if (current?.number !== thread.number) return undefined;
  const { title, body } = current;
  const shown = asShown({ ...thread, title, body: body ?? "" }, run.task, redactRequest).thread;
  // A request that was made by opening the issue has the issue's description as its words.
  const isDescription = run.task.words !== "" && run.task.words === thread.body;
  return {
    origin: withThreadText(run, shown),
    task: isDescription ? { ...run.task, words: shown.body } : run.task,
  };
}

/** Sends held work to be published again. If the gate held it, that approves it, and vouches for the text that it read. */
const release: Action = async (held, { by, access, moment }, { store }) => {
  const { id, repository } = held;
  if (access.trust !== "maintainer") return refused("Only people with write access can release a change.");
  if (held.state === "held" && !wasReleasedAt(held, moment)) {
    if (predatesHold(held, moment))
      return refused(`Run ${id} was held after that was written. Read why, and release it again.`);
    const others = otherAttempts(held, await store.inboxes.allRuns(inboxKeyOf(held)));
    const underWay = others.find((other) => !isSettled(other));
    if (underWay)
      return refused(`Run ${underWay.id} is trying the same request. Wait for it, or cancel it first.`);
    const later = others.find((other) => supersedes(other, held));
    if (later) await store.runs.apply(id, { type: "superseded", by: later.id });
    const vouchedFor = !later && held.result.needsApproval ? held.inputs.sources : [];
    for (const { digest } of vouchedFor)
      if (digest) await store.vouched.set(`${repository.id}:${digest}`, true);
  }

  const run = (await store.runs.apply(id, { type: "released", by, moment })) ?? (await store.runs.get(id));
  const isReleased = run?.releasedBy && (!isSettled(run) || wasReleasedAt(run, moment));
  if (run && isSettled(run) && run.result.kind === "unpublished" && run.result.supersededBy)
    return refused(`Run ${id} is superseded by run ${run.result.supersededBy}, whose work was published.`);
  if (!isReleased) return refused(`Run ${id} has no change that can be released.`);
  await store.inboxes.resume(run);
  return done(
    `Run ${id} is released.${threadOf(run) ? " Its status comment will say where the change went." : ""}`,
  );
};

/** Carries out a plan, on the thread's text that it was made for. */
const go: Action = async (plan, { by, access, moment, source }, deps) => {
  const { store } = deps;
  if (access.trust !== "maintainer")
    return refused("Only people with write access can have a plan carried out.");
  await using _lease = await store.lease(`go:${plan.id}`);
  const id = runIdOf(`go ${source}`);
  const started = { ...done(`The plan is carried out as run ${id}.`), run: id };
  if (await store.runs.get(id)) return started;

  const thread = threadOf(plan);
  if (!thread || (await waitOf(plan, store)) !== "go") return refused(`Run ${plan.id} has no open plan.`);
  const task = await taskOfPlan(plan, { thread, moment }, deps);
  if (typeof task === "string") return refused(`It was not started: ${task}`);
  const { familiar, repository, origin } = plan;
  const requester = { actor: by.name, actorKind: by.kind, access, moment };
  const admission = await store.inboxes.submit(
    continuing(plan, { id, familiar, repository, origin, task, ...requester }),
  );
  return admission === "full" ? refused("Too many requests are waiting on that thread.") : started;
};

/** Each action takes several writes, and an operator's is in no queue that would repeat it after a crash. */
function crashSafe(action: Action): Action {
  return (run, principal, deps) => deps.store.queues.withFollowUp(run, () => action(run, principal, deps));
}

export const RUN_ACTIONS = {
  cancel: crashSafe(cancel),
  retry: crashSafe(retry),
  release: crashSafe(release),
  go: crashSafe(go),
};

export type RunAction = keyof typeof RUN_ACTIONS;

export function isRunAction(verb: string): verb is RunAction {
  return Object.hasOwn(RUN_ACTIONS, verb);
}

/** The actions that make sense for a run in its present state. */
export function actionsOn(run: Run, wait: Wait | undefined): RunAction[] {
  if (!isSettled(run)) return isActive(run) ? ["cancel"] : [];
  if (!wait) return ["retry"];
  return wait === "answer" ? ["retry", "cancel"] : [wait, "retry", "cancel"];
}

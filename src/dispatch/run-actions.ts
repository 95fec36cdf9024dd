// What can be done to a run, whether from a thread, a button, the dashboard, the API or the command line.

import { type Access, FULL_ACCESS, lowerAccess } from "../run/access.ts";
import { predatesHold, wasReleasedAt } from "../run/lifecycle.ts";
import { describeOrigin, inboxKeyOf, type Provenance } from "../run/origin.ts";
import { type Actor, runIdOf } from "../run/request.ts";
import { isSettled, type Run } from "../run/run.ts";
import { type Moment, momentAt } from "../run/trigger.ts";
import type { Store } from "../store/store.ts";

/** Who acts, and when. `source` identifies this one act, and is the same if it is delivered again. */
export type Principal = { by: Actor; access: Access; moment: Moment; source: string };

/** `run` is the id of a new run. */
export type ActionResult = { isDone: boolean; message: string; run?: string };

type Action = (run: Run, principal: Principal, store: Store) => Promise<ActionResult>;

const done = (message: string): ActionResult => ({ isDone: true, message });
const refused = (message: string): ActionResult => ({ isDone: false, message });

/** Someone with write access or more, acting now. */
export function principalFor(by: Actor, userId?: number): Principal {
  return { by, access: { ...FULL_ACCESS, userId }, moment: momentAt(), source: crypto.randomUUID() };
}

/** Cancels one run of an origin, or all of a familiar's. Without write access, only one's own. Returns how many. */
export async function cancelRuns(
  where: Provenance,
  scope: { familiar?: string; run?: string },
  { by, access, moment }: Principal,
  store: Store,
): Promise<number> {
  const actor = access.trust === "maintainer" ? undefined : by.name;
  const cancellation = { ...scope, moment, actor, reason: `${by.name} cancelled it.` };
  const cancelled = await store.inboxes.cancel(inboxKeyOf(where), cancellation);
  if (cancelled > 0)
    await store.audit.record({
      by,
      at: new Date().toISOString(),
      action: "run.cancelled",
      thread: describeOrigin(where),
      installationId: where.repository.installationId,
      repoId: where.repository.id,
      run: scope.run,
      subject: scope.run ?? `the runs of ${scope.familiar}`,
    });
  return cancelled;
}

const cancel: Action = async (run, principal, store) => {
  if (isSettled(run)) return refused(`Run ${run.id} has ended already.`);
  const cancelled = await cancelRuns(run, { run: run.id }, principal, store);
  return cancelled > 0
    ? done(`Run ${run.id} is being cancelled.`)
    : refused(`Run ${run.id} is not yours to cancel.`);
};

/** Starts the same request afresh, as a new run. */
const retry: Action = async (run, { by, access, moment, source }, store) => {
  const id = runIdOf(`retry ${source}`);
  const isRepeat = (await store.runs.get(id)) !== undefined;
  if (!isSettled(run) && !isRepeat) return refused(`Run ${run.id} has not ended yet.`);

  const { familiar, repository, origin, task, base, resumes } = run;
  const requester = { actor: by.name, actorKind: by.kind, access: lowerAccess(run.access, access), moment };
  const admission = await store.inboxes.submit({
    id,
    familiar,
    repository,
    origin,
    task,
    base,
    resumes,
    ...requester,
  });
  if (admission === "full") return refused("Too many requests are waiting on that thread.");
  if (admission === "joined") return done("It was added to the request that is waiting.");
  return { ...done(`It is tried again as run ${id}.`), run: id };
};

/** Sends held work to be published again. If the gate held it, that approves it, and vouches for the text that it read. */
const release: Action = async (held, { by, access, moment }, store) => {
  const { id, repository } = held;
  if (access.trust !== "maintainer") return refused("Only people with write access can release a change.");
  if (held.state === "held" && !wasReleasedAt(held, moment)) {
    if (predatesHold(held, moment))
      return refused(`Run ${id} was held after that was written. Read why, and release it again.`);
    const vouchedFor = held.result.needsApproval ? held.inputs.sources : [];
    for (const { digest } of vouchedFor)
      if (digest) await store.vouched.set(`${repository.id}:${digest}`, true);
  }

  const run = (await store.runs.apply(id, { type: "released", by, moment })) ?? (await store.runs.get(id));
  const isReleased = run?.releasedBy && (!isSettled(run) || wasReleasedAt(run, moment));
  if (!isReleased) return refused(`Run ${id} has no change that can be released.`);
  await store.inboxes.resume(run);
  return done(`Run ${id} is released. Its status comment will say where the change went.`);
};

/** Each action takes several writes, and an operator's is in no queue that would repeat it after a crash. */
function crashSafe(action: Action): Action {
  return (run, principal, store) => store.queues.withFollowUp(run, () => action(run, principal, store));
}

export const RUN_ACTIONS = {
  cancel: crashSafe(cancel),
  retry: crashSafe(retry),
  release: crashSafe(release),
};

export type RunAction = keyof typeof RUN_ACTIONS;

export function isRunAction(verb: string): verb is RunAction {
  return Object.hasOwn(RUN_ACTIONS, verb);
}

/** The actions that make sense for a run in its present state. */
export function actionsOn(run: Run): RunAction[] {
  if (!isSettled(run)) return ["cancel"];
  return run.state === "held" ? ["release", "retry"] : ["retry"];
}

import { createHash } from "node:crypto";
import type { Actor } from "../run/run.ts";
import { type Access, FULL_ACCESS, lowerAccess, type Run, statusOf } from "../run/run.ts";
import { type Moment, momentAt, type Thread, threadName } from "../run/trigger.ts";
import type { Store } from "../store/store.ts";

// What can be done to a run, whether from a thread, a button, the dashboard, the API or the command line.

/** Who acts. `source` is the same whenever this one act is seen again. */
export type Principal = { by: Actor; access: Access; moment: Moment; source: string };

/** `run` is the id of a new run. */
type Result = { isDone: boolean; message: string; run?: string };

const done = (message: string): Result => ({ isDone: true, message });
const refused = (message: string): Result => ({ isDone: false, message });

/** Someone with write access or more, acting now. */
export function principalFor(by: Actor, userId?: number): Principal {
  return { by, access: { ...FULL_ACCESS, userId }, moment: momentAt(), source: crypto.randomUUID() };
}

/** Stops one run, or all of a familiar's on a thread. Without write access, only one's own. Returns how many. */
export async function cancelOn(
  thread: Thread,
  scope: { familiar?: string; run?: string },
  { by, access, moment }: Principal,
  store: Store,
): Promise<number> {
  const actor = access.trust === "maintainer" ? undefined : by.name;
  const stopped = await store.threads.cancel(thread, {
    ...scope,
    moment,
    actor,
    reason: `${by.name} cancelled it.`,
  });
  const { installationId, id: repoId } = thread.repo;
  const event = {
    by,
    at: new Date().toISOString(),
    action: "run.cancelled",
    thread: threadName(thread),
    installationId,
    repoId,
  };
  if (stopped > 0)
    await store.audit.record({
      ...event,
      run: scope.run,
      subject: scope.run ?? `the runs of ${scope.familiar}`,
    });
  return stopped;
}

async function cancel(run: Run, principal: Principal, store: Store): Promise<Result> {
  if (run.state === "done") return refused(`Run ${run.id} has ended already.`);
  const stopped = await cancelOn(run.thread, { run: run.id }, principal, store);
  return stopped > 0
    ? done(`Run ${run.id} is being cancelled.`)
    : refused(`Run ${run.id} is not yours to cancel.`);
}

/** Starts the same request afresh, as a new run. */
async function retry(run: Run, { by, access, moment, source }: Principal, store: Store): Promise<Result> {
  const id = createHash("sha256").update(`retry ${source}`).digest("hex").slice(0, 16);
  const isRepeat = (await store.runs.get(id)) !== undefined;
  if (run.state !== "done" && !isRepeat) return refused(`Run ${run.id} has not ended yet.`);

  const { familiar, thread, task, resumes } = run;
  const request = {
    id,
    familiar,
    thread,
    task,
    resumes,
    moment,
    actor: by.name,
    actorKind: by.kind,
    access: lowerAccess(run.access, access),
  };
  const admission = await store.threads.submit(request);
  if (admission === "full") return refused("Too many requests are waiting on that thread.");
  return admission === "joined"
    ? done("It was added to the request that is waiting.")
    : { ...done(`It is tried again as run ${id}.`), run: id };
}

/** Publishes held work, and vouches for the text that its run read. */
async function release(
  { id, access: asked }: Run,
  { by, access, moment }: Principal,
  store: Store,
): Promise<Result> {
  if (access.trust !== "maintainer") return refused("Only people with write access can release a change.");
  if (asked.trust === "maintainer") await store.runs.release(id, by, moment);

  const run = await store.runs.get(id);
  const isReleased = run?.releasedBy && (run.state !== "done" || run.moment.receivedAt === moment.receivedAt);
  if (!isReleased) return refused(`Run ${id} has no change that can be released.`);
  for (const { digest } of run.sources ?? [])
    if (digest) await store.vouched.set(`${run.thread.repo.id}:${digest}`, true);
  await store.threads.readmit(run);
  return done(`Run ${id} is released. Its status comment will say where the change went.`);
}

export const RUN_ACTIONS = { cancel, retry, release };

export type RunAction = keyof typeof RUN_ACTIONS;

export function isRunAction(verb: string): verb is RunAction {
  return Object.hasOwn(RUN_ACTIONS, verb);
}

/** Those that make sense now. */
export function actionsOn(run: Run): RunAction[] {
  if (run.state !== "done") return ["cancel"];
  return statusOf(run) === "held" ? ["release", "retry"] : ["retry"];
}

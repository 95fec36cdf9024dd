// How a worker stores what its steps produce. When Redis is full, it waits for room.

import { setTimeout as sleep } from "node:timers/promises";
import type { Deps } from "../deps.ts";
import { namesBranch } from "../run/base.ts";
import { Interrupted, isRedisFull, RunFailed } from "../run/errors.ts";
import type { WorkerEvent } from "../run/lifecycle.ts";
import type { Outcome } from "../run/outcome.ts";
import type { Unpublished } from "../run/publish-result.ts";
import { type ActiveRun, type Candidate, candidateOf } from "../run/run.ts";
import { NoRoom } from "../store/bundles.ts";
import { redactData } from "../text/redactor.ts";
import { findBase } from "./base.ts";
import type { RunContext } from "./context.ts";
import type { Draft } from "./job.ts";

type StoreDeps = Deps<"store" | "redact" | "timings">;

/** How a start ended. `result` is set for work that could not be stored, and so cannot be published. */
export type Ending = { outcome: Outcome; result?: Unpublished };

/** The work's bundle does not fit in Redis. */
export class WorkTooLarge extends RunFailed {
  constructor() {
    super("Redis has no room for the work. The operator can raise its `maxmemory`.");
  }
}

type Saver = {
  /** The path to which the run's present candidate was downloaded, if it was. */
  downloaded?: string | null;
  eventFor(draft: Draft, candidate: Candidate | null): WorkerEvent;
};

/** A job's `save`. It uploads a draft's bundle, unless that is stored already, and then records the draft on the run. */
export function createSaver(
  run: ActiveRun,
  { downloaded, eventFor }: Saver,
  context: RunContext,
  deps: StoreDeps,
) {
  const { store, redact } = deps;
  let stored = { path: downloaded ?? null, candidate: candidateOf(run) };

  return async (draft: Draft): Promise<void> => {
    const previous = stored.candidate;
    const path = draft.bundle;
    const upload = async (file: string): Promise<Candidate> => {
      const base = await baseOf(file, run, context);
      return {
        ...base,
        bundle: await whenRedisHasRoom(() => store.bundles.save(run.id, file), context, deps),
      };
    };
    const candidate = path === null || path === stored.path ? previous : await upload(path);

    const event = redactData(eventFor(draft, candidate), redact);
    const saved = await whenRedisHasRoom(() => store.runs.applyAs(run, event), context, deps);
    if (!saved && candidate && candidate !== previous) await store.bundles.remove(candidate.bundle);
    if (!saved) throw new Interrupted("Another worker has taken the run over.");
    stored = { path, candidate };
    if (previous && previous !== candidate) await store.bundles.remove(previous.bundle);
  };
}

/** A bundle that cannot be read is saved all the same. The publisher says what is wrong with it. */
function baseOf(bundle: string, run: ActiveRun, { target, handles, dirs, effective }: RunContext) {
  const isNamed = (branch: string) => namesBranch(run, effective.policy, branch);
  const isChosen = run.base !== undefined;
  return findBase(bundle, { target, mirror: handles.mirror, folder: dirs.folder, isChosen, isNamed }).catch(
    () => ({
      base: target.start,
    }),
  );
}

export async function storeEnding(
  run: ActiveRun,
  ending: Ending,
  context: RunContext,
  deps: StoreDeps,
): Promise<void> {
  const { runs } = deps.store;
  const { outcome, result } = redactData(ending, deps.redact);
  const ended = await whenRedisHasRoom(() => runs.applyAs(run, { type: "ended", outcome }), context, deps);
  if (ended && result)
    await whenRedisHasRoom(() => runs.applyAs(ended, { type: "published", result }), context, deps);
}

/** Repeats a write until Redis takes it. Only a bundle is given up on, since the run can end without one. */
async function whenRedisHasRoom<T>(
  write: () => Promise<T>,
  { reporter, signal }: RunContext,
  { timings }: StoreDeps,
): Promise<T> {
  const giveUpAt = Date.now() + timings.roomPatienceMs;
  for (let isFirstTry = true; ; isFirstTry = false) {
    try {
      return await write();
    } catch (error) {
      if (error instanceof NoRoom && (!error.mayFitLater || Date.now() > giveUpAt)) throw new WorkTooLarge();
      if (!(error instanceof NoRoom) && !isRedisFull(error)) throw error;
    }
    if (isFirstTry) await reporter.announce({ kind: "no room" });
    await sleep(4 * timings.backoffMs, undefined, { signal });
  }
}

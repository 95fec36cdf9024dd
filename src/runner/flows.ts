// What happens in a run's sandbox, from top to bottom. `prepare.ts` and `steps.ts` have the steps.

import { withNotes } from "../run/outcome.ts";
import { TASKS } from "../run/task.ts";
import type { Attempt, Draft, RebaseJob, SolveJob } from "./job.ts";
import { prepare } from "./prepare.ts";
import { agent, apply, needsRepair, repair, restore, verify } from "./steps.ts";

/** prepare ─► agent ─► save ─► verify ⇄ repair. A start that finds saved work goes on from there. */
export async function solve(start: Attempt<SolveJob>): Promise<Draft> {
  const { saved, save, assignment } = start.job;
  await using attempt = await prepare(start, { willVerify: TASKS[assignment.kind].changesFiles });

  let draft = saved ? await restore(attempt, saved) : await agent(attempt);
  await save(draft);
  draft = await verify(attempt, draft);

  while (needsRepair(draft)) {
    // If the repair is cut short, the run still shows what failed.
    await save(draft);
    const repaired = await repair(attempt, draft);
    if (repaired.isAbandoned) return repaired;
    await save(repaired);
    draft = await verify(attempt, repaired);
  }
  return draft;
}

/** prepare ─► apply ─► save ─► verify. No harness runs. `why` says what happened to the branch. */
export async function rebase(start: Attempt<RebaseJob>, why: string): Promise<Draft> {
  const { saved, save } = start.job;
  await using attempt = await prepare(start, { isOnlyForVerify: true });

  const applied = await apply(attempt);
  if ("obstacle" in applied) {
    const withheld = `${why}, and the work cannot be put on top: ${applied.obstacle}.`;
    return { ...saved, outcome: { ...saved.outcome, withheld } };
  }

  await save(applied);
  const draft = await verify(attempt, applied);
  return { ...draft, outcome: withNotes(draft.outcome, `${why}, so the work was put on top.`) };
}

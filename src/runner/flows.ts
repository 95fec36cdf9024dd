// What happens in a run's sandbox, from top to bottom. `prepare.ts`, `steps.ts` and `prove.ts` have the steps.

import { hasFailedVerify, withNotes } from "../run/outcome.ts";
import { TASKS } from "../run/task.ts";
import type { Attempt, Draft, Prepared, RebaseJob, SolveJob } from "./job.ts";
import { prepare } from "./prepare.ts";
import { prove } from "./prove.ts";
import {
  agent,
  apply,
  askOpinion,
  needsFindingsRepair,
  needsOpinion,
  needsRepair,
  repair,
  repairFindings,
  verify,
} from "./steps.ts";

/** prepare ─► agent ─► save ─► verify ⇄ repair ─► second opinion ⇄ repair ─► prove. A start that finds saved work goes on from there. */
export async function solve(start: Attempt<SolveJob>): Promise<Draft> {
  const { saved, save, assignment } = start.job;
  await using attempt = await prepare(start, { willVerify: TASKS[assignment.kind].changesFiles });

  let draft = saved ?? (await agent(attempt));
  await save(draft);
  draft = await verifyAndRepair(attempt, draft);
  if (needsOpinion(start.job, draft)) draft = await askOpinion(attempt, draft);
  if (needsFindingsRepair(draft)) draft = await repairAndReview(attempt, draft);
  return await prove(attempt, draft);
}

async function verifyAndRepair(attempt: Prepared<SolveJob>, first: Draft): Promise<Draft> {
  const { save } = attempt.job;
  let draft = await verify(attempt, first);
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

/** One round of repair for the reviewer's findings. A second review, and not the author's word, decides which of them remain. */
async function repairAndReview(attempt: Prepared<SolveJob>, reviewed: Draft): Promise<Draft> {
  const { save } = attempt.job;
  await save(reviewed);
  const repaired = await repairFindings(attempt, reviewed);
  if (repaired.isAbandoned) return repaired;
  await save(repaired);
  const verified = await verify(attempt, repaired);
  if (!hasFailedVerify(verified.outcome) || hasFailedVerify(reviewed.outcome))
    return askOpinion(attempt, verified);

  const note = "A round of repair after the second opinion was left out, since it broke `verify`.";
  const earlier = { ...reviewed, outcome: withNotes(reviewed.outcome, note) };
  await save(earlier);
  return earlier;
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
  const verified = await verify(attempt, applied);
  // Its proof still holds for the base that it names, unless the work now fails.
  const draft = hasFailedVerify(verified.outcome) ? await prove(attempt, verified) : verified;
  return { ...draft, outcome: withNotes(draft.outcome, `${why}, so the work was put on top.`) };
}

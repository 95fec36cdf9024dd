// Has a familiar's successor start afresh on the same task, and keeps the better work of the two.

import { describeFamiliar } from "../brief/brief.ts";
import type { Familiar } from "../config/config.ts";
import { shareOfLimits } from "../gateway/budget.ts";
import type { Checkpoint } from "../run/checkpoint.ts";
import { combine, needsEscalation } from "../run/escalation.ts";
import { type Author, type Usage, withNotes } from "../run/outcome.ts";
import type { Host } from "./host.ts";
import type { Job, Task } from "./job.ts";
import { escalationReport } from "./repair-requests.ts";

type RunJob = (job: Job, host: Host) => Promise<Checkpoint>;

/** `earlier` is the last checkpoint of the job's own familiar. It is returned as it is if nobody is to take over. */
export async function escalate(
  job: Job,
  host: Host,
  earlier: Checkpoint,
  runJob: RunJob,
): Promise<Checkpoint> {
  const { successor, task, policy } = job;
  const resumed = host.saved?.escalation?.later;
  // The configuration has changed since another successor took over.
  if (
    host.saved &&
    resumed &&
    host.saved.outcome.escalation?.attempts[1]?.familiar !== successor?.familiar.id
  )
    return host.saved;
  if (!successor || !task || !needsEscalation(earlier, task.assignment.kind)) return earlier;

  const { displayName } = successor.familiar;
  const spent = latestOf(earlier.outcome.usage, host.spent, resumed?.outcome.usage);
  if (!resumed && shareOfLimits([spent], policy) >= 1) {
    const note = `${displayName} did not take over, since the run's limits are used up.`;
    return { ...earlier, outcome: withNotes(earlier.outcome, note) };
  }

  const combined = (later: Checkpoint) =>
    combine(earlier, later, [authorOf(job.familiar), authorOf(successor.familiar)]);
  const save = (later: Checkpoint) => host.save(combined(later));
  host.emit({ type: "stage", text: `escalate: ${displayName} takes over`, isUrgent: true });
  const later = await runJob(successorsJob(successor, job, task, earlier), {
    ...host,
    spent,
    saved: resumed,
    save,
  });
  // A job that is stopped does not save that.
  await save(later);
  return combined(later);
}

/** The successor gets the same task, conversation and memory, and is told what has failed. */
function successorsJob(successor: Job, { commits, notes }: Job, task: Task, { outcome }: Checkpoint): Job {
  const { familiar } = successor;
  const reports = [task.files["escalation.md"], escalationReport(task.brief.familiar.display_name, outcome)];
  return {
    ...successor,
    commits: { ...commits, author: { ...commits.author, name: familiar.displayName } },
    notes: [...new Set([...notes, ...successor.notes])],
    task: {
      ...task,
      brief: { ...task.brief, familiar: describeFamiliar(familiar) },
      files: { ...task.files, "escalation.md": reports.filter(Boolean).join("\n\n") },
    },
  };
}

function authorOf({ id, displayName, harness, model }: Familiar): Author {
  return { familiar: id, name: displayName, harness: harness.driver, model: model?.id };
}

/** Each of these is the run's total at some time. */
function latestOf(...totals: (Usage | undefined)[]): Usage | undefined {
  return totals.filter((total) => total !== undefined).sort((a, b) => b.requests - a.requests)[0];
}

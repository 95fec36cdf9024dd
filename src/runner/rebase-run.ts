import type { Deps } from "../deps.ts";
import type { Target } from "../run/inputs.ts";
import type { RunIn } from "../run/run.ts";
import { inlineCode } from "../text/markdown.ts";
import { createSaver, type Ending } from "./checkpoints.ts";
import { buildJob, downloadBundle, type RunContext } from "./context.ts";
import type { RebaseJob } from "./job.ts";
import { runRebase } from "./run-job.ts";

/** Has a run's candidate put on top of its branch, which has moved, and verified there. */
export async function rebaseRun(run: RunIn<"rebasing">, context: RunContext, deps: Deps): Promise<Ending> {
  const { inputs, candidate, outcome } = run;
  const { target, dirs, signal } = context;
  const bundle = await downloadBundle(candidate.bundle, dirs, deps);
  const job: RebaseJob = {
    ...(await buildJob(run, inputs.signature, context, deps)),
    saved: { outcome, bundle, claims: { proposed: [], read: [] } },
    base: candidate.base,
    save: createSaver(
      run,
      {
        eventFor: (draft, rebased) => ({
          type: "rebased",
          target,
          candidate: rebased ?? candidate,
          outcome: draft.outcome,
        }),
      },
      context,
      deps,
    ),
  };

  const draft = await runRebase(job, signal, describeMove(inputs.target, target));
  return { outcome: draft.outcome };
}

function describeMove(before: Target, now: Target): string {
  if (before.kind === "new_pull_request" && now.kind === "pull_request")
    return `Another run has opened pull request #${now.pullRequest.number} meanwhile`;
  const moved = before.kind === "new_pull_request" ? now.baseBranch : before.branch;
  return `Someone changed the branch ${inlineCode(moved)} during the run`;
}

// Has another familiar review a draft, in a sandbox of its own, before anyone is notified.

import { writeSecondOpinionBrief } from "../brief/brief.ts";
import type { Familiar } from "../config/config.ts";
import { SEVERITIES } from "../config/policy.ts";
import type { Harness } from "../harness/harness.ts";
import { INSTRUCTION_FILES } from "../harness/instructions.ts";
import { isAboutFindings } from "../harness/report.ts";
import { scratchFolder } from "../host/folders.ts";
import { isComplete } from "../run/outcome.ts";
import { pathMatcher } from "../text/path-patterns.ts";
import { openChange } from "./change.ts";
import { dirsIn, type Job, type Reviewer, type SolveJob } from "./job.ts";
import { runSolve } from "./run-job.ts";

type Parts = { familiar: Familiar; harness: Harness; record: Job["record"] };

/** The reviewer gets the task, the conversation and the commits. It gets no memory, and nothing that the author said or left. */
export function reviewerFrom({ familiar, harness, record }: Parts): Reviewer {
  return {
    name: familiar.displayName,
    async review(bundle, { job, gateway, deadline, signal }) {
      await using change = await openChange(job, bundle);
      await using folder = await scratchFolder(job.dirs.folder);
      const dirs = dirsIn(folder.path, job.dirs.backend);
      const { brief, assignment } = writeSecondOpinionBrief(job, {
        familiar,
        workspace: dirs.inside.workspace,
        base: change.base,
        files: change.paths,
      });
      // Hidden from the reviewer, since the author could have written instructions for it there.
      const changedInstructions = change.paths.filter(
        pathMatcher([...INSTRUCTION_FILES, ...harness.adapter.hidden]),
      );
      await gateway.budget.drained();

      const reviewing: SolveJob = {
        ...job,
        ...{ dirs, brief, assignment, record, deadline },
        harness: {
          ...harness,
          adapter: { ...harness.adapter, hidden: [...harness.adapter.hidden, ...changedInstructions] },
        },
        files: { "context.md": job.files["context.md"] ?? "" },
        inspects: bundle,
        spent: gateway.budget.usage,
        ...{ saved: undefined, earlier: undefined, steering: undefined, reviewer: undefined, mcpServers: [] },
        save: async () => {},
      };
      const { outcome } = await runSolve(reviewing, signal);
      if (outcome.usage) gateway.budget.continueFrom(outcome.usage);
      for (const blocked of outcome.blockedHosts ?? []) gateway.noteBlocked(blocked);

      if (!isComplete(outcome))
        return { reason: "cause" in outcome ? outcome.cause : "It asked a question." };
      const unreadable = outcome.notes?.find(isAboutFindings);
      if (unreadable) return { reason: unreadable };
      const rank = (severity: (typeof SEVERITIES)[number]) => SEVERITIES.indexOf(severity);
      const findings = (outcome.findings ?? []).filter(
        ({ severity }) => rank(severity) >= Math.min(rank(job.policy["review.min_severity"]), rank("medium")),
      );
      return { findings: findings.sort((a, b) => rank(b.severity) - rank(a.severity)) };
    },
  };
}

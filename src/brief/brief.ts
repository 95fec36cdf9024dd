import type { Familiar } from "../config/config.ts";
import type { Repository } from "../github/repositories.ts";
import type { Grants } from "../memory/grants.ts";
import type { ReviewScope } from "../review/plan.ts";
import { type Brief, type BriefTask, type MemoryPolicy, TRIGGER_OF_TASK } from "../run/brief.ts";
import type { Request } from "../run/run.ts";
import { describeRemarks } from "./context.ts";

/** The contract has three kinds of task, so these are put as a reviewer's comment. */
const STANDING_ORDERS = {
  review: "Review this pull request.",
  fix_checks:
    "Checks fail on this pull request, and context.md has their output. Fix the cause, without weakening the checks.",
};

type Memory = { grants: Grants; denied: string[]; retentionDays: number | null };

type Ingredients = {
  request: Request;
  familiar: Familiar;
  repository: Repository;
  workspace: string;
  memory?: Memory;
  review?: ReviewScope;
};

export function writeBrief({ request, familiar, repository, workspace, memory, review }: Ingredients): Brief {
  const task = taskOf(request);
  return {
    contract_version: "2",
    trigger: TRIGGER_OF_TASK[task.kind],
    repo: {
      owner: repository.owner,
      name: repository.name,
      clone_url: repository.cloneUrl,
      default_branch: repository.defaultBranch,
    },
    task,
    familiar: {
      id: familiar.id,
      display_name: familiar.displayName,
      model: familiar.model?.id ?? null,
      skills: familiar.skills,
    },
    workspace: { root: workspace },
    ...(memory && { memory_policy: memoryPolicyOf(memory, repository) }),
    ...(review && {
      review_context: { kind: "pull_request", files: review.files.map((filename) => ({ filename })) },
      audit_instruction: auditInstructionOf(review),
    }),
  };
}

function auditInstructionOf({ base, since, reported }: ReviewScope): string {
  return [
    `Review the change that \`git diff ${base} HEAD\` shows, and read the code around it. Change no file.`,
    since && `It was last reviewed at ${since}, so look only at what is new: \`git diff ${since} HEAD\`.`,
    "Report faults that matter, each at its file and line: wrong behaviour, security, missing tests. Leave out praise and taste.",
    reported.length > 0 &&
      `These were reported before, and are not to be repeated:\n${reported.map((line) => `- ${line}`).join("\n")}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function memoryPolicyOf({ grants, denied, retentionDays }: Memory, repository: Repository): MemoryPolicy {
  return {
    enabled: true,
    installation_id: repository.installationId,
    repo: `${repository.owner}/${repository.name}`,
    trust_scope: grants.trustScope,
    read_scopes: grants.reads,
    write_scopes: grants.writes,
    approval_required: grants.needsApproval,
    retention_days: retentionDays,
    denied,
  };
}

function taskOf({ task, thread, actor }: Request): BriefTask {
  switch (task.kind) {
    case "fix_issue": {
      // The contract has no field for what a maintainer adds to "fix this".
      const addition = task.words && `\n\n---\n\n${actor} added:\n\n${task.words}`;
      return {
        kind: task.kind,
        issue_number: thread.number,
        issue_title: thread.title,
        issue_body: thread.body + addition,
      };
    }
    case "address_review_comment": {
      // Nor has it room for more than one comment, so several are written out as one.
      const only = task.words === "" && task.comments.length === 1 ? task.comments[0] : undefined;
      const comment_body = only?.body ?? describeRemarks(task);
      return { kind: task.kind, pr_number: thread.number, comment_body, diff_hunk: only?.diffHunk ?? null };
    }
    case "review":
    case "fix_checks": {
      const comment_body = [STANDING_ORDERS[task.kind], task.words].filter(Boolean).join("\n\n");
      return { kind: "address_review_comment", pr_number: thread.number, comment_body, diff_hunk: null };
    }
    case "respond_to_mention":
      return { kind: task.kind, issue_number: thread.number, comment_body: task.words };
  }
}

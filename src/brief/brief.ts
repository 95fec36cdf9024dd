import type { Familiar } from "../config/config.ts";
import type { Repository } from "../github/repositories.ts";
import type { Grants } from "../memory/grants.ts";
import type { Scope } from "../memory/keys.ts";
import type { Request } from "../store/run.ts";
import { describeRemarks } from "./context.ts";

/** The part of `contracts/session-brief.schema.json` that we write. */
export type Brief = {
  contract_version: "2";
  trigger: (typeof TRIGGER_OF_TASK)[BriefTask["kind"]];
  repo: { owner: string; name: string; clone_url: string; default_branch: string };
  task: BriefTask;
  familiar: { id: string; display_name: string; model: string | null; skills: string[] };
  workspace: { root: string };
  memory_policy?: MemoryPolicy;
  review_context?: { kind: "pull_request"; files: { filename: string }[] } | null;
  audit_instruction?: string | null;
};

export type MemoryPolicy = {
  enabled: true;
  installation_id: number;
  repo: string;
  trust_scope: Grants["trustScope"];
  read_scopes: Scope[];
  write_scopes: Scope[];
  approval_required: boolean;
  retention_days: number | null;
  denied: string[];
};

type BriefTask =
  | { kind: "fix_issue"; issue_number: number; issue_title: string; issue_body: string }
  | { kind: "address_review_comment"; pr_number: number; comment_body: string; diff_hunk: string | null }
  | { kind: "respond_to_mention"; issue_number: number; comment_body: string };

export const TRIGGER_OF_TASK = {
  fix_issue: "issue_assigned",
  address_review_comment: "pr_review_comment",
  respond_to_mention: "issue_mention",
} as const;

type Memory = { grants: Grants; denied: string[]; retentionDays: number | null };

type Ingredients = {
  request: Request;
  familiar: Familiar;
  repository: Repository;
  workspace: string;
  memory?: Memory;
};

export function writeBrief({ request, familiar, repository, workspace, memory }: Ingredients): Brief {
  return {
    contract_version: "2",
    trigger: TRIGGER_OF_TASK[request.task.kind],
    repo: {
      owner: repository.owner,
      name: repository.name,
      clone_url: repository.cloneUrl,
      default_branch: repository.defaultBranch,
    },
    task: taskOf(request),
    familiar: {
      id: familiar.id,
      display_name: familiar.displayName,
      model: familiar.model?.id ?? null,
      skills: familiar.skills,
    },
    workspace: { root: workspace },
    ...(memory && { memory_policy: memoryPolicyOf(memory, repository) }),
  };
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
    case "respond_to_mention":
      return { kind: task.kind, issue_number: thread.number, comment_body: task.words };
  }
}

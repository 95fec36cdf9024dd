import type { Scope } from "../config/memory-keys.ts";
import type { Trust } from "./access.ts";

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
  trust_scope: Trust | "fork_pr";
  read_scopes: Scope[];
  write_scopes: Scope[];
  approval_required: boolean;
  retention_days: number | null;
  denied: string[];
};

export type BriefTask =
  | { kind: "fix_issue"; issue_number: number; issue_title: string; issue_body: string }
  | { kind: "address_review_comment"; pr_number: number; comment_body: string; diff_hunk: string | null }
  | { kind: "respond_to_mention"; issue_number: number; comment_body: string };

export const TRIGGER_OF_TASK = {
  fix_issue: "issue_assigned",
  address_review_comment: "pr_review_comment",
  respond_to_mention: "issue_mention",
} as const;

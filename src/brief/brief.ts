import type { Familiar } from "../config/config.ts";
import type { Repository } from "../github/repositories.ts";
import type { Grants } from "../memory/grants.ts";
import type { ReviewScope } from "../review/plan.ts";
import { type Brief, type BriefTask, type MemoryPolicy, TRIGGER_OF_TASK } from "../run/brief.ts";
import { subjectOf } from "../run/origin.ts";
import type { Request } from "../run/request.ts";
import { type Assignment, commentsOf, describeRequest, harnessTaskOf, TASKS } from "../run/task.ts";
import { repoName } from "../run/thread.ts";
import { cut, inlineCode } from "../text/markdown.ts";

type Memory = { grants: Grants; denied: string[]; retentionDays: number | null };

type BriefOptions = {
  familiar: Familiar;
  repository: Repository;
  /** The checkout's path inside the sandbox. */
  workspace: string;
  memory?: Memory;
  review?: ReviewScope;
};

/** Words a request twice: as the contract's brief, and as the assignment from which a prompt is written. */
export function writeBrief(
  request: Request,
  options: BriefOptions,
): { brief: Brief; assignment: Assignment } {
  const { familiar, repository, workspace, memory, review } = options;
  const task = briefTaskOf(request);
  const reviewInstructions = review && reviewInstructionsOf(review);
  const brief: Brief = {
    contract_version: "2",
    trigger: TRIGGER_OF_TASK[task.kind],
    repo: {
      owner: repository.owner,
      name: repository.name,
      clone_url: repository.cloneUrl,
      default_branch: repository.defaultBranch,
    },
    task,
    familiar: describeFamiliar(familiar),
    workspace: { root: workspace },
    ...(memory && { memory_policy: memoryPolicyOf(memory, repository) }),
    ...(review && reviewInstructions && reviewFieldsOf(review.files, reviewInstructions)),
  };
  const { number } = subjectOf(request);
  // The brief has no field for a comment's place.
  const text = commentsOf(request.task).length > 0 ? describeRequest(request.task) : textOf(task);
  return { brief, assignment: { kind: harnessTaskOf(request.task), number, text, reviewInstructions } };
}

/** The brief for a familiar that reviews another's work, which is on top of the commit `base`. */
export function writeSecondOpinionBrief(
  author: { brief: Brief; assignment: Assignment },
  {
    familiar,
    workspace,
    base,
    files,
  }: Pick<BriefOptions, "familiar" | "workspace"> & { base: string; files: string[] },
): { brief: Brief; assignment: Assignment } {
  const { number, text } = author.assignment;
  const reviewInstructions = reviewInstructionsOf({
    base,
    files,
    hasMergedBase: false,
    ignored: [],
    reported: [],
  });
  const comment_body = `${TASKS.second_opinion.order}\n\n${text}`;
  const brief: Brief = {
    contract_version: "2",
    trigger: TRIGGER_OF_TASK.address_review_comment,
    repo: author.brief.repo,
    task: { kind: "address_review_comment", pr_number: number, comment_body, diff_hunk: null },
    familiar: describeFamiliar(familiar),
    workspace: { root: workspace },
    ...reviewFieldsOf(files, reviewInstructions),
  };
  return { brief, assignment: { kind: "second_opinion", number, text, reviewInstructions } };
}

export function describeFamiliar({ id, displayName, model, skills }: Familiar): Brief["familiar"] {
  return { id, display_name: displayName, model: model?.id ?? null, skills };
}

function reviewFieldsOf(
  files: string[],
  instructions: string,
): Pick<Brief, "review_context" | "audit_instruction"> {
  return {
    review_context: { kind: "pull_request", files: files.map((filename) => ({ filename })) },
    audit_instruction: instructions,
  };
}

/** The assignment in a brief that someone else wrote, which is all that is known of its request. */
export function importAssignment({ task, audit_instruction }: Brief): Assignment {
  const number = "pr_number" in task ? task.pr_number : task.issue_number;
  const kind = task.kind === "fix_issue" && number === 0 ? "make_change" : task.kind;
  return audit_instruction
    ? { kind: "review", number, text: textOf(task), reviewInstructions: audit_instruction }
    : { kind, number, text: textOf(task) };
}

function briefTaskOf(request: Request): BriefTask {
  const { task, actor } = request;
  const { number, title, body } = subjectOf(request);
  const { briefKind: kind, order } = TASKS[harnessTaskOf(task)];
  switch (kind) {
    case "fix_issue": {
      // The contract has no field for what a maintainer adds to "fix this".
      const hasAddition = task.kind === "fix_issue" && task.words !== "";
      const addition = hasAddition ? `\n\n---\n\n${actor} added:\n\n${task.words}` : "";
      return { kind, issue_number: number, issue_title: title, issue_body: body + addition };
    }
    case "address_review_comment": {
      // It has room for only one comment, so several are written out as one.
      const comments = commentsOf(task);
      const only = task.words === "" && comments.length === 1 ? comments[0] : undefined;
      const comment_body = only?.body ?? [order, describeRequest(task)].filter(Boolean).join("\n\n");
      return { kind, pr_number: number, comment_body, diff_hunk: only?.diffHunk ?? null };
    }
    case "respond_to_mention":
      return { kind, issue_number: number, comment_body: [order, task.words].filter(Boolean).join("\n\n") };
  }
}

function textOf(task: BriefTask): string {
  if (task.kind === "fix_issue") return `${task.issue_title}\n\n${task.issue_body}`;
  const hunk = "diff_hunk" in task && task.diff_hunk;
  return hunk ? `${task.comment_body}\n\nThis is about the last line of:\n\n${hunk}` : task.comment_body;
}

function reviewInstructionsOf({ base, since, hasMergedBase, ignored, reported }: ReviewScope): string {
  // After a merge of the base, a diff since the last review would show the base's changes too.
  const fresh = hasMergedBase ? `git log --patch --cc HEAD ^${since} ^${base}` : `git diff ${since} HEAD`;
  return [
    `Review the change that \`git diff ${base} HEAD\` shows, and read the code around it. Change no file.`,
    since && `It was last reviewed at ${since}, so look only at what is new: \`${fresh}\`.`,
    ignored.length > 0 &&
      `Leave out these files, which are generated or ignored: ${cut(ignored.map(inlineCode).join(", "), 4000)}`,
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
    repo: repoName(repository),
    trust_scope: grants.trustScope,
    read_scopes: grants.reads,
    write_scopes: grants.writes,
    approval_required: grants.needsApproval,
    retention_days: retentionDays,
    denied,
  };
}

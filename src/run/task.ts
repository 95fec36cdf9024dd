import type { Request, Task } from "./run.ts";

export const TASK_NAMES: Record<Task["kind"], string> = {
  fix_issue: "Fix the issue",
  address_review_comment: "Address comments",
  respond_to_mention: "Answer",
  review: "Review",
  fix_checks: "Fix the checks",
};

/** Two requests' tasks as one. Each person's words keep their name. */
export function joinTasks(
  earlier: Pick<Request, "task" | "actor">,
  later: Pick<Request, "task" | "actor">,
): Task {
  const tasks = [earlier.task, later.task];
  const addition = earlier.task.words
    ? `---\n\nThen ${later.actor} wrote:\n\n${later.task.words}`
    : later.task.words;
  const words = [earlier.task.words, later.task.words && addition].filter(Boolean).join("\n\n");
  const comments = tasks.flatMap((task) => ("comments" in task ? task.comments : []));

  if (tasks.some(({ kind }) => kind === "address_review_comment"))
    return { kind: "address_review_comment", words, comments };
  return { ...(earlier.task.kind === "respond_to_mention" ? later.task : earlier.task), words };
}

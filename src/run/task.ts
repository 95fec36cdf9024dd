import { codeBlock } from "../text/markdown.ts";
import type { BriefTask } from "./brief.ts";
import type { Outcome, Report } from "./outcome.ts";
import { describePlace, type InlineComment } from "./thread.ts";

/** What a run is to do. `words` is what the requester wrote, if anything. */
export type Task =
  | {
      kind: "fix_issue" | "make_change" | "respond_to_mention" | "review" | "fix_checks" | "plan" | "verify";
      words: string;
    }
  | { kind: "address_review_comment"; words: string; comments: InlineComment[] };

/** What a harness can be asked. A second opinion is a step of another run, and never a request of its own. */
export type TaskKind = Exclude<Task["kind"], "verify"> | "second_opinion";

/** A task as a harness is told it. `number` is its thread's, and `text` becomes `task.md`. */
export type Assignment = { kind: TaskKind; number: number; text: string; reviewInstructions?: string };

type TaskType = {
  /** For lists of runs. */
  title: string;
  /** The contract has only three kinds of task, so the others take the place of one of those. */
  briefKind: BriefTask["kind"];
  /** A fixed instruction that goes before the requester's words, for a task that may come without any. */
  order?: string;
  /** The prompt's sentences before and after the task's text. */
  opening(number: number): string;
  instructions: string;
  /** With "if asked", the requester's words may turn out to ask for a review. */
  reviews?: "always" | "if asked";
  /** Without this, whatever the harness changes is thrown away. */
  changesFiles: boolean;
  /** With this, a harness that changes nothing is taken to have given up. */
  expectsChange?: true;
  /** For what the harness leaves uncommitted. */
  commitSubject(request: { actor: string; title: string }): string;
};

const FEEDBACK = {
  briefKind: "address_review_comment",
  opening: (number: number) => `A reviewer wrote this on pull request #${number}:`,
  instructions:
    "Make the change that they ask for or, if it is a question, answer it. A `suggestion` block is the exact text for the lines that its comment is on. If you think that the change is wrong, or if people are still weighing it among themselves, make none and say why. Your last message is posted as your reply: say what you changed, and how you checked it.",
  changesFiles: true,
} satisfies Partial<TaskType>;

const IF_NO_CHANGE = "If no change is needed, make none, and say what you found and how you know.";

export const TASKS: Record<TaskKind, TaskType> & {
  verify: Pick<TaskType, "title" | "changesFiles" | "commitSubject">;
} = {
  verify: { title: "Verify", changesFiles: false, commitSubject: ({ title }) => title },
  fix_issue: {
    expectsChange: true,
    title: "Fix the issue",
    briefKind: "fix_issue",
    opening: (number) => `Resolve issue #${number}:`,
    instructions: `Keep the change focused, and add a test that shows it where you can. Your last message becomes the pull request's description, for a reviewer who has not seen your work: say what was wrong, what you changed, and how you checked it. If context.md has a pull request template, fill that in. ${IF_NO_CHANGE}`,
    changesFiles: true,
    commitSubject: ({ title }) => title,
  },
  make_change: {
    expectsChange: true,
    title: "Make a change",
    briefKind: "fix_issue",
    opening: () => "This is your task:",
    instructions: `Keep the change focused. In your last message, say what you changed, why, and how you checked it. ${IF_NO_CHANGE}`,
    changesFiles: true,
    commitSubject: ({ title }) => title,
  },
  address_review_comment: {
    ...FEEDBACK,
    title: "Address comments",
    reviews: "if asked",
    commitSubject: ({ actor }) => `Address the review from ${actor}`,
  },
  fix_checks: {
    expectsChange: true,
    ...FEEDBACK,
    title: "Fix the checks",
    order:
      "Checks fail on this pull request, and context.md has their output. Fix the cause, without weakening the checks.",
    commitSubject: () => "Make the checks pass",
  },
  respond_to_mention: {
    title: "Answer",
    briefKind: "respond_to_mention",
    opening: (number) => `Someone wrote this to you on #${number}:`,
    instructions:
      "Read the code that you need. Change files only if they ask you to. Your last message is posted as your answer.",
    reviews: "if asked",
    changesFiles: true,
    commitSubject: ({ actor }) => `Make the change that ${actor} asked for`,
  },
  second_opinion: {
    title: "Second opinion",
    briefKind: "address_review_comment",
    order: "Review another contributor's work on this task:",
    opening: () =>
      "Another contributor was given this task, and their work is committed in the checkout. Review it, and check that it does the task:",
    instructions:
      "Change no file: that would be thrown away. Only the findings in report.json count. Those of medium severity or worse go back to the author.",
    reviews: "always",
    changesFiles: false,
    commitSubject: ({ title }) => title,
  },
  plan: {
    title: "Plan",
    briefKind: "respond_to_mention",
    order: "Write a plan for this, and change no file.",
    opening: (number) => `You are asked for a plan on #${number}, which context.md describes:`,
    instructions:
      "Read the code that you need, and change no file: that would be thrown away. Your last message is the plan, which a maintainer approves before it is carried out. Give the approach, the files to change, how it will be tested, and any choice that they should make. Keep it to a page.",
    changesFiles: false,
    commitSubject: ({ title }) => title,
  },
  review: {
    title: "Review",
    briefKind: "address_review_comment",
    order: "Review this pull request.",
    opening: (number) => `Review pull request #${number}. You were asked:`,
    instructions:
      "Change no file: that would be thrown away. Each problem must be a finding in report.json, or it is not shown on its line. Your last message is the review's summary.",
    reviews: "always",
    changesFiles: false,
    commitSubject: ({ title }) => title,
  },
};

/**
 * Whether a harness has answered with a review, in a task that could be anything. If it does not say, findings make it one, unless it
 * also names a change of its own.
 */
export function turnsOutAsReview(kind: TaskKind, { review, findings = [], subject, title }: Report): boolean {
  return TASKS[kind].reviews === "if asked" && (review ?? (findings.length > 0 && !subject && !title));
}

export function isReview({ task, outcome }: { task: Task; outcome: Outcome }): boolean {
  return task.kind === "review" || outcome.isReview === true;
}

export function harnessTaskOf({ kind }: Task): TaskKind {
  if (kind === "verify") throw new Error("A check starts no harness.");
  return kind;
}

export function commentsOf(task: Task): InlineComment[] {
  return "comments" in task ? task.comments : [];
}

/** The requester's words, then each inline comment under the code that it is about. */
export function describeRequest(task: Task): string {
  const inline = commentsOf(task).map((comment) => {
    const { id, diffHunk, body } = comment;
    const heading = `### Comment ${id} on ${describePlace(comment)}`;
    return [heading, diffHunk && codeBlock(diffHunk, "diff"), body].filter(Boolean).join("\n\n");
  });
  return [task.words, ...inline].filter(Boolean).join("\n\n");
}

type Asked = { task: Task; actor: string };

/** Merges the tasks of two requests into one. The later words stay under their author's name. */
export function joinTasks(earlier: Asked, later: Asked): Task {
  const tasks = [earlier.task, later.task];
  const addition = earlier.task.words
    ? `---\n\nThen ${later.actor} wrote:\n\n${later.task.words}`
    : later.task.words;
  const words = [earlier.task.words, later.task.words && addition].filter(Boolean).join("\n\n");

  if (tasks.some(({ kind }) => kind === "address_review_comment"))
    return { kind: "address_review_comment", words, comments: tasks.flatMap(commentsOf) };
  return { ...(earlier.task.kind === "respond_to_mention" ? later.task : earlier.task), words };
}

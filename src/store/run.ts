import type { InlineComment, Moment, Thread } from "./trigger.ts";

/** Something that a maintainer asked of a familiar. */
export type Request = {
  /** Derived from what was said and where, so that a repeated delivery names the same run. */
  id: string;
  familiar: string;
  actor: string;
  moment: Moment;
  thread: Thread;
  task: Task;
  /** Set when the issue itself was handed over, which GitHub can report in several ways at once. */
  handover?: Handover;
};

/** `words` is what the maintainer wrote, if anything. */
export type Task =
  | { kind: "fix_issue"; words: string }
  | { kind: "address_review_comment"; words: string; comments: InlineComment[] }
  | { kind: "respond_to_mention"; words: string };

export type Handover = "opened" | "assigned" | `labeled ${string}`;

/** A request on its way. */
export type Run = Request & {
  /** How many times a worker has taken it up. Only the latest may finish it. */
  starts: number;
  target?: Target;
  /** The brief, as the harness got it. */
  brief?: unknown;
} & (
    | { state: "queued" | "running" }
    | { state: "publishing"; outcome: Outcome; landing?: Landing }
    | { state: "done"; outcome: Outcome; landing?: Landing }
  );

export type FinishedRun = Extract<Run, { outcome: Outcome }>;

export type PullRequest = { number: number; url: string };

/** Where a run starts in git, and where its work should go. */
export type Target = {
  branch: string;
  /** The commit that the run starts on. */
  start: string;
  /** The branch that the work is meant to be merged into. */
  baseBranch: string;
} & (
  | { kind: "new_pull_request" }
  | { kind: "pull_request"; pullRequest: PullRequest }
  | { kind: "patch"; reason: string }
);

/** How a run ended. `text` is what the harness had to say, in Markdown. */
export type Verdict = { text: string } & (
  | { status: "done" | "partial" | "question" }
  | { status: "failed" | "cancelled"; cause: string; detail?: string }
);

/** With `hasWork`, the store holds a git bundle for the run. */
export type Outcome = Verdict & { hasWork: boolean };

/** What became of a run's work. */
export type Landing =
  | { kind: "nothing" }
  | { kind: "opened" | "pushed"; pullRequest: PullRequest; head: string }
  | { kind: "kept"; reason?: string; detail?: string; patch?: { text: string; isWhole: boolean } };

export function failure(cause: string, detail?: string): Verdict {
  return { status: "failed", text: "", cause, detail };
}

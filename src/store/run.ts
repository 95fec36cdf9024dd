import type { Allow } from "../config/policy.ts";
import type { Policy } from "../config/policy-rules.ts";
import type { Outcome } from "./outcome.ts";
import type { InlineComment, Moment, Thread } from "./trigger.ts";

export type Trust = "maintainer" | "collaborator" | "external";

/** A person's standing on a repository. `needsAllow` is the strictest `allow` that lets them start a run. */
export type Access = { trust: Trust; needsAllow: Allow };

/** A piece of text that a run was given. The bot of an installed App is no outsider. */
export type Source = { what: string; author: string; trust: Trust | "bot" };

/** Something that a person asked of a familiar. */
export type Request = {
  /** Derived from what was said and where, so that a repeated delivery names the same run. */
  id: string;
  familiar: string;
  actor: string;
  access: Access;
  moment: Moment;
  thread: Thread;
  task: Task;
  /** Set when the issue itself was handed over, which GitHub can report in several ways at once. */
  handover?: Handover;
};

/** `words` is what they wrote, if anything. */
export type Task =
  | { kind: "fix_issue"; words: string }
  | { kind: "address_review_comment"; words: string; comments: InlineComment[] }
  | { kind: "respond_to_mention"; words: string };

export type Handover = "opened" | "assigned" | `labeled ${string}`;

/** A request on its way. */
export type Run = Request & {
  /** How many times a worker has taken it up. Only the latest may finish it. */
  starts: number;
} & Partial<Setting> &
  (
    | { state: "queued" | "running" }
    | { state: "publishing"; outcome: Outcome; landing?: Landing }
    | { state: "done"; outcome: Outcome; landing?: Landing }
  );

/** What a run's latest start was given. */
export type Setting = {
  target: Target;
  policy: Policy;
  sources: Source[];
  brief: unknown;
  /** The keys in its `memory.md`, and how many entries did not fit. */
  recalled?: { keys: string[]; leftOut: number };
};

export type FinishedRun = Extract<Run, { outcome: Outcome }>;

export type PullRequest = { number: number; url: string };

/** Where a run starts in git, and where its work should go. */
export type Target = {
  branch: string;
  /** The commit that the run starts on. */
  start: string;
  /** The branch that the work is meant to be merged into. */
  baseBranch: string;
  isFork?: boolean;
} & (
  | { kind: "new_pull_request" }
  | { kind: "pull_request"; pullRequest: PullRequest }
  | { kind: "patch"; reason: string }
);

/** What became of a run's work. */
export type Landing =
  | { kind: "nothing" }
  | { kind: "opened" | "pushed"; pullRequest: PullRequest; head: string }
  | { kind: "kept"; reason?: string; detail?: string; patch?: { text: string; isWhole: boolean } };

import type { Allow, Policy } from "../config/policy.ts";
import type { Outcome } from "./outcome.ts";
import type { InlineComment, Moment, Thread } from "./trigger.ts";

export type Actor = { kind: "person" | "familiar" | "operator" | "system"; name: string };

export type Trust = "maintainer" | "collaborator" | "external";

/** A person's standing on a repository. `needsAllow` is the strictest `allow` that lets them start a run. */
export type Access = { trust: Trust; needsAllow: Allow; userId?: number };

export const FULL_ACCESS: Access = { trust: "maintainer", needsAllow: "write" };

/** A piece of text that a run was given. The bot of an installed App is no outsider. */
export type Source = {
  what: string;
  author: string;
  trust: Trust | "bot";
  /** Of an outsider's text: its hash, and whether a maintainer has released work that read it. */
  digest?: string;
  isVouched?: boolean;
};

/** Something that was asked of a familiar. */
export type Request = {
  /** Derived from what was said and where, so that a repeated delivery names the same run. */
  id: string;
  familiar: string;
  actor: string;
  /** Left out for a person. */
  actorKind?: Actor["kind"];
  access: Access;
  moment: Moment;
  thread: Thread;
  task: Task;
  /** Set when the issue itself was handed over, which GitHub can report in several ways at once. */
  handover?: Handover;
  /** The run whose question this answers, and whose work it goes on from. */
  resumes?: string;
  /** The ids of later requests that were added to it while it waited. */
  joined?: string[];
  /** Goes up each time that a run is sent back to an earlier stage. */
  round?: number;
};

/** `words` is what they wrote, if anything. */
export type Task =
  | { kind: "fix_issue"; words: string }
  | { kind: "address_review_comment"; words: string; comments: InlineComment[] }
  | { kind: "respond_to_mention"; words: string }
  | { kind: "review"; words: string }
  | { kind: "fix_checks"; words: string };

export type Handover = "opened" | "assigned" | `labeled ${string}`;

/** A request on its way. */
export type Run = Request & {
  /** How many times a worker has taken it up. Only the latest may finish it. */
  starts: number;
  lostWorkers?: number;
  /** Each status that it has had, and from when. */
  timeline: { status: Status; at: number }[];
  /** Finished work that is back with the runner, because its branch moved. */
  carried?: Outcome;
  releasedBy?: Actor;
} & Partial<RunInputs> &
  (
    | { state: "queued" | "running" }
    | { state: "publishing"; outcome: Outcome; landing?: PublishResult }
    | { state: "done"; outcome: Outcome; landing?: PublishResult }
  );

/** What a run's latest start was given. */
export type RunInputs = {
  target: Target;
  policy: Policy;
  sources: Source[];
  brief: unknown;
  harness: string;
  model?: string;
  signature: Signature;
  /** The keys in its `memory.md`, and how many entries did not fit. */
  recalled?: { keys: string[]; leftOut: number };
};

/** Whose a run's commits are. `trailer` names the requester as their co-author. */
export type Signature = { name: string; email: string; trailer?: string };

export type FinishedRun = Extract<Run, { outcome: Outcome }>;

export type PullRequest = { number: number; url: string };

/** Where a run starts in git, and where its work should go. */
export type Target = {
  branch: string;
  /** The commit that the run starts on. */
  start: string;
  /** The branch that the work is meant to be merged into. */
  baseBranch: string;
  /** Where that branch was when the run started. */
  baseCommit?: string;
  isFork?: boolean;
} & (
  | { kind: "new_pull_request" }
  | { kind: "pull_request"; pullRequest: PullRequest }
  | { kind: "patch"; reason: string }
);

export type Patch = { text: string; isWhole: boolean };

/** What became of a run's work. What is held can be released. `excerpt` shows why, where the patch cannot. */
export type PublishResult =
  | { kind: "nothing" }
  | { kind: "opened" | "pushed"; pullRequest: PullRequest; head: string }
  | { kind: "kept"; isHeld?: boolean; reason?: string; detail?: string; patch?: Patch; excerpt?: string };

export const STATUSES = [
  "queued",
  "running",
  "publishing",
  "held",
  "question",
  "done",
  "failed",
  "cancelled",
] as const;

/** A run's state, as people are told it. */
export type Status = (typeof STATUSES)[number];

export function statusOf(run: Run): Status {
  if (run.state !== "done") return run.state;
  if (run.landing?.kind === "kept" && run.landing.isHeld) return "held";
  return run.outcome.status === "partial" ? "done" : run.outcome.status;
}

/** Trust never rises by association. */
export function lowerAccess(earlier: Access, later: Access): Access {
  const rank = ({ trust }: Access) => ["external", "collaborator", "maintainer"].indexOf(trust);
  return rank(earlier) < rank(later) ? { ...later, trust: earlier.trust } : later;
}

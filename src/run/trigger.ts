import type { InlineComment, Repo, Thread } from "./thread.ts";

/** What a webhook delivery is reduced to before it is stored. */
export type Trigger = (ThreadTrigger | CheckTrigger | InstallationTrigger) & {
  /** The span of its delivery, while tracing is on. */
  trace?: string;
};

/** An event on a check run. Its payload does not describe the pull request, so it has no thread. */
export type CheckTrigger = Pick<ThreadTrigger, "delivery" | "actor" | "moment"> & {
  repo: Repo;
  event:
    | {
        kind: "check failed";
        name: string;
        appId?: number;
        suiteId?: number;
        commit: string;
        /** A commit status names no pull request. */
        pullNumber?: number;
        branch: string;
      }
    | { kind: "button"; marker: string; verb: string }
    /** "Re-run all checks" of the App `appId`. */
    | { kind: "rerun"; commit: string; appId: number };
};

export type InstallationTrigger = Pick<ThreadTrigger, "delivery" | "actor"> & {
  installationId: number;
  event:
    | { kind: "uninstalled" }
    | { kind: "renamed"; repo: Repo; formerName: string }
    | { kind: "deleted" | "policy pushed"; repo: Repo };
};

export type ThreadTrigger = {
  /** GitHub's id for the delivery. A redelivery keeps it. */
  delivery: string;
  moment: Moment;
  /** The login of whoever did it. */
  actor: string;
  isBot?: boolean;
  thread: Thread;
  event: ThreadEvent;
};

/** When something happened. GitHub's clock counts whole seconds, so the time of arrival breaks ties. */
export type Moment = { happenedAt: number; receivedAt: number };

export type ThreadEvent =
  | { kind: "opened"; assignees: string[]; labels: string[] }
  | { kind: "assigned" | "unassigned" | "review_requested" | "review_request_removed"; login: string }
  | { kind: "labeled" | "unlabeled"; label: string }
  /** For a pull request, `branch` is its head. */
  | { kind: "closed"; branch?: string; isMerged?: boolean }
  | { kind: "deleted" | "transferred" }
  /** `id` is the comment's, and is missing for the thread's description. */
  | { kind: "edited"; id?: number; before: string; body: string }
  | { kind: "new head"; commit: string; mayReview: boolean; isReopened?: boolean }
  /** Not from GitHub: familiard queues this itself, for when `review.wait` has passed since a push. */
  | { kind: "review due"; commit: string }
  | { kind: "comment"; id: number; body: string }
  | ReviewEvent;

/** One of a review's deliveries. Each brings one part: the review's own text, or one inline comment. */
export type ReviewEvent = {
  kind: "review";
  branch: string;
} & ({ reviewId: number; summary: ReviewSummary } | { reviewId: number | null; comment: InlineComment });

export type ReviewSummary = { body: string; approves: boolean };

export function installationIdOf(trigger: Trigger): number {
  if ("thread" in trigger) return trigger.thread.repo.installationId;
  return "repo" in trigger ? trigger.repo.installationId : trigger.installationId;
}

/** The moment of something that arrives now. Without a `timestamp` from GitHub, it happened now too. */
export function momentAt(timestamp = ""): Moment {
  const receivedAt = Date.now();
  return { happenedAt: Date.parse(timestamp) || receivedAt - (receivedAt % 1000), receivedAt };
}

export function isBefore(a: Moment, b: Moment): boolean {
  return a.happenedAt === b.happenedAt ? a.receivedAt <= b.receivedAt : a.happenedAt < b.happenedAt;
}

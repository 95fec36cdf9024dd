/** What a webhook delivery is reduced to before it is stored. */
export type Trigger = ThreadTrigger | CheckTrigger | InstallationTrigger;

/** A check's payload does not describe its pull request. */
export type CheckTrigger = Pick<ThreadTrigger, "delivery" | "actor" | "moment"> & {
  repo: Repo;
  event:
    | {
        kind: "check failed";
        name: string;
        appId?: number;
        commit: string;
        pullNumber: number;
        branch: string;
      }
    | { kind: "button"; marker: string; verb: string };
};

export type InstallationTrigger = Pick<ThreadTrigger, "delivery" | "actor"> & {
  installationId: number;
  event:
    | { kind: "uninstalled" }
    | { kind: "renamed"; repo: Repo; formerName: string }
    | { kind: "deleted"; repo: Repo };
};

export type ThreadTrigger = {
  /** GitHub's id for the delivery. A redelivery keeps it. */
  delivery: string;
  moment: Moment;
  /** The login of whoever did it. */
  actor: string;
  thread: Thread;
  event: ThreadEvent;
};

/** When something happened. GitHub's clock counts whole seconds, so the time of arrival breaks ties. */
export type Moment = { happenedAt: number; receivedAt: number };

export type Repo = { id: number; installationId: number; owner: string; name: string; isPrivate: boolean };

/** An issue or a pull request, as it stood when the event happened. */
export type Thread = {
  repo: Repo;
  kind: "issue" | "pull_request";
  number: number;
  title: string;
  body: string;
  isOpen: boolean;
  author: Author;
};

export type ThreadAddress = Pick<Thread, "repo" | "number">;

/** A deleted account is null. */
export type Author = { login: string; isBot: boolean } | null;

export type ThreadEvent =
  | { kind: "opened"; assignees: string[]; labels: string[] }
  | { kind: "assigned" | "unassigned"; login: string }
  | { kind: "labeled" | "unlabeled"; label: string }
  | { kind: "closed" }
  | { kind: "new head"; commit: string; mayReview: boolean }
  /** Ours, not GitHub's: the wait after a push is over. */
  | { kind: "review due"; commit: string }
  | { kind: "comment"; id: number; body: string }
  | ReviewEvent;

/** One of a review's deliveries. Each brings one part: the review's own text, or one inline comment. */
export type ReviewEvent = {
  kind: "review";
  branch: string;
} & ({ reviewId: number; summary: ReviewSummary } | { reviewId: number | null; comment: InlineComment });

export type ReviewSummary = { body: string; approves: boolean };

export type InlineComment = {
  id: number;
  /** The first comment of its review thread, which a reply must name. */
  rootId: number;
  body: string;
  path: string;
  line: number | null;
  diffHunk: string;
};

export function installationIdOf(trigger: Trigger): number {
  if ("thread" in trigger) return trigger.thread.repo.installationId;
  return "repo" in trigger ? trigger.repo.installationId : trigger.installationId;
}

/** By GitHub's `timestamp` or, without one, now. */
export function momentAt(timestamp = ""): Moment {
  const receivedAt = Date.now();
  return { happenedAt: Date.parse(timestamp) || receivedAt - (receivedAt % 1000), receivedAt };
}

export function isBefore(a: Moment, b: Moment): boolean {
  return a.happenedAt === b.happenedAt ? a.receivedAt <= b.receivedAt : a.happenedAt < b.happenedAt;
}

/** Names a thread by its repository's id, which survives a rename. */
export function threadKey({ repo, number }: ThreadAddress): string {
  return `${repo.id}:${number}`;
}

/** `acme/app#7`. */
export function threadName({ repo, number }: Thread): string {
  return `${repo.owner}/${repo.name}#${number}`;
}

/** What a webhook delivery is reduced to before it is stored. */
export type Trigger = ThreadTrigger | InstallationTrigger;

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

/** A deleted account is null. */
export type Author = { login: string; isBot: boolean } | null;

export type ThreadEvent =
  | { kind: "opened"; assignees: string[]; labels: string[] }
  | { kind: "assigned" | "unassigned"; login: string }
  | { kind: "labeled" | "unlabeled"; label: string }
  | { kind: "closed" }
  | { kind: "new head"; commit: string }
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

export function isBefore(a: Moment, b: Moment): boolean {
  return a.happenedAt === b.happenedAt ? a.receivedAt <= b.receivedAt : a.happenedAt < b.happenedAt;
}

/** Names a thread by its repository's id, which survives a rename. */
export function threadKey({ repo, number }: Thread): string {
  return `${repo.id}:${number}`;
}

/** `acme/app#7`. */
export function threadName({ repo, number }: Thread): string {
  return `${repo.owner}/${repo.name}#${number}`;
}

/** What a webhook delivery is reduced to before it is stored. */
export type Trigger = {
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
};

export type ThreadEvent =
  | { kind: "opened"; assignees: string[]; labels: string[] }
  | { kind: "assigned" | "unassigned"; login: string }
  | { kind: "labeled" | "unlabeled"; label: string }
  | { kind: "closed" }
  | { kind: "comment"; id: number; body: string }
  | ReviewEvent;

/** One of a review's deliveries. Each brings one part: the review's own text, or one inline comment. */
export type ReviewEvent = {
  kind: "review";
  pullRequest: { author: string | null; branch: string };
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

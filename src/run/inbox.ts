import { type Cancellation, findCancellation } from "./cancellation.ts";
import type { Handover, Request, Run, Trust } from "./run.ts";
import { joinTasks } from "./task.ts";
import { isBefore, type Moment } from "./trigger.ts";

export const INBOX_LIMIT = 100;
export const MAX_CHECK_FIXES = 2;

const HISTORY_KEPT = 50;
const JOINED_KEPT = 1000;
const LONGEST_JOINED_TASK = 200_000;

/** Opening, assigning and labelling an issue within this time are one gesture. */
const HANDOVER_WINDOW_MS = 60_000;

export type Inbox = {
  /** Oldest first. The first is the thread's active run, until its publication ends. */
  requests: Request[];
  /** Each familiar's latest handover: the run that it started, and the requests that it stands for. */
  handovers: {
    familiar: string;
    trust: Trust;
    run: string;
    moment: Moment;
    heard: Partial<Record<Handover, string>>;
    failedAt?: number;
  }[];
  /** The ids of the runs that have ended, oldest first. */
  history: string[];
  /** The ids of requests that became part of another, and so have no run of their own. */
  joined: string[];
  /** Tries at failing checks since a maintainer last spoke. */
  checkFixes: number;
};

export const EMPTY_INBOX: Inbox = { requests: [], handovers: [], history: [], joined: [], checkFixes: 0 };

/** With `known`, the request is here already, or repeats one that is. With `exhausted`, checks have had their tries. */
export type Admission = { kind: "added" | "joined" | "known" | "full" | "exhausted"; inbox?: Inbox };

/** What becomes of a request, and the inbox if that changes it. */
export function admit(inbox: Inbox, request: Request, cancellations: Cancellation[]): Admission {
  const {
    id,
    familiar,
    moment,
    handover,
    access: { trust },
  } = request;
  if (inbox.requests.some((other) => other.id === id) || inbox.joined.includes(id)) return { kind: "known" };

  // Only requests of equal trust share a run.
  const latest = inbox.handovers.find((entry) => entry.familiar === familiar && entry.trust === trust);
  const others = inbox.handovers.filter((entry) => entry !== latest);
  if (handover && latest && repeats(request, handover, latest, inbox, cancellations)) {
    const handovers = [...others, { ...latest, heard: { ...latest.heard, [handover]: id } }];
    return { kind: "known", inbox: { ...inbox, handovers } };
  }

  const [active, ...waiting] = inbox.requests;
  const joined = [...inbox.joined, id].slice(-JOINED_KEPT);
  // A review that is under way has missed the latest push. A fix that is under way will start the checks anew.
  const twins = request.task.kind === "review" ? waiting : inbox.requests;
  if (twins.some((other) => isSameChore(other, request) && !findCancellation(other, cancellations)))
    return { kind: "known", inbox: { ...inbox, joined } };

  const last = waiting.at(-1);
  if (last && mayJoin(last, request, cancellations)) {
    const requests = inbox.requests.with(-1, join(last, request));
    return { kind: "joined", inbox: { ...inbox, requests, joined } };
  }

  const isCheckFix = request.task.kind === "fix_checks" && request.actorKind === "system";
  if (isCheckFix && inbox.checkFixes >= MAX_CHECK_FIXES) return { kind: "exhausted" };
  if (inbox.requests.length >= INBOX_LIMIT) return { kind: "full" };
  // Deliveries can overtake each other.
  const place = waiting.findLastIndex((other) => isBefore(other.moment, moment)) + 1;
  return {
    kind: "added",
    inbox: {
      ...inbox,
      requests: active ? [active, ...waiting.toSpliced(place, 0, request)] : [request],
      handovers: handover
        ? [...others, { familiar, trust, run: id, moment, heard: { [handover]: id } }]
        : inbox.handovers,
      checkFixes: inbox.checkFixes + Number(isCheckFix),
    },
  };
}

/** The inbox once a run has been published. Whoever hands the issue over after a failure wants another try. */
export function dequeue(inbox: Inbox, { id, round = 0 }: Run, failedAt: number | undefined): Inbox {
  return {
    ...inbox,
    // It may have been released since, and be here again.
    requests: inbox.requests.filter((request) => request.id !== id || (request.round ?? 0) > round),
    handovers: inbox.handovers.map((entry) => (entry.run === id ? { ...entry, failedAt } : entry)),
    history: [...inbox.history.filter((other) => other !== id), id].slice(-HISTORY_KEPT),
  };
}

/** What nobody asked for works on the latest commit, whichever one it was started for. */
function isSameChore(a: Request, b: Request): boolean {
  return [a, b].every(({ actorKind }) => actorKind === "system") && a.task.kind === b.task.kind;
}

function mayJoin(waiting: Request, arrived: Request, cancellations: Cancellation[]): boolean {
  const isPlain = (request: Request) =>
    !["review", "fix_checks"].includes(request.task.kind) &&
    !(request.handover || request.resumes || request.round || findCancellation(request, cancellations));
  const isAlike =
    waiting.familiar === arrived.familiar &&
    waiting.access.trust === arrived.access.trust &&
    // Others can cancel only their own requests.
    (arrived.access.trust === "maintainer" || waiting.actor === arrived.actor);
  return (
    isAlike &&
    isPlain(waiting) &&
    isPlain(arrived) &&
    JSON.stringify([waiting.task, arrived.task]).length <= LONGEST_JOINED_TASK
  );
}

function join(waiting: Request, arrived: Request): Request {
  const [earlier, later] = isBefore(waiting.moment, arrived.moment) ? [waiting, arrived] : [arrived, waiting];
  return {
    ...earlier,
    id: waiting.id,
    moment: later.moment,
    task: joinTasks(earlier, later),
    joined: [...(waiting.joined ?? []), arrived.id],
  };
}

function repeats(
  request: Request,
  handover: Handover,
  latest: Inbox["handovers"][number],
  inbox: Inbox,
  cancellations: Cancellation[],
): boolean {
  // To be assigned or given one label twice, the issue must have been taken back in between.
  const heardAs = latest.heard[handover];
  if (heardAs !== undefined) return heardAs === request.id;

  const wasWithdrawn = findCancellation({ ...request, moment: latest.moment }, cancellations);
  if (wasWithdrawn && !findCancellation(request, cancellations)) return false;

  if (latest.failedAt !== undefined && request.moment.happenedAt > latest.failedAt) return false;

  const isUnderWay = inbox.requests.some(({ id }) => id === latest.run);
  return isUnderWay || Math.abs(request.moment.happenedAt - latest.moment.happenedAt) <= HANDOVER_WINDOW_MS;
}

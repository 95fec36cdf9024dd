import type { Trust } from "./access.ts";
import { type Cancellation, findCancellation } from "./cancellation.ts";
import type { Handover, Request } from "./request.ts";
import { commentsOf, joinTasks, TASKS } from "./task.ts";
import { isBefore, type Moment } from "./trigger.ts";

export const INBOX_LIMIT = 100;
export const MAX_CHECK_FIXES = 2;

const HISTORY_KEPT = 50;
const JOINED_KEPT = 1000;
const LONGEST_JOINED_TASK = 200_000;

/** Opening, assigning and labelling an issue within this time count as one request. */
const HANDOVER_WINDOW_MS = 60_000;

/** The requests of one origin, which are carried out in order. */
export type Inbox = {
  /** Oldest first. The first is the active run, until its publication ends. */
  requests: InboxEntry[];
  /** Each familiar's latest handover, for each level of trust. */
  handovers: LatestHandover[];
  /** The ids of the runs that have ended, oldest first. */
  history: string[];
  /** The ids of requests that were merged into another, and so have no run of their own. */
  joined: string[];
  /** How many runs have tried to fix failing checks since a maintainer last wrote. */
  checkFixes: number;
  /** The id of the active run, while its harness takes messages. */
  listener?: string;
  /** The requests that were passed to the active run. Those that it does not deal with get a run after it. */
  steering?: Request[];
};

/** A run that was released comes back with its new `round`. */
export type InboxEntry = Request & { round?: number };

type LatestHandover = {
  familiar: string;
  trust: Trust;
  /** The id of the run that it started. */
  run: string;
  moment: Moment;
  /** For each way in which GitHub reported it, the id of that request. */
  heard: Partial<Record<Handover, string>>;
  failedAt?: number;
};

export const EMPTY_INBOX: Inbox = { requests: [], handovers: [], history: [], joined: [], checkFixes: 0 };

/**
 * What becomes of a request, with the new inbox if it changes.
 *
 * - `added`: it gets a run of its own.
 * - `steering`: it is passed to the active run's harness.
 * - `joined`: it is merged into the last request that waits.
 * - `known`: it is here already, or repeats one that is.
 * - `full`: too many requests wait.
 * - `exhausted`: failing checks have had all their tries.
 */
export type Admission = {
  kind: "added" | "steering" | "joined" | "known" | "full" | "exhausted";
  inbox?: Inbox;
};

export function admit(inbox: Inbox, request: Request, cancellations: Cancellation[]): Admission {
  const { id, familiar, moment, handover } = request;
  const { trust } = request.access;
  if (inbox.requests.some((other) => other.id === id) || inbox.joined.includes(id)) return { kind: "known" };

  // Only requests of equal trust share a run.
  const latest = inbox.handovers.find((entry) => entry.familiar === familiar && entry.trust === trust);
  const others = inbox.handovers.filter((entry) => entry !== latest);
  if (handover && latest && isSameHandover({ ...request, handover }, latest, inbox, cancellations)) {
    const handovers = [...others, { ...latest, heard: { ...latest.heard, [handover]: id } }];
    return { kind: "known", inbox: { ...inbox, handovers } };
  }

  const [active, ...waiting] = inbox.requests;
  const joined = [...inbox.joined, id].slice(-JOINED_KEPT);
  // A review or a check that is under way has missed the latest push. A fix that is under way will start the checks anew.
  const possibleDuplicates = ["review", "verify"].includes(request.task.kind) ? waiting : inbox.requests;
  if (
    possibleDuplicates.some(
      (other) => isSameAutomaticTask(other, request) && !findCancellation(other, cancellations),
    )
  )
    return { kind: "known", inbox: { ...inbox, joined } };

  if (active && waiting.length === 0 && maySteer(inbox, active, request, cancellations))
    return { kind: "steering", inbox: { ...inbox, steering: [...(inbox.steering ?? []), request], joined } };

  const last = waiting.at(-1);
  if (last && mayJoin(last, request, cancellations)) {
    const requests = inbox.requests.with(-1, join(last, request));
    return { kind: "joined", inbox: { ...inbox, requests, joined } };
  }

  const isCheckFix = request.task.kind === "fix_checks" && request.actorKind === "system";
  if (isCheckFix && inbox.checkFixes >= MAX_CHECK_FIXES) return { kind: "exhausted" };
  if (inbox.requests.length >= INBOX_LIMIT) return { kind: "full" };
  // Deliveries can overtake each other.
  const position = waiting.findLastIndex((other) => isBefore(other.moment, moment)) + 1;
  return {
    kind: "added",
    inbox: {
      ...inbox,
      requests: active ? [active, ...waiting.toSpliced(position, 0, request)] : [request],
      handovers: handover
        ? [...others, { familiar, trust, run: id, moment, heard: { [handover]: id } }]
        : inbox.handovers,
      checkFixes: inbox.checkFixes + Number(isCheckFix),
    },
  };
}

/** The inbox with a released run back in it, or `undefined` if it is there already. */
export function readmit(inbox: Inbox, entry: Request & { round: number }): Inbox | undefined {
  const present = inbox.requests.find(({ id }) => id === entry.id);
  if (!present) return { ...inbox, requests: [...inbox.requests, entry] };
  if ((present.round ?? 0) >= entry.round) return undefined;
  return { ...inbox, requests: inbox.requests.map((other) => (other === present ? entry : other)) };
}

/**
 * The inbox once a run has been published. `failedAt` lets the next handover start another try. `steered` are the later
 * requests that the run has dealt with.
 */
export function dequeue(
  inbox: Inbox,
  { id, round }: { id: string; round: number },
  { failedAt, steered = [] }: { failedAt?: number; steered?: string[] } = {},
): Inbox {
  // It may have been released since, and be here again.
  const others = inbox.requests.filter((request) => request.id !== id || (request.round ?? 0) > round);
  const { listener: _, steering = [], ...rest } = inbox;
  const wasActive = inbox.requests[0]?.id === id;
  const unhandled = wasActive ? steering.filter((request) => !steered.includes(request.id)) : [];
  return {
    ...(wasActive ? rest : inbox),
    requests: [...unhandled, ...others],
    handovers: inbox.handovers.map((entry) => (entry.run === id ? { ...entry, failedAt } : entry)),
    // A run that is released or discarded keeps its place.
    history: [...new Set([...inbox.history, id])].slice(-HISTORY_KEPT),
  };
}

/** An automatic run works on the latest commit, whichever one it was started for. So one of a kind is enough. */
function isSameAutomaticTask(a: Request, b: Request): boolean {
  return [a, b].every(({ actorKind }) => actorKind === "system") && a.task.kind === b.task.kind;
}

function mayJoin(waiting: InboxEntry, arrived: Request, cancellations: Cancellation[]): boolean {
  const fits = JSON.stringify([waiting.task, arrived.task]).length <= LONGEST_JOINED_TASK;
  return (
    areAlike(waiting, arrived) && [waiting, arrived].every((each) => isPlain(each, cancellations)) && fits
  );
}

/** Only a plain message joins a run under way. Reviews and their inline comments are answered in their own threads. */
function maySteer(inbox: Inbox, active: Request, arrived: Request, cancellations: Cancellation[]): boolean {
  const { task } = arrived;
  const isMessage = task.words !== "" && commentsOf(task).length === 0 && arrived.actorKind === undefined;
  const isWorking = inbox.listener === active.id && !findCancellation(active, cancellations);
  const hasRoom = JSON.stringify([inbox.steering, arrived]).length <= LONGEST_JOINED_TASK;
  return (
    isWorking &&
    TASKS[active.task.kind].changesFiles &&
    isMessage &&
    isPlain(arrived, cancellations) &&
    areAlike(active, arrived) &&
    hasRoom
  );
}

/** Whether a request may share a run with another. */
function isPlain(request: InboxEntry, cancellations: Cancellation[]): boolean {
  return (
    !["review", "verify", "fix_checks", "plan"].includes(request.task.kind) &&
    !(request.handover || request.resumes || request.round || findCancellation(request, cancellations))
  );
}

function areAlike(earlier: Request, later: Request): boolean {
  return (
    earlier.familiar === later.familiar &&
    (later.base === undefined || later.base === earlier.base) &&
    earlier.access.trust === later.access.trust &&
    // People without write access can cancel only their own requests, so theirs stay apart.
    (later.access.trust === "maintainer" || earlier.actor === later.actor)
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

/** Whether a request only reports the `latest` handover in another way. */
function isSameHandover(
  request: Request & { handover: Handover },
  latest: LatestHandover,
  inbox: Inbox,
  cancellations: Cancellation[],
): boolean {
  // To be assigned or given one label twice, the issue must have been taken back in between.
  const earlierId = latest.heard[request.handover];
  if (earlierId !== undefined) return earlierId === request.id;

  const wasCancelled = findCancellation({ ...request, moment: latest.moment }, cancellations);
  if (wasCancelled && !findCancellation(request, cancellations)) return false;

  if (latest.failedAt !== undefined && request.moment.happenedAt > latest.failedAt) return false;

  const isUnderWay = inbox.requests.some(({ id }) => id === latest.run);
  return isUnderWay || Math.abs(request.moment.happenedAt - latest.moment.happenedAt) <= HANDOVER_WINDOW_MS;
}

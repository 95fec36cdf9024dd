import type { Handover, Request, Trust } from "./run.ts";
import type { Moment } from "./trigger.ts";
import { type Withdrawal, withdrawalOf } from "./withdrawal.ts";

export const INBOX_LIMIT = 100;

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
};

export const EMPTY_INBOX: Inbox = { requests: [], handovers: [] };

/** The inbox once `request` has arrived, or `undefined` when it has no room. */
export function admit(inbox: Inbox, request: Request, withdrawals: Withdrawal[]): Inbox | undefined {
  if (inbox.requests.some(({ id }) => id === request.id)) return inbox;

  const { id, familiar, moment, handover } = request;
  const { trust } = request.access;
  // Only requests of equal trust share a run.
  const latest = inbox.handovers.find((entry) => entry.familiar === familiar && entry.trust === trust);
  const others = inbox.handovers.filter((entry) => entry !== latest);
  if (handover && latest && repeats(request, handover, latest, inbox, withdrawals)) {
    return { ...inbox, handovers: [...others, { ...latest, heard: { ...latest.heard, [handover]: id } }] };
  }

  if (inbox.requests.length >= INBOX_LIMIT) return undefined;
  return {
    requests: [...inbox.requests, request],
    handovers: handover
      ? [...others, { familiar, trust, run: id, moment, heard: { [handover]: id } }]
      : inbox.handovers,
  };
}

/** The inbox once a run has been published. Whoever hands the issue over after a failure wants another try. */
export function discharge({ requests, handovers }: Inbox, id: string, failedAt: number | undefined): Inbox {
  return {
    requests: requests.filter((request) => request.id !== id),
    handovers: handovers.map((entry) => (entry.run === id ? { ...entry, failedAt } : entry)),
  };
}

function repeats(
  request: Request,
  handover: Handover,
  latest: Inbox["handovers"][number],
  inbox: Inbox,
  withdrawals: Withdrawal[],
): boolean {
  // To be assigned or given one label twice, the issue must have been taken back in between.
  const heardAs = latest.heard[handover];
  if (heardAs !== undefined) return heardAs === request.id;

  const wasWithdrawn = withdrawalOf({ ...request, moment: latest.moment }, withdrawals);
  if (wasWithdrawn && !withdrawalOf(request, withdrawals)) return false;

  if (latest.failedAt !== undefined && request.moment.happenedAt > latest.failedAt) return false;

  const isUnderWay = inbox.requests.some(({ id }) => id === latest.run);
  return isUnderWay || Math.abs(request.moment.happenedAt - latest.moment.happenedAt) <= HANDOVER_WINDOW_MS;
}

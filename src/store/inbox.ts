import type { Handover, Request } from "./run.ts";
import type { Moment } from "./trigger.ts";
import { type Withdrawal, withdrawalOf } from "./withdrawal.ts";

export const INBOX_LIMIT = 100;

/** Opening, assigning and labelling an issue within this time are one gesture. */
const HANDOVER_WINDOW_MS = 60_000;

export type Inbox = {
  /** Oldest first. The first is the thread's active run, until its publication ends. */
  requests: Request[];
  /** Each familiar's latest handover: the run that it started, and the requests that it stands for. */
  handovers: { familiar: string; run: string; moment: Moment; heard: Partial<Record<Handover, string>> }[];
};

export const EMPTY_INBOX: Inbox = { requests: [], handovers: [] };

/** The inbox once `request` has arrived, or `undefined` when it has no room. */
export function admit(inbox: Inbox, request: Request, withdrawals: Withdrawal[]): Inbox | undefined {
  if (inbox.requests.some(({ id }) => id === request.id)) return inbox;

  const { id, familiar, moment, handover } = request;
  const latest = inbox.handovers.find((entry) => entry.familiar === familiar);
  const others = inbox.handovers.filter((entry) => entry !== latest);
  if (handover && latest && repeats(request, handover, latest, inbox, withdrawals)) {
    return { ...inbox, handovers: [...others, { ...latest, heard: { ...latest.heard, [handover]: id } }] };
  }

  if (inbox.requests.length >= INBOX_LIMIT) return undefined;
  return {
    requests: [...inbox.requests, request],
    handovers: handover
      ? [...others, { familiar, run: id, moment, heard: { [handover]: id } }]
      : inbox.handovers,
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

  const isUnderWay = inbox.requests.some(({ id }) => id === latest.run);
  return isUnderWay || Math.abs(request.moment.happenedAt - latest.moment.happenedAt) <= HANDOVER_WINDOW_MS;
}

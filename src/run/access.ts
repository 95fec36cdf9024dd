import type { Allow } from "../config/policy.ts";

/** `scheduled` is for a run that a schedule or a bot has started. */
export type Trust = "maintainer" | "scheduled" | "collaborator" | "external";

/** What a person may do on a repository. `needsAllow` is the strictest `allow` that lets them start a run. */
export type Access = {
  trust: Trust;
  needsAllow: Allow;
  userId?: number;
  /** Set if `trust` is not the requester's own, but that of this person, whose request they continue. */
  limitedBy?: string;
};

export const FULL_ACCESS: Access = { trust: "maintainer", needsAllow: "write" };

export const SCHEDULED_ACCESS: Access = { trust: "scheduled", needsAllow: "write" };

const TRUST_ORDER: Trust[] = ["external", "collaborator", "scheduled", "maintainer"];

export function mayPublishCode(trust: Trust): boolean {
  return trust === "maintainer" || trust === "scheduled";
}

/** The access of a request that continues what someone wrote earlier. It is never more trusted than they were. */
export function lowerAccess(earlier: { actor: string; access: Access }, later: Access): Access {
  const { trust, limitedBy = earlier.actor } = earlier.access;
  const isEarlierLower = TRUST_ORDER.indexOf(trust) < TRUST_ORDER.indexOf(later.trust);
  return isEarlierLower ? { ...later, trust, limitedBy } : later;
}

/** Whether someone outside the project asked for a run, or wrote its commit. */
export function involvesOutsider({ trust, isFork }: { trust: Trust; isFork: boolean }): boolean {
  return trust === "external" || isFork;
}

// What familiard itself measured of a run, in words.

import type { Outcome, Usage } from "../../run/outcome.ts";
import type { Counts } from "../../run/plan-report.ts";
import { inlineCode } from "../../text/markdown.ts";
import { formatNumber } from "../../text/plain.ts";

export function describeUsage(usage: Usage | undefined): string | undefined {
  if (!usage?.requests) return undefined;
  const tokens = `${usage.isEstimate ? "about " : ""}${formatNumber(usage.tokens)} tokens`;
  return usage.cost === undefined ? `${tokens}, unpriced` : `${tokens}, costing ${describeCost(usage.cost)}`;
}

export function describeCost(cost: number): string {
  return `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
}

export function describeCounts(counts: Counts): string {
  const shown = Object.entries(counts).filter(([status, number]) => number > 0 || status === "passed");
  return shown.map(([status, number]) => `${formatNumber(number)} ${status}`).join(", ");
}

export function describeDuration(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 1);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

const FOR_DOWNLOADS = " For downloads alone, there are `network.packages` and `registries`.";

/** A paragraph for each setting that would have let a host through. */
export function describeBlocked({ blockedHosts = [] }: Outcome): string[] {
  const adviceOf = ({ setting, isPrivate }: (typeof blockedHosts)[number]) =>
    isPrivate
      ? `That leads to a private address. To allow it, the operator's own file lists that IP address too, in \`${setting}\`.`
      : `To allow a host, the operator lists it in \`${setting}\`.${setting === "network.run" ? FOR_DOWNLOADS : ""}`;
  return [...new Set(blockedHosts.map(adviceOf))].map((advice) => {
    const hosts = blockedHosts
      .filter((blocked) => adviceOf(blocked) === advice)
      .map(({ host }) => inlineCode(host));
    return `Blocked: ${[...new Set(hosts)].join(", ")}. ${advice}`;
  });
}

// Decides whether a sandbox may connect to a host, and guards against server-side request forgery.

import ipaddr from "ipaddr.js";
import { canonicalHost, isAllowedBy } from "../config/host-patterns.ts";

/**
 * `hosts` is `network.setup` or `network.run`. `operators` are the hosts in the operator's own file, the only ones
 * that may be private addresses.
 */
export type Allowlist = { hosts: string[]; operators: string[] };

export type Resolve = (name: string) => Promise<string[]>;

export type Destination = { kind: "open"; address: string } | { kind: "unlisted" | "private" | "unknown" };

/**
 * Resolves a host to the one address that may be dialled, or says why there is none. An unlisted name is never
 * resolved, because a DNS query could carry data out.
 */
export async function destinationOf(
  { hostname, port }: { hostname: string; port: number },
  { hosts, operators }: Allowlist,
  resolve: Resolve,
): Promise<Destination> {
  const host = canonicalHost(hostname);
  if (!host || host.includes("*") || !isAllowedBy({ host, port }, hosts)) return { kind: "unlisted" };

  const literal = host.replace(/^\[|\]$/g, "");
  const addresses = ipaddr.isValid(literal) ? [literal] : await resolve(host).catch(() => []);
  if (addresses.length === 0) return { kind: "unknown" };

  const exactHosts = operators.filter((pattern) => !pattern.startsWith("*"));
  const namesOf = (address: string) => [
    hostOf(address),
    ...(["127.0.0.1", "::1"].includes(address) ? ["localhost"] : []),
  ];
  const isAllowed = (address: string) =>
    isPublic(address) || namesOf(address).some((host) => isAllowedBy({ host, port }, exactHosts));
  // Prefer IPv4, since many servers have no IPv6 route.
  const address = addresses
    .toSorted((a, b) => Number(a.includes(":")) - Number(b.includes(":")))
    .find(isAllowed);
  return address ? { kind: "open", address } : { kind: "private" };
}

/** Azure serves a machine's configuration from this address, which is in no reserved range. */
const AZURE_PLATFORM = "168.63.129.16";
const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

/** IPv6 ranges that embed an IPv4 address, such as 6to4 and NAT64, are not `unicast`, so they are refused entirely. */
function isPublic(text: string): boolean {
  const address = ipaddr.process(text);
  if (address.range() !== "unicast") return false;
  return address.kind() === "ipv4" ? address.toString() !== AZURE_PLATFORM : address.match(GLOBAL_IPV6);
}

function hostOf(address: string): string {
  return canonicalHost(address.includes(":") ? `[${address}]` : address) ?? "";
}
